// A payload is one vector index file. It is opened on first use, checked against the table's index
// definition, and cached. Thread-safe.
#pragma once

#include <atomic>
#include <memory>

#include "lakevec/ann/core/index.h"
#include "lakevec/table/files/part.h"

namespace lakevec {

class Payload {
 public:
  // `ordinals` is the total row count of the data files that the index was built from.
  Payload(DataFile::Opener open, std::shared_ptr<const Definition> definition, uint32_t ordinals)
      : open_(std::move(open)), definition_(std::move(definition)), ordinals_(ordinals) {}

  // Refuses a file whose metric or dimension is not the table's: its ranking would be wrong.
  std::shared_ptr<const Index> Open(Context& context) const;

  // Whether the payload was built before the table's metric changed. Such payloads exist between
  // storing the new schema and replacing them, and searches scan their levels exactly meanwhile.
  bool HasFormerMetric(Context& context) const;

 private:
  std::shared_ptr<const Index> Load(Context& context) const;

  DataFile::Opener open_;
  std::shared_ptr<const Definition> definition_;
  uint32_t ordinals_;
  Cached<Index> index_;
  mutable std::atomic<bool> has_table_metric_ = false;  // Also false before the first Load.
};

}  // namespace lakevec
