#include "lakevec/ann/ivf/ivf_index.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "lakevec/ann/train/rotation.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/base/prefetch.h"

namespace lakevec {
namespace {

// An exact scan of one row takes about as long as scanning this many rows of a list.
constexpr double kExactCost = 4;

// A large batch is searched in rounds of at most this many ListProbes, at about 24 bytes each.
constexpr size_t kMaxProbesAtOnce = 1 << 20;

// Scanning this much takes about as long as waking a thread and waiting for it.
constexpr size_t kBytesWorthAThread = 512 << 10;
constexpr size_t kPiecesPerThread = 16;
constexpr size_t kIdListsAtOnce = 64;
// Preload ranks the centroids, and the search then ranks them again. Beyond this many queries, the
// repeated ranking would cost more than the round trip that it saves.
constexpr size_t kPreloadedQueries = 64;

// The metric by which centroids are ranked. Under inner product upstream ranks them by L2, but the
// lists nearest by L2 need not hold the largest products.
Metric ProbeMetric(Metric metric) { return metric == Metric::kInnerProduct ? metric : Metric::kL2; }

// One query's need to scan one list.
struct ListProbe {
  uint32_t list;
  uint32_t query;
};

void SortByList(std::vector<ListProbe>& list_probes, size_t lists) {
  if (list_probes.size() * 8 < lists) {
    std::ranges::sort(list_probes, {}, &ListProbe::list);
    return;
  }
  const Grouping groups(list_probes.size(), lists, [&](size_t i) { return list_probes[i].list; });
  std::vector<ListProbe> sorted;
  sorted.reserve(list_probes.size());
  for (const uint32_t i : groups.members()) sorted.push_back(list_probes[i]);
  list_probes = std::move(sorted);
}

size_t CountFilledLists(const IvfPayload& payload) {
  size_t count = 0;
  for (size_t list = 0; list < payload.model()->lists(); ++list) {
    count += payload.list_rows(list) > 0 ? 1 : 0;
  }
  return count;
}

}  // namespace

struct IvfIndex::PackedList {
  PackedRows rows;
  std::vector<uint32_t> ordinals;
  // A copy of `filled_lists_`, held only so that it counts this list as loaded.
  std::shared_ptr<const size_t> loaded_token;

  size_t MemoryBytes() const { return rows.MemoryBytes() + ordinals.size() * sizeof(uint32_t); }
};

// Scans lists for the queries that probe them, on one thread.
class IvfIndex::ListScanner {
 public:
  ListScanner(Context& context, const IvfIndex& index, Matrix queries, const IndexSearch& search,
              Shortlists& out)
      : context_(context),
        index_(index),
        queries_(queries),
        search_(search),
        out_(out),
        tile_(queries.dim, search.bias) {}

