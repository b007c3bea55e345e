#include "lakevec/ann/ivf/ivf_search.h"

#include <algorithm>
#include <cmath>
#include <variant>

#include "lakevec/ann/ivf/list_scan.h"
#include "lakevec/ann/ivf/probe_order.h"
#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

// A wave multiplies a query's width by at most this. A forecast from a few lists is too gloomy,
// since the lists between will bring nearer hits.
constexpr size_t kMaxWaveGrowth = 6;
// A query whose next wave is cut short by that limit typically goes this many times further.
constexpr double kCostBeyondForecast = 2.75;

// The rows that lead by estimated distance tend to be those that their codes flatter. So the last
// hit is taken to be farther than it seems, by this share of the rerank margin. Beyond
// kMostFlatteredHits the leaders are less select, and the share falls with the square root of k.
constexpr float kFlatteryOfMargin = 0.25F;
constexpr size_t kMostFlatteredHits = 100;
// Codes fit the typical list, and flatter the rows of a more spread out one the more. So the share
// grows with the spread of the lists probed, by at most this factor. A payload whose typical spread
// is unknown gets all of it.
constexpr float kMostFlatteryOfSpread = 2.5F;

// A query probes all irregular lists if this many of its leading hits came from some of them.
constexpr int kIrregularHits = 3;

// A batch is divided so that it fits the lookahead, even if every query ranks this many times as
// many lists as usual.
constexpr size_t kHardQueryFactor = 16;
// For each of its elements, a rounded query takes at most this.
constexpr size_t kBytesPerElement = 10;
// A wave is divided so that it has about this many probes at once, at some 30 bytes each.
constexpr size_t kMaxProbesAtOnce = 2 << 20;

// In a large batch, a query scans the signs of about this many of its nearest rows on its own, to
// seed its bound. More would seed it better, but share less of the reading.
constexpr size_t kSeedingRows = 512;

constexpr size_t kQueriesPerPlanningTask = 32;
// With fewer probes of a list than this, over all waves, queries hardly share the reading of it.
constexpr size_t kLeastSharing = 4;

class WaveSearch {
 public:
  WaveSearch(Context& context, const CentroidIndex& centroids, const ListCache& lists,
             Matrix queries, const IndexSearch& search, Shortlists& out)
      : context_(context),
        centroids_(centroids),
        lists_(lists),
        model_(*lists.payload().model()),
        queries_(queries),
        search_(search),
        out_(out),
        usual_width_(std::clamp<size_t>(search.width, 1, lists.size())) {}

  // Answers these queries, with its share of the memory.
  SearchOutcome Run(size_t begin, size_t end, size_t concurrent_slices) {
    const size_t at_once = CeilDiv(QueriesAtOnce(), concurrent_slices);
    for (size_t first = begin; first < end; first += at_once) {
      const size_t last = std::min(end, first + at_once);
      const ListQueries rounded = lists_.Round(context_, queries_, first, last);
      std::vector<ActiveQuery> active = Begin(first, last);
      for (bool first_wave = true; !active.empty(); first_wave = false) {
        for (std::span rest(active); !rest.empty();) {
          const std::span some = FirstFew(rest, kMaxProbesAtOnce / concurrent_slices);
          ScanWave(rounded, some, first_wave);
          rest = rest.subspan(some.size());
        }
        PlanWave(active);
      }
    }
    return std::move(outcome_);
  }

 private:
  // The width to reach in the next wave, or the reason not to have one.
  using NextStep = std::variant<size_t, StopReason>;

  struct ActiveQuery {
    uint32_t number;
    ProbeOrder order;
    StoppingRule rule;
    NextStep next;
    bool has_irregular_lists = false;  // Whether all of those are probed, or about to be.

    size_t next_probes() const { return std::get<size_t>(next) - order.width(); }
  };

  size_t QueriesAtOnce() const {
    const size_t each = kBytesPerElement * queries_.dim +
                        ProbeOrder::MemoryBytes(lists_, kHardQueryFactor * usual_width_);
    return std::max<size_t>(1, context_.memory().lookahead() / each);
  }

  std::vector<ActiveQuery> Begin(size_t begin, size_t end) const {
    const bool adaptive = search_.confidence.has_value();
    const size_t width =
        adaptive ? std::min(FirstWidth(model_.type(), usual_width_), lists_.size()) : usual_width_;
    using enum ProbeOrder::Precision;
    std::vector<ProbeOrder> orders =
        ProbeOrder::Rank(context_, centroids_, lists_, queries_.Slice(begin, end),
                         adaptive ? 2 * usual_width_ : usual_width_, adaptive ? kRough : kExact);
    std::vector<ActiveQuery> active;
    active.reserve(end - begin);
    for (uint32_t q = begin; q < end; ++q) {
      active.push_back({q, std::move(orders[q - begin]),
                        StoppingRule(model_.type(), model_.metric, {queries_.row(q), queries_.dim}),
                        width});
    }
    return active;
  }

