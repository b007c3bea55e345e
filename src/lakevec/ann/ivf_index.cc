#include "lakevec/ann/ivf_index.h"

#include <algorithm>
#include <array>
#include <bit>

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"

namespace lakevec {
namespace {

// The share of the probed rows that may be excluded before more lists make up for them.
constexpr double kToleratedLoss = 0.1;

// Pairs of a query and a list that are planned at once, at about 24 bytes each.
constexpr size_t kMaxVisits = 1 << 20;

// Upstream also probes by L2 under inner product, but the largest products lie elsewhere.
Metric ProbeMetric(Metric metric) { return metric == Metric::kInnerProduct ? metric : Metric::kL2; }

struct Visit {
  uint32_t list;
  uint32_t query;
};

void SortByList(std::vector<Visit>& visits, size_t lists) {
  if (visits.size() * 8 < lists) {
    std::ranges::sort(visits, {}, &Visit::list);
    return;
  }
  const Grouping groups(visits.size(), lists, [&](size_t i) { return visits[i].list; });
  std::vector<Visit> sorted;
  sorted.reserve(visits.size());
  for (const uint32_t i : groups.members()) sorted.push_back(visits[i]);
  visits = std::move(sorted);
}

}  // namespace

struct IvfIndex::List {
  PackedRows rows;
  std::vector<uint32_t> ordinals;

  size_t MemoryBytes() const { return rows.MemoryBytes() + ordinals.size() * sizeof(uint32_t); }
};

// One thread's share of a search.
class IvfIndex::Scanner {
 public:
  Scanner(Context& context, const IvfIndex& index, Matrix queries, const IvfSearch& search,
          Shortlists& out)
      : context_(context),
        index_(index),
        queries_(queries),
        search_(search),
        out_(out),
        tile_(queries.dim) {}

  void Scan(std::vector<Visit> visits) {
    SortByList(visits, index_.lists());
    for (std::span<const Visit> rest = visits; !rest.empty();) {
      const uint32_t id = rest.front().list;
      const std::shared_ptr<const List> list = index_.LoadList(context_, id);
      size_t waiting =
          std::ranges::find_if(rest, [&](Visit v) { return v.list != id; }) - rest.begin();
      // Even tiles, since a nearly empty one would run the kernel at a fraction of its speed.
      for (size_t tiles = CeilDiv(waiting, kTileQueries); tiles > 0; --tiles) {
        const size_t count = CeilDiv(waiting, tiles);
        context_.Check();
        ScanList(*list, rest.first(count));
        rest = rest.subspan(count);
        waiting -= count;
      }
    }
  }

 private:
  void ScanList(const List& list, std::span<const Visit> visits) {
    for (size_t slot = 0; slot < visits.size(); ++slot) {
      tile_.Set(slot, queries_.row(visits[slot].query), list.rows);
      tile_.set_bound(slot, out_.bound(visits[slot].query));
    }
    for (size_t first = 0; first < list.rows.size(); first += kTileRows) {
      std::array<uint64_t, kTileQueries> passed{};
      tile_.Score(visits.size(), list.rows.TileAt(first), scores_.data(), kTileRows, passed.data());
      for (size_t slot = 0; slot < visits.size(); ++slot) {
        if (passed[slot] == 0) continue;
        Offer(visits[slot].query, passed[slot], &scores_[slot * kTileRows], &list.ordinals[first]);
        tile_.set_bound(slot, out_.bound(visits[slot].query));
      }
    }
  }

  void Offer(uint32_t query, uint64_t rows, const float* scores, const uint32_t* ordinals) {
    for (; rows != 0; rows &= rows - 1) {
      const int row = std::countr_zero(rows);
      if (search_.filter != nullptr && search_.filter->excluded().Test(ordinals[row])) continue;
      out_.Offer(query, {scores[row], search_.first_row + ordinals[row]});
    }
  }

  Context& context_;
  const IvfIndex& index_;
  Matrix queries_;
  const IvfSearch& search_;
  Shortlists& out_;
  QueryTile tile_;
  std::array<float, kTileQueries * kTileRows> scores_{};
};

IvfIndex::IvfIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals)
    : payload_(std::move(source)),
      ordinals_(ordinals),
      centroids_(ProbeMetric(payload_.model().metric), payload_.model().centroid_matrix()),
      lists_(payload_.model().lists()) {}

size_t IvfIndex::MemoryBytes() const {
  return payload_.MemoryBytes() + centroids_.MemoryBytes() + lists() * sizeof(Cached<List>);
}

std::vector<uint32_t> IvfIndex::ReadOrdinals(size_t list) const {
  const std::vector<int64_t> ids = payload_.ReadIds(list);
  if (!ids.empty() && (ids.front() < 0 || ids.back() >= ordinals_)) {
    Fail(Errc::kCorrupt, "{}: list {} holds rows {} to {}, but the data files have only {}",
         payload_.name(), list, ids.front(), ids.back(), ordinals_);
  }
  return {ids.begin(), ids.end()};
}

