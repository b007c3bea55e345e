// An inverted index over the text of some rows, which it knows by their ordinals. Its file has:
//
//   postings      of each term, in the order of the terms (postings.h)
//   lengths       a varint for each row: its number of words
//   dictionary    see term_dictionary.h
//   footer        a TextIndexFooter
//
// The lengths and the dictionary are loaded when it is opened. Postings are read as queries need
// them. Immutable and thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lakevec/base/bitmap.h"
#include "lakevec/base/context.h"
#include "lakevec/text/term_dictionary.h"

namespace lakevec {

struct TextIndexFooter {
  // The last character is the version. It must change whenever a text would get other terms.
  static constexpr std::array<char, 8> kMagic = {'L', 'V', 'T', 'E', 'X', 'T', '0', '1'};

  uint64_t lengths_offset;
  uint32_t rows;
  float mean_length;  // That under which the postings' least costs were computed.
  std::array<char, 8> magic = kMagic;
};

// How much text there is. Only the rows that have a word count.
struct TextSize {
  uint64_t rows = 0;
  uint64_t words = 0;

  static TextSize Of(std::span<const uint32_t> lengths);
  float mean_length() const {
    return rows == 0 ? 1
                     : static_cast<float>(static_cast<double>(words) / static_cast<double>(rows));
  }
};

// Any method throws kCorrupt if it meets damage.
class TextIndex {
 public:
  explicit TextIndex(std::shared_ptr<const ByteSource> file);

  const ByteSource& file() const { return *file_; }
  uint32_t rows() const { return lengths_.size(); }
  std::span<const uint32_t> lengths() const { return lengths_; }
  float stored_mean_length() const { return stored_mean_length_; }
  size_t MemoryBytes() const {
    return head_.bytes.size() + lengths_.size() * sizeof(uint32_t) + terms_.MemoryBytes();
  }

  std::optional<PostingsExtent> Find(std::string_view term) const { return terms_.Find(term); }
  PostingCursor Read(const PostingsExtent& extent) const { return {*file_, extent, rows()}; }

  // These two leave out the rows in `hidden`, which may be null.
  TextSize Measure(const Bitmap* hidden) const;
  uint32_t CountRowsWith(std::string_view term, const Bitmap* hidden) const;

  // Reads everything. If this does not throw, no search does.
  void CheckStructure(Context& context) const;

 private:
  std::shared_ptr<const ByteSource> file_;
  Blob head_;  // The bytes of the lengths and the dictionary.
  std::vector<uint32_t> lengths_;
  TextSize size_;
  float stored_mean_length_;
  TermDictionary terms_;
};

}  // namespace lakevec
