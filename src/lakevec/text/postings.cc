#include "lakevec/text/postings.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr uint32_t kMaxPackedBits = 31;

uint32_t BitsFor(std::span<const uint32_t> values) {
  uint32_t all = 0;
  for (const uint32_t value : values) all |= value;
  return std::bit_width(all);
}

void Pack(std::span<const uint32_t> values, uint32_t bits, std::string& out) {
  uint64_t pending = 0;
  uint32_t filled = 0;
  for (const uint32_t value : values) {
    pending |= uint64_t{value} << filled;
    for (filled += bits; filled >= 8; filled -= 8, pending >>= 8) out += static_cast<char>(pending);
  }
  if (filled > 0) out += static_cast<char>(pending);
}

// Unpacks gaps into rows, of which the first is at least `next`, and returns the last row plus one.
// Eight gaps fill whole bytes, so with a constant width the inner loop has only constant shifts.
template <size_t kBits>
uint64_t UnpackRows(const char* packed, size_t count, uint64_t next, uint32_t* rows) {
  const auto unpack = [&](size_t i) {
    next += Load<uint64_t>(packed + i * kBits / 8) >> (i * kBits % 8) & ((1U << kBits) - 1);
    rows[i] = next++;
  };
  for (; count >= 8; count -= 8, packed += kBits, rows += 8) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) unpack(i);
  }
  for (size_t i = 0; i < count; ++i) unpack(i);
  return next;
}

constexpr auto kUnpackRows = []<size_t... kBits>(std::index_sequence<kBits...>) {
  return std::array{&UnpackRows<kBits>...};
}(std::make_index_sequence<kMaxPackedBits + 1>());

[[noreturn]] void FailPostings(const ByteSource& file, const PostingsExtent& extent) {
  Fail(Errc::kCorrupt, "{}: the postings at byte {} are damaged", file.name(), extent.offset);
}

}  // namespace

PostingsExtent PostingsEncoder::Append(std::span<const Occurrence> occurrences, std::string& out) {
  skips_.clear();
  blocks_.clear();
  positions_.clear();
  PostingsExtent extent{.offset = out.size()};
  std::array<uint32_t, kBlockPostings> gaps;
  std::array<uint32_t, kBlockPostings> frequencies;
  uint32_t next_row = 0;
  for (size_t i = 0; i < occurrences.size();) {
    size_t count = 0;
    float least_cost = std::numeric_limits<float>::infinity();
    for (; count < kBlockPostings && i < occurrences.size(); ++count) {
      const uint32_t row = occurrences[i].row;
      uint32_t frequency = 0;
      for (uint32_t last = 0; i < occurrences.size() && occurrences[i].row == row; ++i, ++frequency)
        PutVarint(positions_,
                  occurrences[i].position - std::exchange(last, occurrences[i].position));
      gaps[count] = row - std::exchange(next_row, row + 1);
      frequencies[count] = frequency - 1;
      least_cost = std::min(least_cost, bm25_.Cost(frequency, lengths_[row]));
    }
    const uint8_t gap_bits = BitsFor(std::span(gaps).first(count));
    const uint8_t frequency_bits = BitsFor(std::span(frequencies).first(count));
    PutAllLittle(blocks_, gap_bits, frequency_bits);
    Pack(std::span(gaps).first(count), gap_bits, blocks_);
    Pack(std::span(frequencies).first(count), frequency_bits, blocks_);
    skips_.push_back({next_row - 1, static_cast<uint32_t>(blocks_.size()),
                      static_cast<uint32_t>(positions_.size()), least_cost});
    extent.rows += count;
  }
  if (skips_.size() > 1) out += AsBytes<SkipEntry>(skips_);
  out += blocks_;
  extent.bytes = out.size() - extent.offset;
  out += positions_;
  extent.position_bytes = positions_.size();
  return extent;
}

PostingCursor::PostingCursor(const ByteSource& file, const PostingsExtent& extent,
                             uint32_t all_rows)
    : file_(&file),
      extent_(extent),
      all_rows_(all_rows),
      blocks_(CeilDiv(extent.rows, kBlockPostings)) {
  if (blocks_ == 0 || !std::in_range<uint32_t>(extent.bytes) ||
      (blocks_ > 1 && blocks_ * sizeof(SkipEntry) > extent.bytes))
    FailPostings(file, extent);
  bytes_ = file.Read(extent.offset, extent.bytes + kPostingsPadding);
  only_block_ = {0, static_cast<uint32_t>(extent.bytes),
                 static_cast<uint32_t>(extent.position_bytes), 0};
  Decode(0);
  only_block_.last_row = last_row_of_block();
}

void PostingCursor::DecodeBlockWith(uint32_t target) {
  if (const uint32_t block = FindBlock(target); block < blocks_) return Decode(block);
  at_ = 0;
  size_ = 1;
  rows_[0] = kEnd;
}

void PostingCursor::Decode(uint32_t block) {
  const size_t table_bytes = blocks_ > 1 ? blocks_ * sizeof(SkipEntry) : 0;
  const size_t begin = table_bytes + (block > 0 ? Skip(block - 1).blocks_end : 0);
  const size_t end = table_bytes + Skip(block).blocks_end;
  if (begin + 2 > end || end > extent_.bytes) FailPostings(*file_, extent_);
  const char* bytes = &bytes_.bytes[begin];
  const uint32_t gap_bits = Load<uint8_t>(bytes);
  frequency_bits_ = Load<uint8_t>(bytes + 1);
  size_ = std::min(kBlockPostings, extent_.rows - block * kBlockPostings);
  const size_t gap_bytes = CeilDiv(size_ * gap_bits, 8);
  if (std::max(gap_bits, frequency_bits_) > kMaxPackedBits ||
      begin + 2 + gap_bytes + CeilDiv(size_ * frequency_bits_, 8) != end)
    FailPostings(*file_, extent_);

  const uint64_t first = block > 0 ? uint64_t{Skip(block - 1).last_row} + 1 : 0;
  const uint64_t next = kUnpackRows[gap_bits](bytes + 2, size_, first, rows_.data());
  if (next > all_rows_ || (blocks_ > 1 && next - 1 != Skip(block).last_row))
    FailPostings(*file_, extent_);
  frequencies_ = bytes + 2 + gap_bytes;
  block_ = block;
  at_ = 0;
  positions_.bytes = {};
  positions_at_ = 0;
}

void PostingCursor::ReadPositions(std::vector<uint32_t>& positions) {
  if (positions_at_ == 0) {
    const uint32_t begin = block_ > 0 ? Skip(block_ - 1).positions_end : 0;
    const uint32_t end = Skip(block_).positions_end;
    if (begin > end || end > extent_.position_bytes) FailPostings(*file_, extent_);
    positions_ = file_->Read(extent_.offset + extent_.bytes + begin, end - begin);
  }
  uint64_t skipped = 0;
  for (; positions_at_ < at_; ++positions_at_) skipped += FrequencyAt(positions_at_);
  // Each varint ends with its only byte below 128.
  std::string_view& rest = positions_.bytes;
  for (; skipped > 0 && !rest.empty(); rest.remove_prefix(1))
    skipped -= static_cast<uint8_t>(rest[0]) < 0x80 ? 1 : 0;

  ByteReader reader(rest);
  positions.clear();
  for (uint32_t left = frequency(), position = 0; left > 0; --left)
    positions.push_back(position += reader.Varint());
}

}  // namespace lakevec
