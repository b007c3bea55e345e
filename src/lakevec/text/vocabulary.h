// Numbers the terms of the tokens that one thread meets. Stemming costs many times as much as a
// look-up, so each distinct token is stemmed once. Tokens with the same stem get different numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/text/stemmer.h"

namespace lakevec {

// For one thread at a time.
class Vocabulary {
 public:
  // The numbers of a token's one or two terms.
  struct Numbers {
    uint32_t first;
    bool has_second;  // Its number is the next.
  };

  explicit Vocabulary(const std::string& language) : stemmer_(language), slots_(kFirstSlots) {}

  // `token` must not be empty, nor longer than kMaxTokenBytes.
  Numbers operator[](std::string_view token);

  size_t size() const { return term_starts_.size() - 1; }
  std::string_view term(uint32_t number) const {
    return {&terms_[term_starts_[number]], term_starts_[number + 1] - term_starts_[number]};
  }
  size_t MemoryBytes() const;

 private:
  static constexpr size_t kFirstSlots = 1024;

  // A slot of an open-addressed table. Most tokens fit in `head`, and need no other memory read.
  struct Slot {
    uint64_t head;  // The token's first eight bytes, padded with zeros.
    uint32_t tail;  // Where its other bytes are in `tails_`.
    uint32_t first;
    uint8_t size = 0;  // Of the token. Zero if the slot is empty.
    bool has_second;
  };

  std::string_view TailOf(const Slot& slot) const;
  Slot& FindSlot(uint64_t head, std::string_view tail, size_t size);
  void Grow();

  Stemmer stemmer_;
  std::vector<Slot> slots_;  // Its size is a power of two.
  size_t tokens_ = 0;
  std::string tails_;
  std::string terms_;
  std::vector<uint32_t> term_starts_ = {0};
};

}  // namespace lakevec
