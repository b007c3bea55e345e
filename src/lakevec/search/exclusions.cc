#include "lakevec/search/exclusions.h"

#include <algorithm>
#include <bit>

#include "lakevec/base/text.h"
#include "lakevec/base/work_array.h"

namespace lakevec {
namespace {

constexpr size_t kSetsPerTask = 64;

// A slot holds zero if it is free, so the one hash that is zero is stored as an arbitrary other.
uint64_t SlotValueOf(uint64_t hash) { return hash != 0 ? hash : 0x9E3779B97F4A7C15; }

// Returns the slot that holds `value`, or else the free one where it belongs.
size_t FindSlot(const uint64_t* slots, size_t mask, uint64_t value) {
  size_t slot = value & mask;
  while (slots[slot] != 0 && slots[slot] != value) slot = (slot + 1) & mask;
  return slot;
}

// The hashes of the rows [begin, end) of `batches`, taken end to end. `starts` has each batch's
// first.
std::vector<uint64_t> HashKeys(std::span<const Columns> batches, std::span<const size_t> starts,
                               size_t begin, size_t end) {
  std::vector<uint64_t> hashes(end - begin);
  size_t batch = std::ranges::upper_bound(starts, begin) - starts.begin() - 1;
  for (; batch < batches.size() && starts[batch] < end; ++batch) {
    for (const Column& column : batches[batch]) {
      const ColumnView values(*column);
      for (size_t row = std::max(begin, starts[batch]); row < std::min(end, starts[batch + 1]);
           ++row)
        hashes[row - begin] =
            CombineHashes(hashes[row - begin], HashDatum(values[row - starts[batch]]));
    }
  }
  return hashes;
}

}  // namespace

struct Exclusions::Slots : WorkArray<uint64_t> {
  using WorkArray::WorkArray;
};

Exclusions::Exclusions(Context& context, std::span<const Columns> batches, const Counts& counts)
    : is_shared_(!counts) {
  std::vector<size_t> batch_starts = {0};
  for (const Columns& batch : batches)
    batch_starts.push_back(batch_starts.back() + RowCount(batch));
  const size_t keys = batch_starts.back();
  std::vector<size_t> set_starts = {0};
  size_t slot_count = 0;
  for (const int64_t count : counts.value_or(std::vector{static_cast<int64_t>(keys)})) {
    Require(count >= 0 && std::cmp_less_equal(count, keys - set_starts.back()),
            "the counts add up to more than the {} keys", keys);
    set_starts.push_back(set_starts.back() + count);
    // A set is at most four fifths full, so a probe always ends.
    sets_.push_back({slot_count, std::bit_ceil<size_t>(count + count / 4 + 1) - 1});
    slot_count += sets_.back().mask + 1;
  }
  Require(set_starts.back() == keys, "the counts add up to {}, but there are {} keys",
          set_starts.back(), keys);

  const auto slots =
      std::make_shared<Slots>(context.memory(), slot_count, "holding the excluded keys");
  context.ParallelRanges(sets_.size(), kSetsPerTask, [&](size_t begin, size_t end) {
    const std::vector<uint64_t> hashes =
        HashKeys(batches, batch_starts, set_starts[begin], set_starts[end]);
    for (size_t set = begin; set < end; ++set) {
      uint64_t* const own = slots->data() + sets_[set].first;
      std::fill_n(own, sets_[set].mask + 1, 0);
      for (size_t key = set_starts[set]; key < set_starts[set + 1]; ++key) {
        const uint64_t value = SlotValueOf(hashes[key - set_starts[begin]]);
        own[FindSlot(own, sets_[set].mask, value)] = value;
      }
    }
  });
  slots_ = slots;
}

Exclusions Exclusions::Read(Context& context, const Definition& definition, const BatchSource& keys,
                            const Counts& counts) {
  std::vector<Columns> batches;
  keys(definition, [&](const Columns& batch) {
    Columns& own = batches.emplace_back();
    for (const size_t column : definition.primary_key.indexes) {
      Require(batch[column] != nullptr, "the keys lack column '{}'",
              definition.stored[column].name);
      own.push_back(batch[column]);
    }
  });
  return {context, batches, counts};
}

void Exclusions::CheckQueries(size_t queries) const {
  Require(is_shared_ || sets_.size() == queries,
          "exclude has {} of keys, but needs one for each of the {} queries",
          Count(std::ssize(sets_), "list"), queries);
}

Exclusions Exclusions::Select(std::span<const uint32_t> queries) const {
  if (is_shared_) return *this;
  Exclusions some;
  some.slots_ = slots_;
  some.is_shared_ = false;
  for (const uint32_t query : queries) some.sets_.push_back(sets_[query]);
  return some;
}

bool Exclusions::Has(size_t query, uint64_t hash) const {
  const Set set = sets_[is_shared_ ? 0 : query];
  const uint64_t* const own = slots_->data() + set.first;
  return own[FindSlot(own, set.mask, SlotValueOf(hash))] != 0;
}

}  // namespace lakevec
