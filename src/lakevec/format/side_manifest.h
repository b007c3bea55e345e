// The manifest of a side index: which columns it indexes, and which data files each segment covers.
// Unlike the other files of this layer it is lakevec's own, and no other engine reads it.
//
// It is one line of JSON, and then a line with that line's CRC-32 in hexadecimal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/properties.h"

namespace lakevec {

// Identifies rows of a data file. Those are immutable, so equal sources have equal rows.
struct SideSource {
  std::string path;  // Its partition's folders, its bucket and its name. Empty for absent rows.
  int64_t rows = 0;
  int64_t bytes = 0;  // Of the whole file.
  int64_t first = 0;  // Data evolution and long texts make sources of less than a whole file.

  auto operator<=>(const SideSource&) const = default;
};

// One payload, over every stored row of its sources, laid end to end.
struct SideSegment {
  std::string name;       // Empty if a vector column has no vectors, so that there is no file.
  int64_t bytes = 0;      // Of the payload, without its checksums: see io/checked_file.h.
  uint32_t checksum = 0;  // Of those checksums.
  int64_t vectors = 0;    // For text, the rows.
  std::vector<SideSource> sources;
  Properties calibration;
  std::optional<std::string> external_path;  // Only a global index can have one.

  uint32_t ordinals() const;  // The rows of all sources.

  bool operator==(const SideSegment&) const = default;
};

// The type of a text index, whose one option is kLanguageKey.
inline constexpr const char* kTextIndexType = "bm25";
inline constexpr const char* kLanguageKey = "language";

struct SideColumn {
  int32_t field_id = 0;
  int32_t dim = 0;  // A text index has neither this nor a metric.
  std::string metric;
  // Empty once the index has been dropped. The entry then only remembers the metric.
  std::string type;
  Properties options;
  std::vector<SideSegment> segments;  // Largest first.
  // Whether this describes Paimon's global index instead of a side index. It is never set in a
  // manifest.
  bool is_global = false;
  // Whether lakevec keeps it unasked, beside Paimon's index: see table/side/table_wide_index.h.
  bool is_table_wide = false;

  bool is_text() const { return type == kTextIndexType; }

  // As JSON, for passing between processes. Decode throws kCorrupt for any damage.
  std::string Encode() const;
  static SideColumn Decode(std::string_view json);

  bool operator==(const SideColumn&) const = default;
};

struct SideManifest {
  static constexpr int32_t kVersion = 1;

  std::string table_id;  // Differs between a table and another that is made in its place.
  std::string location;  // Where the table was when the manifest was written.
  std::vector<SideColumn> columns;

  const SideColumn* Find(int32_t field_id) const;

  std::string Encode() const;
  // Throws kUnsupported for a later version, and kCorrupt for any damage.
  static SideManifest Decode(std::string_view bytes);

  bool operator==(const SideManifest&) const = default;
};

}  // namespace lakevec
