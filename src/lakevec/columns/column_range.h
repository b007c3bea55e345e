// Collects the column statistics that manifests store. Other engines skip files by these bounds, so
// a missing bound is safe, but a bound that is too tight silently loses rows.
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

  // Encodes `ranges`, which has one range for each of `types`. Bounds are truncated to `max_length`
  // characters of text, or bytes of binary, and still enclose every value.
  static ColumnStats Encode(std::span<const ColumnRange> ranges, std::span<const DataType> types,
                            size_t max_length);

 private:
  struct Bound {
    Datum value;  // For text and binary, only the type is valid; the bytes are in `text`.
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
