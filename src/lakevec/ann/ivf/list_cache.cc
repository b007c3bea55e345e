#include "lakevec/ann/ivf/list_cache.h"

#include <utility>

#include "lakevec/ann/core/index.h"
#include "lakevec/base/parallel_io.h"

namespace lakevec {
namespace {

// A list takes queries that were rounded around the common origin if its centroid is within this
// many spreads of that. Their rounding is then at most about twice as coarse.
constexpr float kMaxSpreadsFromOrigin = 3;

float MeanSquaredDistance(Matrix rows, const float* center) {
  double sum = 0;
  for (size_t i = 0; i < rows.rows; ++i) sum += SquaredL2(center, rows.row(i), rows.dim);
  // A damaged payload can make the sum NaN, which must not be mistaken for an unmeasured list.
  return sum > 0 ? static_cast<float>(sum / static_cast<double>(rows.rows)) : 0;
}

}  // namespace

ListCache::ListCache(const IvfPayload& payload, uint32_t ordinals, CodeBits bits)
    : payload_(payload),
      ordinals_(ordinals),
      bits_(bits),
      origin_(Mean(payload.model()->centroid_matrix())),
      lists_(payload.model()->lists()),
      last_addresses_(size()),
      spreads_(size()) {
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

std::shared_ptr<const PackedList> ListCache::Get(Context& context, size_t list,
                                                 const Blob* bytes) const {
  return lists_[list].Get(context.memory(), [&] {
    const IvfModel& model = *payload_.model();
    const auto [ids, decoded] =
        bytes != nullptr ? payload_.DecodeList(list, bytes->bytes) : payload_.ReadList(list);
    const Matrix rows{decoded.values.data(), ids.size(), model.dim};
    spreads_[list] = MeanSquaredDistance(rows, model.centroid(list));
    const bool takes_origin = model.metric == Metric::kInnerProduct ||
                              SquaredL2(model.centroid(list), origin_.data(), model.dim) <=
                                  kMaxSpreadsFromOrigin * spreads_[list];
    PackedRows packed(model.metric, rows, {model.centroid(list), model.dim},
                      {.bits = bits_,
                       .origin = takes_origin ? origin() : std::span<const float>(),
                       .biases = decoded.biases});
    auto loaded = std::make_shared<PackedList>(
        PackedList{std::move(packed), ToOrdinals(payload_.name(), ids, ordinals_), filled_lists_});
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
