// Builds a TextIndex in memory, on all threads. Adding rows turns their text into a stream of term
// numbers. Writing sorts the terms, inverts the stream with a counting sort, and encodes the
// postings. The bytes depend on nothing but the rows.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/base/context.h"
#include "lakevec/text/postings.h"
#include "lakevec/text/tokenizer.h"
#include "lakevec/text/vocabulary.h"

namespace lakevec {

// The 32-bit numbers of the builder and of its file hold for a build of this size.
inline constexpr size_t kMaxTextBuildBytes = size_t{4} << 30;

// For one thread at a time.
class TextIndexBuilder {
 public:
  TextIndexBuilder(Context& context, std::string language)
      : context_(context), language_(std::move(language)), lanes_(context.threads()) {}

  // A null is an empty text.
  void Add(std::span<const std::string_view> texts);

  size_t rows() const { return lengths_.size(); }
  // The most memory that the build will have taken by the end of Write.
  size_t peak_bytes() const { return peak_bytes_; }

  // Does not finish the sink.
  void Write(ByteSink& sink);

 private:
  // What one thread keeps between calls.
  struct Lane {
    Tokenizer tokenizer;
    std::optional<Vocabulary> vocabulary;
    std::vector<uint32_t> ranks;  // For each of the vocabulary's terms, its place among all terms.
  };
  // The terms of consecutive rows. Each is its number in the lane's vocabulary, times two, plus one
  // if it is the last at its position.
  struct Run {
    uint32_t lane;
    uint32_t first_row;
    std::vector<uint32_t> terms;
  };
  struct Inverted;

  void Analyze(std::span<const std::string_view> texts, Run& run);
  std::vector<std::string_view> RankTerms();
  Inverted Invert(size_t terms);

  Context& context_;
  std::string language_;
  std::vector<Lane> lanes_;
  std::vector<Run> runs_;  // By row.
  std::vector<uint32_t> lengths_;
  size_t occurrences_ = 0;
  size_t peak_bytes_ = 0;
  std::deque<Reservation> memory_;
};

}  // namespace lakevec
