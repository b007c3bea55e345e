#include "lakevec/text/vocabulary.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

constexpr size_t kHeadBytes = sizeof(uint64_t);

// Two overlapping loads take the place of a copy of unknown length, which would be a call.
uint64_t HeadOf(std::string_view token) {
  const size_t size = token.size();
  if (size >= kHeadBytes) return Load<uint64_t>(token.data());
  if (size >= 4)
    return Load<uint32_t>(token.data()) | uint64_t{Load<uint32_t>(&token[size - 4])}
                                              << 8 * (size - 4);
  const auto byte = [&](size_t i) { return uint64_t{Load<uint8_t>(&token[i])} << 8 * i; };
  return byte(0) | byte(size / 2) | byte(size - 1);
}

}  // namespace

std::string_view Vocabulary::TailOf(const Slot& slot) const {
  return {&tails_[slot.tail], slot.size - std::min<size_t>(slot.size, kHeadBytes)};
}

Vocabulary::Slot& Vocabulary::FindSlot(uint64_t head, std::string_view tail, size_t size) {
  constexpr uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
  const uint64_t hash =
      (tail.empty() ? head : head ^ std::hash<std::string_view>()(tail)) * kGoldenRatio;
  const size_t mask = slots_.size() - 1;
  for (size_t i = hash >> std::countl_zero(mask);; i = (i + 1) & mask) {
    Slot& slot = slots_[i];
    if (slot.size == 0 ||
        (slot.head == head && slot.size == size && (tail.empty() || TailOf(slot) == tail)))
      return slot;
  }
}

void Vocabulary::Grow() {
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (slot.size > 0) FindSlot(slot.head, TailOf(slot), slot.size) = slot;
  }
}

Vocabulary::Numbers Vocabulary::operator[](std::string_view token) {
  if (2 * tokens_ >= slots_.size()) Grow();
  const uint64_t head = HeadOf(token);
  const std::string_view tail = token.substr(std::min(token.size(), kHeadBytes));
  Slot& slot = FindSlot(head, tail, token.size());
  if (slot.size == 0) {
    const Terms terms = stemmer_.TermsOf(token);
    slot = {head, static_cast<uint32_t>(tails_.size()), static_cast<uint32_t>(size()),
            static_cast<uint8_t>(token.size()), !terms.second.empty()};
    ++tokens_;
    tails_ += tail;
    term_starts_.push_back((terms_ += terms.first).size());
    if (slot.has_second) term_starts_.push_back((terms_ += terms.second).size());
  }
  return {slot.first, slot.has_second};
}

size_t Vocabulary::MemoryBytes() const {
  return slots_.size() * sizeof(Slot) + tails_.capacity() + terms_.capacity() +
         term_starts_.capacity() * sizeof(uint32_t);
}

}  // namespace lakevec
