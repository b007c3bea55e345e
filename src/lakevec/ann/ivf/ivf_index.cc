#include "lakevec/ann/ivf/ivf_index.h"

#include <algorithm>
#include <numeric>

#include "lakevec/ann/ivf/ivf_search.h"
#include "lakevec/ann/ivf/probe_order.h"
#include "lakevec/ann/ivf/sign_trial.h"
#include "lakevec/ann/train/rotation.h"
#include "lakevec/base/parallel_io.h"

namespace lakevec {
namespace {

constexpr size_t kIdListsAtOnce = 64;
// Preload ranks the centroids, and the search then ranks them again. Beyond this many queries, the
// repeated ranking would cost more than the round trip that it saves.
constexpr size_t kPreloadedQueries = 64;

// The metric by which centroids are ranked. Under inner product upstream ranks them by L2, but the
// lists nearest by L2 need not hold the largest products.
Metric ProbeMetric(Metric metric) { return metric == Metric::kInnerProduct ? metric : Metric::kL2; }

}  // namespace

IvfIndex::IvfIndex(std::shared_ptr<const ByteSource> source, uint32_t ordinals)
    : payload_(std::move(source)),
      model_(*payload_.model()),
      centroids_(ProbeMetric(model_.metric), model_.centroid_matrix()),
      ordinals_(ordinals) {}

const ListCache& IvfIndex::ListsWith(ScanCodes codes) const {
  // The stored calibration, which names the codes, may be damaged.
  if (model_.dim > kMaxSignDims) codes = ScanCodes::kBytes;
  const size_t at = codes == ScanCodes::kSigns ? 1 : 0;
  std::call_once(cache_made_[at], [&] { caches_[at].emplace(payload_, ordinals_, codes); });
  return *caches_[at];
}

IndexFacts IvfIndex::facts() const {
  return {payload_.name(), model_.type(), model_.metric, model_.dim, payload_.rows(), lists()};
}

double IvfIndex::Cost(size_t nprobe, double /*live_share*/) const {
  return static_cast<double>(payload_.rows()) * static_cast<double>(nprobe) /
         static_cast<double>(lists()) / kListRowsPerExactRow;
}

size_t IvfIndex::MemoryBytes() const {
  return payload_.MemoryBytes() + centroids_.MemoryBytes() + ListCache::MemoryBytes(lists());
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

std::vector<uint32_t> IvfIndex::ListOfEachRow(Context& context) const {
  std::vector<uint32_t> list_of(ordinals_);
  ForEachList(context, [&](uint32_t list, std::span<const uint32_t> ordinals) {
    for (const uint32_t ordinal : ordinals) list_of[ordinal] = list;
  });
  return list_of;
}

ScanCodes IvfIndex::ChooseCodes(Context& context, Matrix queries,
                                std::span<const std::vector<Candidate>> neighbors) const {
  if (!SignsMayPay(facts())) return ScanCodes::kBytes;
  std::vector<float> rotated;
  const bool pay =
      SignsPay(context, centroids_, ListsWith(ScanCodes::kSigns), ListOfEachRow(context),
               RotateQueries(context, queries, rotated), neighbors);
  return pay ? ScanCodes::kSigns : ScanCodes::kBytes;
}

void IvfIndex::Preload(Context& context, Matrix queries, const IndexSearch& search) const {
  const ListCache& cache = ListsWith(search.codes);
  if (!cache.MayFetchRemotely()) return;
  const size_t nprobe = search.width;
  std::vector<float> rotated;
  const Matrix some =
      RotateQueries(context, queries.Slice(0, std::min(queries.rows, kPreloadedQueries)), rotated);
  Bitmap probed(lists());
  for (ProbeOrder& order :
       ProbeOrder::Rank(context, centroids_, cache, some, nprobe, ProbeOrder::Precision::kExact)) {
    for (size_t at = 0; at < std::min(nprobe, lists()); ++at) probed.Set(order[at]);
  }
  std::vector<uint32_t> ascending;
  probed.ForEach([&](size_t list) { ascending.push_back(list); });
  cache.Load(context, ascending);
}

void IvfIndex::Warm(Context& context, ScanCodes codes) const {
  payload_.source().Warm();
  std::vector<uint32_t> all(lists());
  std::iota(all.begin(), all.end(), 0);
  for (std::span<const uint32_t> rest = all; !rest.empty() && context.memory().has_room();) {
    rest = rest.subspan(ListsWith(codes).Load(context, rest));
  }
}

Matrix IvfIndex::RotateQueries(Context& context, Matrix queries,
                               std::vector<float>& rotated) const {
  if (model_.rotation.empty()) return queries;
  rotated = Rotate(context, model_.rotation_matrix(), queries);
  return {rotated.data(), queries.rows, queries.dim};
}

SearchOutcome IvfIndex::Search(Context& context, Matrix queries, const IndexSearch& search,
                               Shortlists& out) const {
  std::vector<float> rotated;
  return SearchInWaves(context, centroids_, ListsWith(search.codes),
                       RotateQueries(context, queries, rotated), search, out);
}

// No list needs to be scanned: a row is found at the rank of its list among the query's centroids.
void IvfIndex::Trace(Context& context, Matrix queries, ScanCodes codes,
                     std::span<SearchTrace> traces) const {
  const std::vector<uint32_t> list_of = ListOfEachRow(context);
  Warm(context, codes);
  std::vector<float> rotated;
  std::vector<ProbeOrder> orders = ProbeOrder::Rank(context, centroids_, ListsWith(codes),
                                                    RotateQueries(context, queries, rotated),
                                                    lists(), ProbeOrder::Precision::kRough);
  context.ParallelFor(queries.rows, [&](size_t query) {
    ProbeOrder& order = orders[query];
    SearchTrace& trace = traces[query];
    std::vector<uint32_t> rank_of(lists());
    for (uint32_t at = 0; at < lists(); ++at) rank_of[order[at]] = at + 1;
    for (const uint32_t ordinal : trace.wanted) trace.found_at.push_back(rank_of[list_of[ordinal]]);
    const size_t widest = std::ranges::max(trace.found_at);
    for (size_t width = 1; order.width() < widest; width = NextWidth(width)) {
      order.Advance(context, std::min(width, lists()));
      trace.frontiers.push_back(order.FrontierAt(order.width()));
    }
    for (uint32_t rank = 1; rank <= order.width(); ++rank) {
      trace.centroid_distances.push_back(order.DistanceOfRank(rank));
    }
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
