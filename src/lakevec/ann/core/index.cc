#include "lakevec/ann/core/index.h"

#include "lakevec/base/error.h"

namespace lakevec {

void SearchWork::operator+=(const SearchWork& more) {
  lists_probed += more.lists_probed;
  nodes_expanded += more.nodes_expanded;
  rows_scanned += more.rows_scanned;
  widest = std::max(widest, more.widest);
  for (size_t reason = 0; reason < kStopReasons; ++reason) stops[reason] += more.stops[reason];
}

void SearchOutcome::Stop(uint32_t query, size_t width, StopReason reason, Shortlists& out) {
  work.widest = std::max<uint64_t>(work.widest, width);
  ++work.stops[static_cast<size_t>(reason)];
  if (reason != StopReason::kDeclined) return out.Settle(query);
  out.Withdraw(query);
  declined.push_back(query);
}

std::vector<uint32_t> ToOrdinals(const std::string& name, std::span<const int64_t> ids,
                                 uint32_t ordinals) {
  for (const int64_t id : ids) {
    if (id < 0 || id >= ordinals) {
      Fail(Errc::kCorrupt, "{}: it holds row {}, but the data files have only {}", name, id,
           ordinals);
    }
  }
  return {ids.begin(), ids.end()};
}

void Index::CheckRow(uint32_t ordinal, std::span<const float> row, const float* found,
                     const float* expected, float slack) const {
  const auto error = [&](const float* form) { return SquaredL2(row.data(), form, row.size()); };
  if (error(found) <=
      1.1F * error(expected) + slack + 1e-8F * SquaredNorm(row.data(), row.size())) {
    return;
  }
  Fail(Errc::kCorrupt, "{}: its entry for ordinal {} is not that row's vector", facts().name,
       ordinal);
}

}  // namespace lakevec
