// A term's *postings*: the rows that have it, ascending, with its frequency and positions in each.
// They are stored in blocks of kBlockPostings, and all numbers are little-endian:
//
//   skip table   a SkipEntry for each block, unless there is only one
//   blocks       a byte for each of two widths; the gaps between rows, less one, packed in the
//   first
//                width; and the frequencies, less one, packed in the second
//   positions    for each posting, the gaps between its positions, as varints
//
// The positions are read only for phrases.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/base/bytes.h"
#include "lakevec/text/bm25.h"

namespace lakevec {

inline constexpr size_t kBlockPostings = 128;
// A cursor may read this far past its blocks.
inline constexpr size_t kPostingsPadding = sizeof(uint64_t);

struct Occurrence {
  uint32_t row;
  uint32_t position;
};

// Where one term's postings lie in a file. The positions follow the blocks.
struct PostingsExtent {
  uint32_t rows = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;  // Of the skip table and the blocks.
  uint64_t position_bytes = 0;

  bool operator==(const PostingsExtent&) const = default;
};

struct SkipEntry {
  uint32_t last_row;
  uint32_t blocks_end;     // Counted from the end of the skip table.
  uint32_t positions_end;  // Counted from the first position.
  float least_cost;        // See bm25.h. It bounds the block's scores.
};

// For one thread at a time.
class PostingsEncoder {
 public:
  // `lengths` are those of all rows, and must outlive the encoder.
  PostingsEncoder(std::span<const uint32_t> lengths, Bm25 bm25) : lengths_(lengths), bm25_(bm25) {}

  // `occurrences` must be ascending, and not empty. The extent's offset is within `out`.
  PostingsExtent Append(std::span<const Occurrence> occurrences, std::string& out);

 private:
  std::span<const uint32_t> lengths_;
  Bm25 bm25_;
  std::vector<SkipEntry> skips_;
  std::string blocks_;
  std::string positions_;
};

// Moves forward through one term's postings, and decodes only the blocks in which it stops. It
// throws kCorrupt for bytes that are not postings. For one thread at a time.
class PostingCursor {
 public:
  static constexpr uint32_t kEnd = std::numeric_limits<uint32_t>::max();

  // Stands at the first posting. Every row must be below `all_rows`. `file` must outlive the
  // cursor.
  PostingCursor(const ByteSource& file, const PostingsExtent& extent, uint32_t all_rows);

  uint32_t size() const { return extent_.rows; }
  uint32_t row() const { return rows_[at_]; }
  uint32_t frequency() const { return FrequencyAt(at_); }
  // Replaces `positions` with those in the present row, ascending.
  void ReadPositions(std::vector<uint32_t>& positions);

  // Moves to the first posting whose row is at least `target`, unless it is already past it.
  void SkipTo(uint32_t target) {
    if (target > rows_[size_ - 1]) DecodeBlockWith(target);
    // A binary search without branches, since no predictor could learn where it ends.
    for (uint32_t count = rows_[at_] < target ? size_ - at_ : 0; count > 1; count -= count / 2)
      at_ += rows_[at_ + count / 2 - 1] < target ? count / 2 : 0;
  }
  bool HasDecoded(uint32_t target) const { return target <= rows_[size_ - 1]; }

  // Calls visit(row, frequency) for the postings of the present block from here on whose rows are
  // below `end`. The cursor does not move.
  template <typename Visit>
  void VisitBlock(uint32_t end, Visit visit) const {
    for (uint32_t i = at_; i < size_ && rows_[i] < end; ++i) visit(rows_[i], FrequencyAt(i));
  }
  uint32_t last_row_of_block() const { return rows_[size_ - 1]; }

  // These three read only the skip table. The first returns the block that would have `target`, or
  // blocks() if all rows are less. Its targets must never decrease, nor be less than SkipTo's.
  uint32_t FindBlock(uint32_t target) {
    while (found_ < blocks_ && Skip(found_).last_row < target) ++found_;
    return found_;
  }
  uint32_t blocks() const { return blocks_; }
  SkipEntry Skip(uint32_t block) const {
    return blocks_ == 1 ? only_block_ : Load<SkipEntry>(&bytes_.bytes[block * sizeof(SkipEntry)]);
  }

 private:
  uint32_t FrequencyAt(uint32_t i) const {
    const size_t bit = i * frequency_bits_;
    const uint64_t mask = (uint64_t{1} << frequency_bits_) - 1;
    return (Load<uint64_t>(frequencies_ + bit / 8) >> bit % 8 & mask) + 1;
  }
  void DecodeBlockWith(uint32_t target);
  void Decode(uint32_t block);

  const ByteSource* file_;
  PostingsExtent extent_;
  uint32_t all_rows_;
  uint32_t blocks_;
  Blob bytes_;
  SkipEntry only_block_ = {};  // Stands for the skip table if there is one block.
  uint32_t found_ = 0;         // What FindBlock last returned.

  // The decoded block. Past the last block, it has the one row kEnd.
  uint32_t block_ = 0;
  uint32_t size_ = 0;
  uint32_t at_ = 0;
  uint32_t frequency_bits_ = 0;
  const char* frequencies_ = nullptr;
  std::array<uint32_t, kBlockPostings> rows_;

  // The block's positions, from those of its posting `positions_at_` on. Empty until they are read.
  Blob positions_;
  uint32_t positions_at_ = 0;
};

}  // namespace lakevec
