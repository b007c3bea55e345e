// The description of a file as a BinaryRow, which is how splits carry it. See binary_row.h for the
// layout; here the field count is not stored, and fields may be arrays and rows.
#pragma once

#include <string>
#include <string_view>

#include "lakevec/format/manifest.h"

namespace lakevec {

// Meta is DataFileMeta or IndexFileMeta. Paimon only ever appends fields, so an older version of
// the row is described by `first_absent`: the name of the first field that it lacks, in the row or
// in a nested one. The empty name means the latest version.
template <typename Meta>
std::string EncodeMetaRow(const Meta& meta, std::string_view first_absent = "");

// Throws kCorrupt, naming the field. The result is at most a few times the size of `row`.
template <typename Meta>
Meta DecodeMetaRow(std::string_view row, std::string_view first_absent = "");

}  // namespace lakevec
