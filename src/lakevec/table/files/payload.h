#pragma once

#include <atomic>
#include <memory>

#include "lakevec/ann/core/index.h"
#include "lakevec/table/files/part.h"

namespace lakevec {

// One index file, opened on first use. Thread-safe.
class Payload {
 public:
  // `ordinals` counts the rows of its source files.
  Payload(DataFile::Opener open, std::shared_ptr<const Definition> definition, uint32_t ordinals)
      : open_(std::move(open)), definition_(std::move(definition)), ordinals_(ordinals) {}

  // Refuses a file whose metric or dimension is not the table's: its ranking would be wrong.
  std::shared_ptr<const Index> Open(Context& context) const;

  // Whether it was built before the table's metric changed. A snapshot holds such payloads from
  // when the new schema is stored until they are replaced, and its levels are scanned meanwhile.
  bool HasFormerMetric(Context& context) const;

 private:
  std::shared_ptr<const Index> Load(Context& context) const;

  DataFile::Opener open_;
  std::shared_ptr<const Definition> definition_;
  uint32_t ordinals_;
  Cached<Index> index_;
  mutable std::atomic<bool> has_table_metric_ = false;  // False until that is known.
};

}  // namespace lakevec
