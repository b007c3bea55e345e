// Groups the numbers 0 to count - 1 by a small integer key, with a counting sort: for example, rows
// by their inverted list. Immutable once built.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace lakevec {

class Grouping {
 public:
  // key_of(i) is below `groups`, or equal to it for a number that belongs to no group.
  template <typename KeyOf>
  Grouping(size_t count, size_t groups, KeyOf key_of) : starts_(groups + 3), members_(count) {
    for (size_t i = 0; i < count; ++i) ++starts_[key_of(i) + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (size_t i = 0; i < count; ++i) members_[starts_[key_of(i) + 1]++] = i;
  }

  size_t size() const { return starts_.size() - 3; }

  // The members of one group, ascending.
  std::span<const uint32_t> operator[](size_t group) const {
    return std::span(members_).subspan(starts_[group], starts_[group + 1] - starts_[group]);
  }

  // members() is all groups end to end, and start() is the position of one group in it.
  std::span<const uint32_t> members() const { return std::span(members_).first(starts_[size()]); }
  size_t start(size_t group) const { return starts_[group]; }

 private:
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> members_;
};

}  // namespace lakevec
