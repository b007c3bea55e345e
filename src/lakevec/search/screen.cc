#include "lakevec/search/screen.h"

#include <algorithm>
#include <numeric>

#include "lakevec/filter/evaluator.h"

namespace lakevec {
namespace {

constexpr size_t kSampledRowsOfFilter = 64;

// The work of testing candidates, in rows of a pass over the table: for a call, and for each row.
constexpr size_t kWorkOfScreening = 1000;
constexpr size_t kWorkOfScreenedRow = 10;
constexpr size_t kUsualScreeningsOfQuery = 10;

// Returns the positions in `rows` of those that pass.
Evaluator::Rows TestRows(Context& context, std::span<const Part> parts,
                         std::span<const RowRef> rows, const Predicate& predicate) {
  Evaluator evaluator([&](size_t column) {
    const Definition& definition = *parts[rows[0].source].file->definition();
    return TakeRows(context, definition, parts, rows, {&column, 1})[0];
  });
  return evaluator.Passing(predicate, Evaluator::FirstRows(rows.size()));
}

// Testing candidates and a pass over all rows give the same answer. It takes the pass once the
// tests of one filter, over all requests, have cost as much.
class DeferredFilter {
 public:
  DeferredFilter(Context& context, const SearchPlan& plan, const ShardPlan& shard, size_t queries)
      : context_(context), plan_(plan), shard_(shard) {
    // On remote storage, each test could be a round trip.
    passing_ = shard.is_remote
                   ? shard.selection->Narrowed(context, *shard.deferred)
                   : Narrowed((queries - 1) * kUsualScreeningsOfQuery * kWorkOfScreening);
  }

  void operator()(std::vector<Shortlists::Entry>& entries, size_t first) const {
    const auto passing =
        passing_ ? nullptr
                 : Narrowed(kWorkOfScreening + (entries.size() - first) * kWorkOfScreenedRow);
    if (passing_ || passing) return KeepSelected(passing_ ? *passing_ : *passing, entries, first);
    std::vector<RowRef> rows;
    for (size_t i = first; i < entries.size(); ++i)
      rows.push_back(plan_.Locate(entries[i].candidate.row()));
    size_t kept = first;
    for (const uint32_t i :
         TestRows(context_, plan_.parts, rows, *shard_.deferred->computed_part()))
      entries[kept++] = entries[first + i];
    entries.resize(kept);
  }

 private:
  std::shared_ptr<const Selection> Narrowed(size_t work) const {
    return shard_.selection->NarrowedOnceItPays(context_, *shard_.deferred, work);
  }

  void KeepSelected(const Selection& passing, std::vector<Shortlists::Entry>& entries,
                    size_t first) const {
    const auto fails = [&](const Shortlists::Entry& entry) {
      const auto [part, position] = plan_.Locate(entry.candidate.row());
      return passing.tree()->parts[shard_.tree_parts[part - shard_.parts.begin]].Hides(position);
    };
    entries.erase(
        std::remove_if(entries.begin() + static_cast<ptrdiff_t>(first), entries.end(), fails),
        entries.end());
  }

  Context& context_;
  const SearchPlan& plan_;
  const ShardPlan& shard_;
  std::shared_ptr<const Selection> passing_;  // Set if the pass was taken before the search began.
};

void RemoveExcluded(const SearchPlan& plan, const ExcludedRows& excluded, size_t query,
                    std::vector<Shortlists::Entry>& entries, size_t first) {
  // The hashes are all fetched first, so that their cache misses overlap.
  thread_local std::vector<uint64_t> hashes;
  hashes.clear();
  for (size_t i = first; i < entries.size(); ++i)
    hashes.push_back((*excluded.keys)[plan.Locate(entries[i].candidate.row())]);
  size_t kept = first;
  for (size_t i = first; i < entries.size(); ++i) {
    if (!excluded.exclusions.Has(query, hashes[i - first])) entries[kept++] = entries[i];
  }
  entries.resize(kept);
}

}  // namespace

ExcludedRows ExcludedRows::Slice(size_t first, size_t count) const {
  std::vector<uint32_t> queries(keys != nullptr ? count : 0);
  std::iota(queries.begin(), queries.end(), first);
  return Select(queries);
}

Shortlists::Screen MakeScreen(Context& context, const SearchPlan& plan, const ShardPlan& shard,
                              size_t queries, const ExcludedRows& excluded) {
  if (shard.deferred == nullptr && excluded.keys == nullptr) return nullptr;
  std::optional<DeferredFilter> filter;
  if (shard.deferred != nullptr) filter.emplace(context, plan, shard, queries);
  return [&plan, excluded, filter](size_t query, std::vector<Shortlists::Entry>& entries,
                                   size_t first) {
    if (excluded.keys != nullptr) RemoveExcluded(plan, excluded, query, entries, first);
    if (filter && first < entries.size()) (*filter)(entries, first);
  };
}

double SamplePassingShare(Context& context, std::span<const Part> parts,
                          const Predicate& predicate) {
  size_t live = 0;
  for (const Part& part : parts) live += part.live_rows();
  std::vector<RowRef> rows;
  size_t live_so_far = 0;
  for (uint32_t p = 0; p < parts.size(); ++p) {
    const Part& part = parts[p];
    live_so_far += part.live_rows();
    const size_t count = live_so_far * kSampledRowsOfFilter / live - rows.size();
    const uint64_t size = part.file->rows();
    for (uint64_t i = 0; i < count; ++i) {
      // The row's place in its stretch of the file varies, so that no period of the data can bias
      // it.
      const uint64_t start =
          (i * size + HashDatum(static_cast<int64_t>(rows.size())) % size) / count;
      const uint32_t position = part.NextLive(start);
      rows.push_back({p, position < size ? position : part.NextLive(0)});
    }
  }
  return static_cast<double>(TestRows(context, parts, rows, predicate).size()) /
         kSampledRowsOfFilter;
}

}  // namespace lakevec
