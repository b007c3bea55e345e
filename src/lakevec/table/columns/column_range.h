// The statistics in manifests. Other engines prune by them: missing ones are safe, but narrow ones
// silently lose rows.
#pragma once

#include <span>
#include <string>

#include "lakevec/format/datum.h"
#include "lakevec/format/manifest.h"

namespace lakevec {

// The bounds and the null count of one column. It keeps its own copy of text.
class ColumnRange {
 public:
  void Add(const Datum& value);

  // One range for each of `types`. Text is cut to `max_length` characters, and bytes likewise.
  static ColumnStats Encode(std::span<const ColumnRange> ranges, std::span<const DataType> types,
                            size_t max_length);

 private:
  struct Bound {
    Datum value;  // For text, only a mark that it is in `text`.
    std::string text;

    Datum Get() const {
      return std::holds_alternative<std::string_view>(value) ? Datum(text) : value;
    }
    void Set(const Datum& to);
  };

  Bound min_;
  Bound max_;
  int64_t nulls_ = 0;
  bool unordered_ = false;  // A NaN was seen. Engines disagree on where it sorts.
};

}  // namespace lakevec