  // `list_probes` are sorted by list.
  void Scan(std::span<const ListProbe> list_probes) {
    for (std::span<const ListProbe> rest = list_probes; !rest.empty();) {
      const uint32_t id = rest.front().list;
      if (index_.MayFetchRemotely() && !index_.lists_[id].is_loaded()) LoadAhead(rest);
      const std::shared_ptr<const PackedList> list = index_.LoadList(context_, id);
      size_t waiting =
          std::ranges::find_if(rest, [&](ListProbe v) { return v.list != id; }) - rest.begin();
      // Spread the list's queries evenly over the tiles, since a nearly empty tile would run the
      // kernel at a fraction of its speed.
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
  void LoadAhead(std::span<const ListProbe> list_probes) const {
    std::vector<uint32_t> lists;
    for (const ListProbe probe : list_probes) {
      if (lists.empty() || lists.back() != probe.list) lists.push_back(probe.list);
    }
    index_.LoadLists(context_, lists);
  }

  void ScanList(const PackedList& list, std::span<const ListProbe> list_probes) {
    if (search_.excluded != nullptr) Prefetch(list.ordinals.data(), kTileRows * sizeof(uint32_t));
    for (size_t slot = 0; slot < list_probes.size(); ++slot) {
      tile_.Set(slot, queries_.row(list_probes[slot].query), list.rows);
    }
    // A sampled search reports the excluded rows of one block in each tile. The choice of block
    // varies by list: always taking the first would oversample the short last tile of each list.
    static_assert(IndexSearch::kSampleOneIn == kTileBlocks);
    const size_t sample = list_probes[0].list % kTileBlocks * kBlockRows;
    constexpr uint64_t kBlockBits = (uint64_t{1} << kBlockRows) - 1;
    for (size_t first = 0; first < list.rows.size(); first += kTileRows) {
      const bool live = search_.excluded == nullptr || HasLiveRow(list, first);
      if (!live && search_.rejected == nullptr) continue;
      for (size_t slot = 0; slot < list_probes.size(); ++slot) {
        const uint32_t query = list_probes[slot].query;
        const float bound = out_.bound(query);
        tile_.set_bound(slot, live ? bound : std::min(bound, search_.rejected->bound(query)));
      }
      if (!search_.sampled) {
        ScanTile(list, first, kTileBlocks, ~uint64_t{0}, list_probes);
      } else if (live) {
        ScanTile(list, first, kTileBlocks, kBlockBits << sample, list_probes);
      } else if (first + sample < list.rows.size()) {
        ScanTile(list, first + sample, 1, kBlockBits, list_probes);
      }
    }
  }

  bool HasLiveRow(const PackedList& list, size_t first) const {
    const auto rest = std::span(list.ordinals).subspan(first);
    const auto tile = rest.first(std::min(kTileRows, rest.size()));
    if (rest.size() > kTileRows) Prefetch(&rest[kTileRows], tile.size_bytes());
    return !std::ranges::all_of(tile, [&](uint32_t ordinal) { return IsExcluded(ordinal); });
  }

  bool IsExcluded(uint32_t ordinal) const {
    return search_.excluded != nullptr && search_.excluded->Test(ordinal);
  }

  // `reported` has a bit for each row that goes to `rejected` if it is excluded.
  void ScanTile(const PackedList& list, size_t first, size_t blocks, uint64_t reported,
                std::span<const ListProbe> list_probes) {
    std::array<uint64_t, kTileQueries> passed{};
    tile_.Score(list_probes.size(), list.rows.TileAt(first, blocks), scores_.data(), kTileRows,
                passed.data());
    const uint32_t* ordinals = &list.ordinals[first];
    for (size_t slot = 0; slot < list_probes.size(); ++slot) {
      const uint32_t query = list_probes[slot].query;
      for (uint64_t rows = passed[slot]; rows != 0; rows &= rows - 1) {
        const int row = std::countr_zero(rows);
        const Candidate candidate(scores_[slot * kTileRows + row],
                                  search_.first_row + ordinals[row]);
        if (!IsExcluded(ordinals[row])) {
          out_.Offer(query, candidate);
        } else if (search_.rejected != nullptr && (reported >> row & 1) != 0) {
          search_.rejected->Offer(query, candidate);
        }
      }
    }
  }

  Context& context_;
  const IvfIndex& index_;
  Matrix queries_;
  const IndexSearch& search_;
  Shortlists& out_;
  QueryTile tile_;
  std::array<float, kTileQueries * kTileRows> scores_{};
};

IvfIndex::IvfIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals)
    : payload_(std::move(source)),
      model_(*payload_.model()),
      ordinals_(ordinals),
      centroids_(ProbeMetric(model_.metric), model_.centroid_matrix()),
      lists_(model_.lists()),
      filled_lists_(std::make_shared<size_t>(CountFilledLists(payload_))) {}

IndexFacts IvfIndex::facts() const {
  return {payload_.name(), model_.type(), model_.metric, model_.dim, payload_.rows(), lists()};
}

double IvfIndex::Cost(size_t nprobe, double /*live_share*/) const {
  return static_cast<double>(payload_.rows()) * static_cast<double>(nprobe) /
         static_cast<double>(lists()) / kExactCost;
}

size_t IvfIndex::MemoryBytes() const {
  return payload_.MemoryBytes() + centroids_.MemoryBytes() + lists() * sizeof(Cached<PackedList>);
}

void IvfIndex::ForEachList(
    Context& context, const std::function<void(uint32_t, std::span<const uint32_t>)>& visit) const {
  context.ParallelRanges(lists(), kIdListsAtOnce, [&](size_t begin, size_t end) {
    std::vector<ByteRange> ranges;
    for (size_t list = begin; list < end; ++list) ranges.push_back(payload_.IdRange(list));
    const std::vector<Blob> blocks = ReadRanges(payload_.source(), ranges);
    for (size_t list = begin; list < end; ++list) {
      const std::vector<int64_t> ids = payload_.DecodeIds(list, blocks[list - begin].bytes);
      visit(list, ToOrdinals(payload_.name(), ids, ordinals_));
    }
  });
}

std::shared_ptr<const IvfIndex::PackedList> IvfIndex::LoadList(Context& context, size_t list,
                                                               const Blob* bytes) const {
  return lists_[list].Get(context.memory(), [&] {
    const auto [ids, rows] =
        bytes != nullptr ? payload_.DecodeList(list, bytes->bytes) : payload_.ReadList(list);
    return std::make_shared<PackedList>(
        PackedList{PackedRows(model_.metric, {rows.values.data(), ids.size(), model_.dim},
                              {model_.centroid(list), model_.dim}, rows.biases),
                   ToOrdinals(payload_.name(), ids, ordinals_), filled_lists_});
  });
}

size_t IvfIndex::LoadLists(Context& context, std::span<const uint32_t> lists) const {
  ReadBatch missing;
  size_t seen = 0;
  for (size_t bytes = 0; seen < lists.size() && bytes <= context.memory().lookahead(); ++seen) {
    const size_t rows = payload_.list_rows(lists[seen]);
    if (rows == 0 || lists_[lists[seen]].is_loaded()) continue;
    const ByteRange range = payload_.ListRange(lists[seen]);
    missing.Add(lists[seen], range);
    bytes += range.size + rows * model_.dim;  // A list is held both as read and as decoded.
  }
  missing.Run(context, payload_.source(),
              [&](size_t list, const Blob& stored) { LoadList(context, list, &stored); });
  return seen;
}

bool IvfIndex::LacksLists() const {
  return std::cmp_less_equal(filled_lists_.use_count(), *filled_lists_);
}

bool IvfIndex::MayFetchRemotely() const { return payload_.source().remote() && LacksLists(); }

void IvfIndex::LoadProbed(Context& context, const Probes& probes) const {
  Bitmap probed(lists());
  for (const std::vector<uint32_t>& own : probes) {
    for (const uint32_t list : own) probed.Set(list);
  }
  std::vector<uint32_t> ascending;
  probed.ForEach([&](size_t list) { ascending.push_back(list); });
  LoadLists(context, ascending);
}

void IvfIndex::Preload(Context& context, Matrix queries, size_t nprobe, size_t capacity) const {
  if (!MayFetchRemotely()) return;
  std::vector<float> rotated;
  const Matrix some = queries.Slice(0, std::min(queries.rows, kPreloadedQueries));
  LoadProbed(context, ChooseLists(context, RotateQueries(context, some, rotated),
                                  std::clamp<size_t>(nprobe, 1, lists()), capacity));
}

void IvfIndex::Warm(Context& context) const {
  payload_.source().Warm();
  std::vector<uint32_t> all(lists());
  std::iota(all.begin(), all.end(), 0);
  for (std::span<const uint32_t> rest = all; !rest.empty() && context.memory().has_room();) {
    rest = rest.subspan(LoadLists(context, rest));
  }
}

Matrix IvfIndex::RotateQueries(Context& context, Matrix queries,
                               std::vector<float>& rotated) const {
  if (model_.rotation.empty()) return queries;
  rotated = Rotate(context, model_.rotation_matrix(), queries);
  return {rotated.data(), queries.rows, queries.dim};
}

std::vector<uint32_t> IvfIndex::ExtendProbes(Matrix query, std::span<const Candidate> nearest,
                                             size_t min_rows) const {
  const size_t nprobe = nearest.size();
  for (std::vector<Candidate> more;; nearest = more) {
    std::vector<uint32_t> chosen;
    chosen.reserve(nearest.size());
    size_t rows = 0;
    for (size_t i = 0; i < nearest.size() && (i < nprobe || rows < min_rows); ++i) {
      const size_t own = payload_.list_rows(nearest[i].row());
      if (own > 0) chosen.push_back(nearest[i].row());
      rows += own;
    }
    if (rows >= min_rows || nearest.size() == lists()) return chosen;
    more.resize(std::min(lists(), 4 * nearest.size()));
    centroids_.Nearest(query, more.size(), more);
  }
}

IvfIndex::Probes IvfIndex::ChooseLists(Context& context, Matrix queries, size_t nprobe,
                                       size_t min_rows) const {
  Probes probes(queries.rows);
  const size_t grain = std::clamp(RoundUp(CeilDiv(queries.rows, context.threads()), kTileQueries),
                                  3 * kTileQueries, 16 * kTileQueries);
  context.ParallelRanges(queries.rows, grain, [&](size_t begin, size_t end) {
    std::vector<Candidate> nearest((end - begin) * nprobe, Candidate(0, 0));
    if (lists() > 1) centroids_.Nearest(queries.Slice(begin, end), nprobe, nearest);
    for (size_t q = begin; q < end; ++q) {
      probes[q] =
          ExtendProbes(queries.Slice(q, q + 1), {&nearest[(q - begin) * nprobe], nprobe}, min_rows);
    }
  });
  return probes;
}

SearchOutcome IvfIndex::Search(Context& context, Matrix queries, const IndexSearch& search,
                               Shortlists& out) const {
  std::vector<float> rotated;
  queries = RotateQueries(context, queries, rotated);
  SearchOutcome outcome;
  const size_t nprobe = std::clamp<size_t>(search.nprobe, 1, lists());
  const size_t round = CeilDiv(kMaxProbesAtOnce, nprobe);
  for (size_t first = 0; first < queries.rows; first += round) {
    const Matrix some = queries.Slice(first, std::min(queries.rows, first + round));
    const Probes probes = ChooseLists(context, some, nprobe, out.capacity());
    SearchWork work;
    for (const std::vector<uint32_t>& own : probes) {
      work.lists_probed += own.size();
      for (const uint32_t list : own) work.rows_scanned += payload_.list_rows(list);
    }
    outcome.work += work;
    if (const size_t threads = ThreadsByList(context, work, search, out); threads > 0) {
      ScanByList(context, queries, first, probes, threads, search, out);
    } else {
      // Load the lists first. Otherwise the threads would reach the same lists in the same order,
      // and wait for each other's loads.
      if (LacksLists()) LoadProbed(context, probes);
      ScanByQuery(context, queries, first, probes, search, out);
    }
  }
  return outcome;
}

size_t IvfIndex::ThreadsByList(Context& context, const SearchWork& work, const IndexSearch& search,
                               const Shortlists& out) const {
  const bool fills_tiles = work.lists_probed >= context.threads() * kTileQueries * lists();
  const size_t threads =
      std::clamp<size_t>(work.rows_scanned * model_.dim / kBytesWorthAThread, 1, context.threads());
  const size_t fork_bytes =
      out.MemoryBytes() + (search.rejected != nullptr ? search.rejected->MemoryBytes() : 0);
  return fills_tiles || MayFetchRemotely() || threads * fork_bytes > context.memory().lookahead()
             ? 0
             : threads;
}

void IvfIndex::ScanByList(Context& context, Matrix queries, uint32_t first_query,
                          const Probes& probes, size_t threads, const IndexSearch& search,
                          Shortlists& out) const {
  std::vector<ListProbe> list_probes;
  for (uint32_t q = 0; q < probes.size(); ++q) {
    for (const uint32_t list : probes[q]) list_probes.push_back({list, first_query + q});
  }
  SortByList(list_probes, lists());
  // Threads claim pieces of `list_probes`, cut between lists. There are many more pieces than
  // threads, since a thread may be slow to wake.
  const size_t pieces = threads == 1 ? 1 : kPiecesPerThread * threads;
  const auto border = [&](size_t piece) {
    const size_t at = piece * list_probes.size() / pieces;
    return at == list_probes.size()
               ? list_probes.end()
               : std::ranges::lower_bound(list_probes, list_probes[at].list, {}, &ListProbe::list);
  };
  struct Fork {
    Shortlists out;
    Shortlists rejected;
  };
  Shortlists* const rejected = search.rejected;
  std::vector<Fork> forks;
  while (forks.size() + 1 < threads) {
    forks.push_back({out.Fork(), rejected != nullptr ? rejected->Fork() : Shortlists(0, 0)});
  }
  std::atomic<size_t> next = 0;
  context.ParallelFor(threads, [&](size_t thread) {
    IndexSearch own = search;
    if (thread > 0 && rejected != nullptr) own.rejected = &forks[thread - 1].rejected;
    ListScanner scanner(context, *this, queries, own, thread > 0 ? forks[thread - 1].out : out);
    for (size_t piece = next++; piece < pieces; piece = next++) {
      scanner.Scan({border(piece), border(piece + 1)});
    }
  });
  for (const Fork& fork : forks) {
    out.Join(fork.out);
    if (rejected != nullptr) rejected->Join(fork.rejected);
  }
}

void IvfIndex::ScanByQuery(Context& context, Matrix queries, uint32_t first_query,
                           const Probes& probes, const IndexSearch& search, Shortlists& out) const {
  // Queries with the same nearest list share most of their other lists too, so sort by the nearest
  // list to give them to the same thread.
  std::vector<ListProbe> firsts;
  for (uint32_t q = 0; q < probes.size(); ++q) {
    if (!probes[q].empty()) firsts.push_back({probes[q].front(), first_query + q});
  }
  SortByList(firsts, lists());

  // Make only one range for each thread: smaller ranges would have fewer queries to fill a list's
  // tiles.
  const size_t grain = std::max(kTileQueries, CeilDiv(firsts.size(), context.threads()));
  context.ParallelRanges(firsts.size(), grain, [&](size_t begin, size_t end) {
    const std::span<const ListProbe> own = std::span(firsts).subspan(begin, end - begin);
    std::vector<ListProbe> others;
    for (const ListProbe first : own) {
      for (const uint32_t list : std::span(probes[first.query - first_query]).subspan(1)) {
        others.push_back({list, first.query});
      }
    }
    SortByList(others, lists());
    ListScanner scanner(context, *this, queries, search, out);
    scanner.Scan(own);
    scanner.Scan(others);
  });
}

void IvfIndex::CheckStructure(Context& context) const {
  ForEachList(context, [](uint32_t /*list*/, std::span<const uint32_t> /*ordinals*/) {});
}

void IvfIndex::CheckRows(Context& context, const Fetch& fetch) const {
  const size_t dim = model_.dim;
  std::vector<float> rotated;
  for (uint32_t list = 0; list < lists(); ++list) {
    context.Check();
    const auto [ids, found] = payload_.ReadList(list);
    if (ids.empty()) continue;
    const std::vector<uint32_t> ordinals = ToOrdinals(payload_.name(), ids, ordinals_);
    const std::vector<float> values = fetch(ordinals);
    const Matrix rows = model_.ToModelSpace({values.data(), ids.size(), dim}, rotated);
    std::string encoded(ids.size() * model_.row_bytes(), '\0');
    std::string arranged = encoded;
    model_.Encode(rows, std::vector(ids.size(), list), encoded.data());
    model_.Arrange(encoded.data(), ids.size(), arranged.data());
    const DecodedRows expected = model_.Decode(list, arranged.data(), ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      // In few dimensions, one level of ivf-rq that rounds the other way can be most of the error.
      const float slack = model_.type() == IndexType::kIvfRq
                              ? 1e-3F * SquaredL2(rows.row(i), model_.centroid(list), dim)
                              : 1e-8F * SquaredNorm(model_.centroid(list), dim);
      CheckRow(ordinals[i], {rows.row(i), dim}, &found.values[i * dim], &expected.values[i * dim],
               slack);
    }
  }
}

}  // namespace lakevec
