#include "lakevec/ann/ivf/list_cache.h"

#include <algorithm>
#include <utility>

#include "lakevec/base/parallel_io.h"

namespace lakevec {
namespace {

// A list takes queries that were rounded around the common origin if its centroid is within this
// many spreads of that. Their rounding to bytes is then at most about twice as coarse. The tables
// for signs then make the floors' deviation at most a sixth larger.
constexpr float kMaxSpreadsForBytes = 3;
constexpr float kMaxSpreadsForSigns = 100;

constexpr size_t kQueriesPerRotatingTask = 256;

float MeanSquaredDistance(Matrix rows, const float* center) {
  double sum = 0;
  for (size_t i = 0; i < rows.rows; ++i) sum += SquaredL2(center, rows.row(i), rows.dim);
  // A damaged payload can make the sum NaN, which must not be mistaken for an unmeasured list.
  return sum > 0 ? static_cast<float>(sum / static_cast<double>(rows.rows)) : 0;
}

// Under inner product a query's length is arbitrary, so it is not centered.
std::vector<float> ChooseOrigin(const IvfModel& model) {
  return model.metric == Metric::kInnerProduct ? std::vector<float>(model.dim)
                                               : Mean(model.centroid_matrix());
}

}  // namespace

ListCache::ListCache(const IvfPayload& payload, uint32_t ordinals, ScanCodes codes)
    : payload_(payload),
      ordinals_(ordinals),
      codes_(codes),
      origin_(ChooseOrigin(*payload.model())),
      lists_(payload.model()->lists()),
      last_addresses_(size()),
      spreads_(size()) {
  if (codes == ScanCodes::kSigns) rotation_.emplace(origin_.size()).Apply(origin_);
  size_t filled = 0;
  for (size_t list = 0; list < size(); ++list) {
    if (payload.list_rows(list) == 0) continue;
    spreads_[list].store(-1, std::memory_order_relaxed);
    ++filled;
  }
  filled_lists_ = std::make_shared<size_t>(filled);
}

bool ListCache::LacksLists() const {
  return std::cmp_less_equal(filled_lists_.use_count(), *filled_lists_);
}

// Peek writes to the entry, and to the reference count that make_shared puts just before the list.
// Another core often has those lines, so they are asked for with the intent to write.
void ListCache::PrefetchEntry(size_t list) const {
  const auto* const entry = reinterpret_cast<const char*>(&lists_[list]);
  constexpr size_t kLast = sizeof(Cached<PackedList>) - 1;
  for (const size_t at : {size_t{0}, kLast / 2, kLast}) {
    __builtin_prefetch(entry + at, /*rw=*/1);
  }
  if (const PackedList* last = last_addresses_[list].load(std::memory_order_relaxed)) {
    __builtin_prefetch(reinterpret_cast<const char*>(last) - 1, /*rw=*/1);
    Prefetch(last, sizeof(PackedList));
  }
}

ListQueries ListCache::Round(Context& context, Matrix batch, size_t begin, size_t end) const {
  const Matrix queries = batch.Slice(begin, end);
  if (!rotation_) return {begin, nullptr, RoundedQueries(context, queries, origin_)};
  auto values = std::make_unique_for_overwrite<float[]>(queries.rows * queries.dim);
  context.ParallelRanges(queries.rows, kQueriesPerRotatingTask, [&](size_t from, size_t to) {
    float* const some = &values[from * queries.dim];
    rotation_->Apply({some, std::copy(queries.row(from), queries.row(to), some)});
  });
  const Matrix rotated{values.get(), queries.rows, queries.dim};
  return {begin, std::move(values), SignQueries(context, rotated, origin_)};
}

// Also records the list's spread.
std::variant<PackedRows, SignedRows> ListCache::Pack(size_t list, DecodedRows decoded) const {
  const IvfModel& model = *payload_.model();
  const Matrix rows{decoded.values.data(), payload_.list_rows(list), model.dim};
  std::vector<float> center(model.centroid(list), model.centroid(list) + model.dim);
  const float spread = spreads_[list] = MeanSquaredDistance(rows, center.data());
  const auto origin_within = [&](float spreads) {
    const bool is_near = SquaredL2(center.data(), origin_.data(), model.dim) <= spreads * spread;
    return std::span(origin_).first(is_near ? model.dim : 0);
  };
  if (!rotation_) {
    const bool is_product = model.metric == Metric::kInnerProduct;
    return PackedRows(model.metric, rows, center,
                      {is_product ? origin_ : origin_within(kMaxSpreadsForBytes), decoded.biases});
  }
  rotation_->Apply(decoded.values);
  rotation_->Apply(center);
  return SignedRows(model.metric, rows, center, origin_within(kMaxSpreadsForSigns), decoded.biases);
}

std::shared_ptr<const PackedList> ListCache::Get(Context& context, size_t list,
                                                 const Blob* bytes) const {
  return lists_[list].Get(context.memory(), [&] {
    auto [ids, decoded] =
        bytes != nullptr ? payload_.DecodeList(list, bytes->bytes) : payload_.ReadList(list);
    auto loaded = std::make_shared<PackedList>(
        PackedList{Pack(list, std::move(decoded)), ToOrdinals(payload_.name(), ids, ordinals_),
                   filled_lists_});
    last_addresses_[list] = loaded.get();
    return loaded;
  });
}

size_t ListCache::Load(Context& context, std::span<const uint32_t> lists) const {
  ReadBatch missing;
  size_t seen = 0;
  for (size_t bytes = 0; seen < lists.size() && bytes <= context.memory().lookahead(); ++seen) {
    const size_t rows = payload_.list_rows(lists[seen]);
    if (rows == 0 || is_loaded(lists[seen])) continue;
    const ByteRange range = payload_.ListRange(lists[seen]);
    missing.Add(lists[seen], range);
    // A list is held both as read and as decoded.
    bytes += range.size + rows * payload_.model()->dim;
  }
  missing.Run(context, payload_.source(),
              [&](size_t list, const Blob& stored) { Get(context, list, &stored); });
  return seen;
}

float ListCache::Spread(Context& context, size_t list) const {
  if (spreads_[list] < 0) Get(context, list);
  return spreads_[list];
}

}  // namespace lakevec
