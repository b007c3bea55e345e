// Keys as byte strings that sort in Paimon's key order, so that sorting, merging and lookup need
// know nothing of their types.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/manifest.h"
#include "lakevec/table/schema/definition.h"

namespace lakevec {

std::string SortKey(std::span<const Datum> values);

// A list of sort keys, packed into one buffer.
class Keys {
 public:
  // Adds the keys of a batch, which has them in the columns at `indexes`.
  void Append(const Columns& batch, std::span<const size_t> indexes);

  size_t size() const { return size_; }
  size_t MemoryBytes() const { return bytes_.capacity() + ends_.capacity() * sizeof(size_t); }

  std::string_view operator[](size_t i) const {
    if (ends_.empty()) return {&bytes_[i * width_], width_};
    const size_t begin = i == 0 ? 0 : ends_[i - 1];
    return {&bytes_[begin], ends_[i] - begin};
  }

  // Orders row numbers by key, and equal keys by number.
  void Sort(std::span<uint32_t> rows) const;
  // Returns the position of `key` by binary search, so the keys must be ascending.
  std::optional<size_t> Find(std::string_view key) const;

 private:
  size_t size_ = 0;
  std::string bytes_;
  size_t width_ = 0;          // The length of each key, while all are equally long.
  std::vector<size_t> ends_;  // The end offset of each key. Empty until lengths differ.
};

// Row numbers by the bucket that they belong to.
using RowsByBucket = std::map<BucketId, std::vector<uint32_t>>;

// Adds each row of `batch` to its bucket in `routes`, numbering the rows from `first`. `batch` has
// the table's columns, but only the primary key is read. If `buckets` is 1, rows are grouped by
// partition alone.
void RouteRows(const Definition& definition, int32_t buckets, const Columns& batch, uint32_t first,
               RowsByBucket& routes);

}  // namespace lakevec
