#include "lakevec/ann/ivf/list_cache.h"

#include <algorithm>
#include <utility>

#include "lakevec/base/parallel_io.h"

namespace lakevec {
namespace {

// A list takes queries that were rounded around the common origin if its centroid is within this
// many spreads of that. Their rounding is then at most about twice as coarse.
constexpr float kMaxSpreadsFromOrigin = 3;

// A list keeps full codes if it has a row whose squared distance from the centroid is this many
// times ScanCodes::spread. That row's error would be beyond the rerank margin too often.
constexpr float kMaxSpreadsOfNarrowRow = 4;

constexpr size_t kQueriesPerRotatingTask = 256;

struct Residuals {
  float mean = 0;  // Both are squared distances from the center.
  float largest = 0;
};

Residuals MeasureResiduals(Matrix rows, const float* center) {
  double sum = 0;
  float largest = 0;
  for (size_t i = 0; i < rows.rows; ++i) {
    const float squared = SquaredL2(center, rows.row(i), rows.dim);
    sum += squared;
    largest = std::max(largest, squared);
  }
  // A damaged payload can make the sum NaN, which must not be mistaken for an unmeasured list.
  return {sum > 0 ? static_cast<float>(sum / static_cast<double>(rows.rows)) : 0, largest};
}

}  // namespace

ListCache::ListCache(const IvfPayload& payload, uint32_t ordinals, ScanCodes codes)
    : payload_(payload),
      ordinals_(ordinals),
      codes_(codes),
      origin_(Mean(payload.model()->centroid_matrix())),
      lists_(payload.model()->lists()),
      last_addresses_(size()),
      spreads_(size()) {
  if (codes.bits != kFullCodeBits) rotation_.emplace(origin_.size()).Apply(origin_);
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

RoundedQueries ListCache::Round(Context& context, Matrix queries,
                                std::unique_ptr<float[]>& scratch) const {
  if (rotation_) {
    scratch = std::make_unique_for_overwrite<float[]>(queries.rows * queries.dim);
    context.ParallelRanges(queries.rows, kQueriesPerRotatingTask, [&](size_t begin, size_t end) {
      float* const some = &scratch[begin * queries.dim];
      rotation_->Apply({some, std::copy(queries.row(begin), queries.row(end), some)});
    });
    queries.data = scratch.get();
  }
  return {context, payload_.model()->metric, queries, origin_};
}

// Also records the list's spread.
PackedRows ListCache::Pack(size_t list, DecodedRows decoded) const {
  const IvfModel& model = *payload_.model();
  const Matrix rows{decoded.values.data(), payload_.list_rows(list), model.dim};
  std::vector<float> center(model.centroid(list), model.centroid(list) + model.dim);
  const Residuals residuals = MeasureResiduals(rows, center.data());
  spreads_[list] = residuals.mean;
  if (rotation_) {
    rotation_->Apply(decoded.values);
    rotation_->Apply(center);
  }
  const bool takes_origin =
      model.metric == Metric::kInnerProduct ||
      SquaredL2(center.data(), origin_.data(), model.dim) <= kMaxSpreadsFromOrigin * residuals.mean;
  const bool has_outlier = residuals.largest > kMaxSpreadsOfNarrowRow * codes_.spread;
  return {model.metric,
          rows,
          center,
          {.bits = has_outlier ? kFullCodeBits : codes_.bits,
           .origin = std::span(origin_).first(takes_origin ? model.dim : 0),
           .biases = decoded.biases}};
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