std::shared_ptr<const IvfIndex::List> IvfIndex::LoadList(Context& context, size_t list) const {
  return lists_[list].Get(context.memory(), [&] {
    const IvfModel& model = payload_.model();
    const std::vector<float> rows = payload_.ReadRows(list);
    return std::make_shared<List>(
        List{PackedRows(model.metric, {rows.data(), payload_.list_rows(list), model.dim},
                        {model.centroid_matrix().row(list), model.dim}),
             ReadOrdinals(list)});
  });
}

size_t IvfIndex::RowsLeft(size_t list, const RowFilter* filter) const {
  if (filter == nullptr) return payload_.list_rows(list);
  std::atomic<uint32_t>& known = filter->known_sizes_[list];
  if (known == 0) {
    const auto allowed = [&](uint32_t ordinal) { return !filter->excluded().Test(ordinal); };
    known = 1 + std::ranges::count_if(ReadOrdinals(list), allowed);
  }
  return known - 1;
}

std::vector<uint32_t> IvfIndex::Widen(Matrix query, std::vector<Candidate> nearest,
                                      const IvfSearch& search, size_t min_rows) const {
  const size_t nprobe = nearest.size();
  if (search.replace_excluded) {
    double stored = 0;
    for (const Candidate list : nearest) {
      stored += static_cast<double>(payload_.list_rows(list.row()));
    }
    min_rows = std::max(min_rows, static_cast<size_t>(stored * (1 - kToleratedLoss)));
  }
  while (true) {
    std::vector<uint32_t> chosen;
    chosen.reserve(nearest.size());
    size_t rows = 0;
    for (size_t i = 0; i < nearest.size() && (i < nprobe || rows < min_rows); ++i) {
      const size_t left = RowsLeft(nearest[i].row(), search.filter);
      if (left > 0) chosen.push_back(nearest[i].row());
      rows += left;
    }
    if (rows >= min_rows || nearest.size() == lists()) return chosen;
    nearest.resize(std::min(lists(), 4 * nearest.size()));
    centroids_.Nearest(query, nearest.size(), nearest);
  }
}

IvfIndex::Probes IvfIndex::ChooseLists(Context& context, Matrix queries, const IvfSearch& search,
                                       size_t min_rows) const {
  const size_t nprobe = std::clamp<size_t>(search.nprobe, 1, lists());
  Probes probes(queries.rows);
  context.ParallelRanges(queries.rows, 16 * kTileQueries, [&](size_t begin, size_t end) {
    std::vector<Candidate> nearest((end - begin) * nprobe, Candidate(0, 0));
    if (lists() > 1) centroids_.Nearest(queries.Slice(begin, end), nprobe, nearest);
    for (size_t q = begin; q < end; ++q) {
      const Candidate* own = &nearest[(q - begin) * nprobe];
      probes[q] = Widen(queries.Slice(q, q + 1), {own, own + nprobe}, search, min_rows);
    }
  });
  return probes;
}

void IvfIndex::Search(Context& context, Matrix queries, const IvfSearch& search,
                      Shortlists& out) const {
  const size_t round = CeilDiv(kMaxVisits, std::clamp<size_t>(search.nprobe, 1, lists()));
  for (size_t first = 0; first < queries.rows; first += round) {
    const Matrix some = queries.Slice(first, std::min(queries.rows, first + round));
    ScanLists(context, queries, first, ChooseLists(context, some, search, out.capacity()), search,
              out);
  }
}

void IvfIndex::ScanLists(Context& context, Matrix queries, uint32_t first_query,
                         const Probes& probes, const IvfSearch& search, Shortlists& out) const {
  // Queries that start in the same list share most of their others, so a thread gets them together.
  std::vector<Visit> firsts;
  for (uint32_t q = 0; q < probes.size(); ++q) {
    if (!probes[q].empty()) firsts.push_back({probes[q].front(), first_query + q});
  }
  SortByList(firsts, lists());

  const size_t shares = context.threads() == 1 ? 1 : 2 * context.threads();
  const size_t grain = std::max(kTileQueries, CeilDiv(firsts.size(), shares));
  context.ParallelRanges(firsts.size(), grain, [&](size_t begin, size_t end) {
    const std::span<const Visit> own = std::span(firsts).subspan(begin, end - begin);
    std::vector<Visit> others;
    for (const Visit first : own) {
      for (const uint32_t list : std::span(probes[first.query - first_query]).subspan(1)) {
        others.push_back({list, first.query});
      }
    }
    Scanner scanner(context, *this, queries, search, out);
    scanner.Scan({own.begin(), own.end()});
    scanner.Scan(std::move(others));
  });
}

}  // namespace lakevec
