#pragma once

#include <memory>

#include "lakevec/ann/index.h"
#include "lakevec/table/part.h"

namespace lakevec {

// One index file, opened on first use. Thread-safe.
class Payload {
 public:
  // `ordinals` counts the rows of its source files.
  Payload(DataFile::Opener open, std::shared_ptr<const Definition> definition, uint32_t ordinals)
      : open_(std::move(open)), definition_(std::move(definition)), ordinals_(ordinals) {}

  // Refuses a file whose metric or dimension is not the table's: its ranking would be wrong.
  std::shared_ptr<const Index> Open(Context& context) const;

 private:
  DataFile::Opener open_;
  std::shared_ptr<const Definition> definition_;
  uint32_t ordinals_;
  Cached<Index> index_;
};

}  // namespace lakevec
