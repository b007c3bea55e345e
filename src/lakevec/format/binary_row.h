// Paimon's BinaryRow, the form of keys, partitions and statistics in manifests:
//
//   field count (big-endian) | row kind and null bits | 8 bytes for each field | long values
//
// Rows are hashed and compared as bytes, so equal values must give equal bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/datum.h"

namespace lakevec {

// A slot is a field's 8 bytes. Text or bytes shorter than 8 lie in the slot itself, whose top byte
// then holds this mark and the length. Longer values follow the slots, and the slot holds their
// offset and length.
inline constexpr uint64_t kInlineMark = 0x80;

// Replaces the contents of `out`. Values of nested types must be null.
void EncodeRow(std::span<const DataType> types, std::span<const Datum> values, std::string& out);
std::string EncodeRow(std::span<const DataType> types, std::span<const Datum> values);

// Text and bytes point into `row`. Nested values read as null.
std::vector<Datum> DecodeRow(std::span<const DataType> types, std::string_view row);

// The bucket, from 0 to `buckets` - 1, that Paimon's default hash function gives the encoded bucket
// key `row`.
int32_t BucketOf(std::string_view row, int32_t buckets);

}  // namespace lakevec
