// _SOURCE_META, the field of an index manifest that lists the data files which a payload (one
// vector index file) covers. The index names a row by its ordinal: the row's position in these
// files laid end to end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/java_string.h"
#include "lakevec/format/manifest.h"

namespace lakevec {

struct SourceMeta {
  struct File {
    std::string name;
    int64_t rows = 0;

    bool operator==(const File&) const = default;
  };

  int32_t level = 0;
  std::vector<File> files;  // In the order of JavaStringLess.

  int64_t rows() const;

  // Throws kInvalidArgument unless the level is above 0 and there is at least one row, since Java's
  // search would refuse the result.
  std::string Encode() const;
  static SourceMeta Decode(std::string_view bytes);

  // The metadata of a payload over these files.
  GlobalIndexMeta ToGlobalIndex(int32_t field_id, std::string index_meta) const;

  bool operator==(const SourceMeta&) const = default;
};

}  // namespace lakevec
