// The file of one segment of a text index. It is opened on first use, and cached. Thread-safe.
#pragma once

#include <atomic>
#include <memory>

#include "lakevec/table/files/data_file.h"
#include "lakevec/text/text_index.h"

namespace lakevec {

class TextPayload {
 public:
  // `ordinals` is the total row count of the segment's sources.
  TextPayload(DataFile::Opener open, uint32_t ordinals)
      : open_(std::move(open)), ordinals_(ordinals) {}

  std::shared_ptr<const TextIndex> Open(Context& context) const;

  // It is marked once a read of it has failed for good. Its rows are then indexed in memory.
  bool is_damaged() const { return is_damaged_; }
  void MarkDamaged() const { is_damaged_ = true; }

 private:
  DataFile::Opener open_;
  uint32_t ordinals_;
  Cached<TextIndex> index_;
  mutable std::atomic<bool> is_damaged_ = false;
};

}  // namespace lakevec
