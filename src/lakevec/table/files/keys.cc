#include "lakevec/table/files/keys.h"

#include <arrow/array/array_base.h>

#include <algorithm>

#include "lakevec/base/bytes.h"
#include "lakevec/format/binary_row.h"

namespace lakevec {
namespace {

void AppendKey(std::span<const Datum> values, std::string& out) {
  for (const Datum& value : values) {
    if (IsNull(value)) Fail(Errc::kCorrupt, "a key is null");
    AppendSortKey(value, &value == &values.back(), out);
  }
}

// Eight bytes from `skip` onwards as a number, which settles most comparisons.
uint64_t Prefix(std::string_view key, size_t skip) {
  uint64_t prefix = 0;
  key.copy(reinterpret_cast<char*>(&prefix), sizeof(prefix), skip);
  return __builtin_bswap64(prefix);
}

}  // namespace

std::string SortKey(std::span<const Datum> values) {
  std::string key;
  AppendKey(values, key);
  return key;
}

void Keys::Append(const Columns& batch, std::span<const size_t> indexes) {
  RowView view(batch, indexes);
  const auto rows = static_cast<size_t>(batch[indexes.front()]->length());
  for (size_t row = 0; row < rows; ++row) {
    AppendKey(view[row], bytes_);
    if (++size_ == 1) width_ = bytes_.size();
    if (ends_.empty() && bytes_.size() == size_ * width_) continue;
    while (ends_.size() < size_ - 1) ends_.push_back((ends_.size() + 1) * width_);
    ends_.push_back(bytes_.size());
  }
}

void Keys::Sort(std::span<uint32_t> rows) const {
  const auto before = [&](uint32_t a, uint32_t b) {
    const int order = (*this)[a].compare((*this)[b]);
    return order != 0 ? order < 0 : a < b;
  };
  if (std::ranges::is_sorted(rows, before)) return;

  std::string_view common = (*this)[rows.front()];
  for (const uint32_t row : rows) {
    common = {common.begin(), std::ranges::mismatch(common, (*this)[row]).in1};
  }
  std::vector<std::pair<uint64_t, uint32_t>> entries;
  entries.reserve(rows.size());
  for (const uint32_t row : rows) entries.emplace_back(Prefix((*this)[row], common.size()), row);
  std::ranges::sort(entries, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : before(a.second, b.second);
  });
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = entries[i].second;
}

std::optional<size_t> Keys::Find(std::string_view key) const {
  size_t low = 0;
  for (size_t high = size_; low < high;) {
    const size_t middle = (low + high) / 2;
    if ((*this)[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < size_ && (*this)[low] == key ? std::optional(low) : std::nullopt;
}

void RouteRows(const Definition& definition, int32_t buckets, const Columns& batch, uint32_t first,
               RowsByBucket& routes) {
  RowView partitions(batch, definition.partition.indexes);
  RowView bucket_keys(batch, definition.bucket_key.indexes);
  // A batch of keys lacks the other columns.
  const size_t present = definition.is_append() ? 0 : definition.key.indexes.front();
  const auto rows = static_cast<size_t>(batch[present]->length());
  BucketId id;
  std::string bucket_key;
  auto route = routes.end();
  for (size_t row = 0; row < rows; ++row) {
    if (row == 0 || !definition.partition.types.empty()) {
      EncodeRow(definition.partition.types, partitions[row], id.partition);
    }
    if (buckets > 1) {
      EncodeRow(definition.bucket_key.types, bucket_keys[row], bucket_key);
      id.bucket = BucketOf(bucket_key, buckets);
    }
    if (route == routes.end() || route->first != id) route = routes.try_emplace(id).first;
    route->second.push_back(first + row);
  }
}

}  // namespace lakevec
