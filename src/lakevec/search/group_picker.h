// Chooses one query's hits under `group_by`: the first k groups that it is offered, and the first
// few hits of each. Hits must be offered best first.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace lakevec {

template <typename Hit>
class GroupPicker {
 public:
  GroupPicker(size_t k, size_t group_size) : k_(k), group_size_(group_size) {}

  // Whether Offer would keep a hit of this group.
  bool Wants(uint64_t group) const {
    const auto known = places_.find(group);
    return known == places_.end() ? groups_.size() < k_
                                  : groups_[known->second].size() < group_size_;
  }
  bool is_full() const { return full_groups_ == k_; }

  // Gives the group its place before any of its hits is known.
  void Admit(uint64_t group) {
    if (places_.try_emplace(group, groups_.size()).second) groups_.emplace_back();
  }
  void Offer(uint64_t group, const Hit& hit) {
    if (!Wants(group)) return;
    Admit(group);
    std::vector<Hit>& own = groups_[places_[group]];
    own.push_back(hit);
    full_groups_ += own.size() == group_size_ ? 1 : 0;
  }

  // Group by group.
  std::vector<Hit> hits() const {
    std::vector<Hit> all;
    for (const std::vector<Hit>& own : groups_) all.insert(all.end(), own.begin(), own.end());
    return all;
  }

 private:
  size_t k_;
  size_t group_size_;
  std::unordered_map<uint64_t, size_t> places_;  // In `groups_`.
  std::vector<std::vector<Hit>> groups_;
  size_t full_groups_ = 0;
};

}  // namespace lakevec