  // The first queries whose next waves add up to about this many probes.
  static std::span<ActiveQuery> FirstFew(std::span<ActiveQuery> active, size_t most_probes) {
    size_t count = 0;
    for (size_t probes = 0; count < active.size() && probes < most_probes; ++count)
      probes += active[count].next_probes();
    return active.first(count);
  }

  void ScanWave(const ListQueries& rounded, std::span<ActiveQuery> active, bool first_wave) {
    std::vector<ListProbe> probes;
    size_t count = 0;
    for (const ActiveQuery& query : active) count += query.next_probes();
    probes.reserve(count);
    for (ActiveQuery& query : active) {
      for (uint32_t at = query.order.width(); at < std::get<size_t>(query.next); ++at) {
        const uint32_t list = query.order[at];
        if (lists_.payload().list_rows(list) > 0)
          probes.push_back({list, query.number, query.order.RankAt(at)});
      }
    }
    outcome_.work.lists_probed += probes.size();
    // Queries that share few lists go one after another, each from its nearest list, which sets a
    // tight bound soonest. Lists are loaded in the order of the file.
    const bool must_load =
        lists_.LacksLists() &&
        !std::ranges::all_of(probes, [&](ListProbe probe) { return lists_.is_loaded(probe.list); });
    if (must_load || (active.size() > 1 && probes.size() > lists_.size() / 2)) {
      // Each query's nearest lists still come first, unless that would load some lists twice.
      const size_t seeding = first_wave && !must_load ? SeedingLists() : 0;
      SortByList(probes, lists_.size(), seeding);
    }
    if (must_load) LoadProbed(context_, lists_, probes);
    if (first_wave && search_.rerank_margin > 0) {
      for (ActiveQuery& query : active) {
        const float spread =
            std::max(lists_.Spread(context_, query.order[0]), search_.least_spread);
        out_.Widen(query.number, query.rule.ScaleMargin(search_.k, search_.rerank_margin, spread));
      }
    }
    outcome_.work.rows_scanned += ScanLists(context_, lists_, rounded, probes, search_, out_);
  }

  // A ByteScanner gains more from sharing its lists than from a better first bound.
  size_t SeedingLists() const {
    if (lists_.codes() == ScanCodes::kBytes) return 1;
    return std::max<size_t>(1, kSeedingRows * lists_.size() / lists_.payload().rows());
  }

  // Decides each query's next step, and removes those that stop.
  void PlanWave(std::vector<ActiveQuery>& active) {
    context_.ParallelRanges(active.size(), kQueriesPerPlanningTask, [&](size_t begin, size_t end) {
      for (ActiveQuery& query : std::span(active).subspan(begin, end - begin)) {
        query.order.Advance(context_, std::get<size_t>(query.next));
        query.next = ChooseNextStep(query);
      }
    });
    const auto has_stopped = [](const ActiveQuery& query) {
      return std::holds_alternative<StopReason>(query.next);
    };
    for (const ActiveQuery& query : active) {
      if (!has_stopped(query)) continue;
      outcome_.Stop(query.number, query.order.width(), std::get<StopReason>(query.next), out_);
    }
    std::erase_if(active, has_stopped);
  }

  NextStep ChooseNextStep(ActiveQuery& query) const {
    const size_t width = query.order.width();
    if (query.order.rows() == lists_.payload().rows() || width == lists_.size()) {
      return StopReason::kExhausted;
    }
    const auto found = out_.Sorted(query.number);
    if (!search_.confidence) {
      if (std::isfinite(StandingOf(found, search_.k, 0).distance)) return StopReason::kGivenWidth;
      return WidenOrDecline(query.order, std::min(2 * width, lists_.size()), 1);
    }
    if (!query.has_irregular_lists && IsAmongIrregularLists(query, found)) {
      if (search_.declines_irregular) return StopReason::kDeclined;
      query.has_irregular_lists = true;
      if (const size_t more = query.order.Promote(search_.irregular_lists)) return width + more;
    }
    const Standing standing = Judge(query, found);
    const auto suffices = [&](size_t lists) {
      return query.rule.Confidence(query.order.FrontierAt(lists), standing) >= *search_.confidence;
    };
    if (suffices(width)) return StopReason::kConfident;
    for (size_t next = NextWidth(width); next < lists_.size(); next = NextWidth(next)) {
      if (suffices(next)) return WidenOrDecline(query.order, next, 1);
      if (NextWidth(next) > kMaxWaveGrowth * width) {
        return WidenOrDecline(query.order, next, kCostBeyondForecast);
      }
    }
    return WidenOrDecline(query.order, lists_.size(), 1);
  }

