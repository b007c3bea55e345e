#include "lakevec/search/row_hashes.h"

#include <algorithm>
#include <unordered_set>

#include "lakevec/base/parallel_io.h"

namespace lakevec {

RowHashes::RowHashes(Context& context, std::span<const Part> parts, std::span<const size_t> columns)
    : parts_(parts), width_(columns.size()), hashes_(parts.size() * width_) {
  ParallelIo(AnyRemote(parts), hashes_.size(), [&](size_t i) {
    const Part& part = parts[i / width_];
    if (part.live_rows() > 0) hashes_[i] = part.file->HashValues(context, columns[i % width_]);
  });
}

uint64_t RowHashes::operator[](RowRef row) const {
  const auto [part, position] = row;
  uint64_t hash = 0;
  for (const auto& column : std::span(hashes_).subspan(part * width_, width_))
    hash = CombineHashes(hash, column->by_row[position]);
  return hash;
}

std::vector<uint64_t> RowHashes::FindDistinct(size_t most) const {
  std::unordered_set<uint64_t> seen;
  for (uint32_t p = 0; p < hashes_.size(); ++p) {
    if (!hashes_[p]) continue;
    const Part& part = parts_[p];
    const ValueHashes& own = *hashes_[p];
    if (own.rows_by_distinct) {
      const auto is_hidden = [&](uint32_t row) { return part.Hides(row); };
      for (size_t i = 0; i < own.distinct.size() && seen.size() < most; ++i) {
        if (!std::ranges::all_of((*own.rows_by_distinct)[i], is_hidden))
          seen.insert(own.distinct[i]);
      }
      continue;
    }
    for (uint32_t row = part.NextLive(0); row < part.file->rows() && seen.size() < most;
         row = part.NextLive(row + 1))
      seen.insert(own.by_row[row]);
  }
  return {seen.begin(), seen.end()};
}

std::vector<Part> RowHashes::PartsWithOnly(uint64_t hash) const {
  std::vector<Part> parts(parts_.begin(), parts_.end());
  for (size_t p = 0; p < parts.size(); ++p) {
    if (!hashes_[p]) continue;
    Part& part = parts[p];
    const ValueHashes& own = *hashes_[p];
    Bitmap rows(part.file->rows());
    if (!own.rows_by_distinct) {
      for (uint32_t row = part.NextLive(0); row < rows.size(); row = part.NextLive(row + 1)) {
        if (own.by_row[row] == hash) rows.Set(row);
      }
    } else if (const auto found = std::ranges::find(own.distinct, hash);
               found != own.distinct.end()) {
      rows.SetEach((*own.rows_by_distinct)[found - own.distinct.begin()]);
    }
    if (part.hidden) rows.Subtract(*part.hidden);
    rows.Invert();
    part.hidden = std::make_shared<Bitmap>(std::move(rows));
  }
  return parts;
}

std::vector<std::vector<RowRef>> RowHashes::RowsWith(std::span<const uint64_t> hashes) const {
  // Nearly all rows have other hashes, and one bit of this rules most of them out.
  Bitmap may_be_wanted(std::bit_ceil(256 * hashes.size()));
  const uint64_t mask = may_be_wanted.size() - 1;
  for (const uint64_t hash : hashes) may_be_wanted.Set(hash & mask);
  std::vector<std::vector<RowRef>> rows(hashes.size());
  for (uint32_t p = 0; p < parts_.size(); ++p) {
    if (!hashes_[p]) continue;
    const std::span<const uint64_t> own = hashes_[p]->by_row;
    for (uint32_t row = 0; row < own.size(); ++row) {
      if (!may_be_wanted.Test(own[row] & mask) || parts_[p].Hides(row)) continue;
      const auto found = std::ranges::lower_bound(hashes, own[row]);
      if (found != hashes.end() && *found == own[row])
        rows[found - hashes.begin()].push_back({p, row});
    }
  }
  return rows;
}

}  // namespace lakevec