  bool IsAmongIrregularLists(ActiveQuery& query, std::span<const Shortlists::Entry> found) const {
    const auto is_irregular = [&](const Shortlists::Entry& hit) {
      return hit.found_at != 0 &&
             std::ranges::binary_search(search_.irregular_lists, query.order[hit.found_at - 1]);
    };
    const auto hits = found.first(std::min(found.size(), kMinHitsJudged));
    if (std::ranges::count_if(hits, is_irregular) < kIrregularHits) return false;
    // Hits that all share one list are a cluster of their own. Under inner product that is no safe
    // sign, since the other lists' short centroids rank low even if they have hits.
    return model_.metric == Metric::kInnerProduct ||
           std::ranges::adjacent_find(hits, std::not_equal_to(), &Shortlists::Entry::found_at) !=
               hits.end();
  }

  Standing Judge(ActiveQuery& query, std::span<const Shortlists::Entry> found) const {
    Standing standing = StandingOf(found, search_.k, kMinHitsJudged,
                                   [&](uint32_t rank) { return query.order.DistanceOfRank(rank); });
    const auto hits = static_cast<float>(std::max(search_.k, kMostFlatteredHits));
    const float spread = query.order.spread();
    const float excess = spread < kMostFlatteryOfSpread * search_.least_spread
                             ? std::max(spread / search_.least_spread, 1.0F)
                             : kMostFlatteryOfSpread;
    const float share = kFlatteryOfMargin * excess * std::sqrt(kMostFlatteredHits / hits);
    const RerankMargin flattery =
        query.rule.ScaleMargin(search_.k, share * search_.rerank_margin, spread);
    standing.distance = std::min(flattery.LimitBehind(standing.distance), search_.max_distance);
    return standing;
  }

  // Declines if the whole search, which is expected to cost `factor` times as much as one of
  // `width` lists, would cost more than an exact scan of the live rows.
  NextStep WidenOrDecline(ProbeOrder& order, size_t width, double factor) const {
    size_t rows = order.rows();
    for (size_t at = order.width(); at < width; ++at) rows += lists_.payload().list_rows(order[at]);
    const size_t live = lists_.ordinals() - (search_.excluded ? search_.excluded->count() : 0);
    if (factor * static_cast<double>(rows) > static_cast<double>(kListRowsPerExactRow * live))
      return StopReason::kDeclined;
    return width;
  }

  Context& context_;
  const CentroidIndex& centroids_;
  const ListCache& lists_;
  const IvfModel& model_;
  Matrix queries_;
  const IndexSearch& search_;
  Shortlists& out_;
  size_t usual_width_;
  SearchOutcome outcome_;
};

// Divides a batch into slices, each of which one thread takes through all of its waves, and returns
// their ends. Threads then share nothing, and never wait for each other. But each reads the lists
// for itself, so a batch in which that would add much reading is kept whole, and its threads divide
// each wave's lists instead.
std::vector<size_t> SliceBatch(Context& context, const ListCache& lists, size_t queries,
                               size_t width) {
  const size_t threads = context.threads();
  if (threads == 1 || queries == 1 || lists.MayFetchRemotely() || !context.memory().has_room())
    return {queries};
  const size_t probes_per_list = queries * width / lists.size();
  const bool shares_lists = probes_per_list >= kLeastSharing;
  if (shares_lists && probes_per_list < kLeastSharing * threads) return {queries};
  std::vector<size_t> ends;
  for (size_t end = 0; end < queries; ends.push_back(end)) {
    // Short slices shrink towards the end, so that the threads finish together.
    end += shares_lists ? CeilDiv(queries, threads)
                        : std::min(CeilDiv(queries - end, threads), kTileQueries);
    end = std::min(end, queries);
  }
  return ends;
}

}  // namespace

SearchOutcome SearchInWaves(Context& context, const CentroidIndex& centroids,
                            const ListCache& lists, Matrix queries, const IndexSearch& search,
                            Shortlists& out) {
  SearchOutcome all;
  if (queries.rows == 0) return all;
  const std::vector<size_t> ends = SliceBatch(context, lists, queries.rows, search.width);
  const size_t concurrent_slices = std::min(ends.size(), context.threads());
  std::vector<SearchOutcome> outcomes(ends.size());
  context.ParallelFor(ends.size(), [&](size_t i) {
    outcomes[i] = WaveSearch(context, centroids, lists, queries, search, out)
                      .Run(i == 0 ? 0 : ends[i - 1], ends[i], concurrent_slices);
  });
  for (const SearchOutcome& some : outcomes) {
    all.work += some.work;
    all.declined.insert(all.declined.end(), some.declined.begin(), some.declined.end());
  }
  return all;
}

}  // namespace lakevec
