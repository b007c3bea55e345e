#include "lakevec/text/text_index_builder.h"

#include <algorithm>
#include <memory>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/text/text_index.h"

namespace lakevec {
namespace {

// Less text than this is not worth a thread.
constexpr size_t kLeastRunBytes = 64 << 10;
// A task of Invert has a counter for every term, so there are few.
constexpr size_t kMostInvertingTasks = 4;
constexpr size_t kOccurrencesPerEncodingTask = 1 << 18;

// An occurrence is held as a number and then as an Occurrence, and at last takes a few bytes of the
// file. A term is sorted, counted, and given an extent.
constexpr size_t kBytesPerOccurrence = sizeof(uint32_t) + sizeof(Occurrence) + 2;
constexpr size_t kBytesPerTerm = 96;

// The start of `text` that is tokenized at once, since that takes many times its memory. It ends
// after a space if it can, and otherwise between two characters.
std::string_view NextPiece(std::string_view text) {
  constexpr size_t kLongestPiece = 64 << 10;
  if (text.size() <= kLongestPiece) return text;
  if (const size_t space = text.substr(0, kLongestPiece).find_last_of(" \n"); space != text.npos)
    return text.substr(0, space + 1);
  size_t end = kLongestPiece;
  while (end > kLongestPiece - 4 && !StartsCharacter(text[end])) --end;
  return text.substr(0, end);
}

}  // namespace

// Every occurrence, by the rank of its term and then by row and position.
struct TextIndexBuilder::Inverted {
  std::unique_ptr<Occurrence[]> occurrences;  // NOLINT(*-c-arrays)
  std::vector<uint32_t> starts;               // Where each term's begin, and then the total.

  std::span<const Occurrence> operator[](size_t term) const {
    return {&occurrences[starts[term]], starts[term + 1] - starts[term]};
  }
};

void TextIndexBuilder::Analyze(std::span<const std::string_view> texts, Run& run) {
  Lane& lane = lanes_[run.lane];
  Vocabulary& vocabulary = lane.vocabulary ? *lane.vocabulary : lane.vocabulary.emplace(language_);
  for (size_t i = 0; i < texts.size(); ++i) {
    for (std::string_view rest = texts[i]; !rest.empty();) {
      const std::string_view piece = NextPiece(rest);
      rest.remove_prefix(piece.size());
      const std::span<const Token> tokens = lane.tokenizer.Tokenize(piece);
      for (const Token& token : tokens) {
        const auto [first, has_second] = vocabulary[token.text];
        if (has_second) run.terms.push_back(2 * (first + 1));
        const bool ends_position = token.kind == Token::kWord || token.kind == Token::kCharacter;
        run.terms.push_back(2 * first + (ends_position ? 1 : 0));
      }
      lengths_[run.first_row + i] += tokens.empty() ? 0 : tokens.back().position + 1;
      if (!rest.empty()) context_.Check();
    }
  }
  run.terms.shrink_to_fit();
}

void TextIndexBuilder::Add(std::span<const std::string_view> texts) {
  size_t bytes = 0;
  for (const std::string_view text : texts) bytes += text.size();
  const size_t run_bytes = std::max(kLeastRunBytes, CeilDiv(bytes + 1, lanes_.size()));
  const size_t first_run = runs_.size();
  std::vector<std::span<const std::string_view>> pieces;
  for (size_t begin = 0, end = 0; begin < texts.size(); begin = end) {
    for (size_t own = 0; end < texts.size() && own < run_bytes; ++end) own += texts[end].size();
    runs_.push_back({static_cast<uint32_t>(pieces.size()), static_cast<uint32_t>(rows() + begin)});
    pieces.push_back(texts.subspan(begin, end - begin));
  }
  lengths_.resize(rows() + texts.size());
  context_.ParallelFor(pieces.size(), [&](size_t i) { Analyze(pieces[i], runs_[first_run + i]); });

  for (const Run& run : std::span(runs_).subspan(first_run)) occurrences_ += run.terms.size();
  Require(std::in_range<int32_t>(occurrences_), "a row has too many words to index");
  size_t peak = occurrences_ * kBytesPerOccurrence + lengths_.capacity() * sizeof(uint32_t);
  for (const Lane& lane : lanes_) {
    if (lane.vocabulary)
      peak += lane.vocabulary->MemoryBytes() + lane.vocabulary->size() * kBytesPerTerm;
  }
  memory_.emplace_back(context_.memory(), peak - peak_bytes_, "indexing text");
  peak_bytes_ = peak;
}

// Returns the distinct terms of all lanes, ascending.
std::vector<std::string_view> TextIndexBuilder::RankTerms() {
  struct Entry {
    uint64_t prefix;
    std::string_view term;
    uint32_t* rank;

    bool operator<(const Entry& other) const {
      return prefix != other.prefix ? prefix < other.prefix : term < other.term;
    }
  };
  std::vector<size_t> starts = {0};
  for (Lane& lane : lanes_) {
    lane.ranks.resize(lane.vocabulary ? lane.vocabulary->size() : 0);
    starts.push_back(starts.back() + lane.ranks.size());
  }
  std::vector<Entry> entries(starts.back());
  const auto start = [&](size_t lane) {
    return entries.data() + starts[std::min(lane, lanes_.size())];
  };
  context_.ParallelFor(lanes_.size(), [&](size_t number) {
    Lane& lane = lanes_[number];
    for (uint32_t i = 0; i < lane.ranks.size(); ++i) {
      const std::string_view term = lane.vocabulary->term(i);
      start(number)[i] = {SortPrefix(term), term, &lane.ranks[i]};
    }
    std::sort(start(number), start(number + 1));
  });
  for (size_t width = 1; width < lanes_.size(); width *= 2) {
    for (size_t lane = 0; lane < lanes_.size(); lane += 2 * width)
      std::inplace_merge(start(lane), start(lane + width), start(lane + 2 * width));
  }

  std::vector<std::string_view> terms;
  for (const Entry& entry : entries) {
    if (terms.empty() || terms.back() != entry.term) terms.push_back(entry.term);
    *entry.rank = terms.size() - 1;
  }
  return terms;
}

TextIndexBuilder::Inverted TextIndexBuilder::Invert(size_t terms) {
  const size_t tasks = std::min({kMostInvertingTasks, lanes_.size(), runs_.size()});
  const auto runs_of = [&](size_t task) {
    return std::span(runs_.data() + runs_.size() * task / tasks,
                     runs_.data() + runs_.size() * (task + 1) / tasks);
  };
  // At first each task's count of each term, and then where its next occurrence goes.
  std::vector<std::vector<uint32_t>> places(tasks, std::vector<uint32_t>(terms));
  context_.ParallelFor(tasks, [&](size_t task) {
    for (Run& run : runs_of(task)) {
      const std::vector<uint32_t>& ranks = lanes_[run.lane].ranks;
      for (uint32_t& term : run.terms) {
        term = 2 * ranks[term / 2] + term % 2;
        ++places[task][term / 2];
      }
    }
  });
  Inverted inverted{std::make_unique_for_overwrite<Occurrence[]>(occurrences_),
                    {0}};  // NOLINT(*-c-arrays)
  for (uint32_t term = 0, total = 0; term < terms; ++term) {
    for (std::vector<uint32_t>& own : places) total += std::exchange(own[term], total);
    inverted.starts.push_back(total);
  }
  context_.ParallelFor(tasks, [&](size_t task) {
    for (Run& run : runs_of(task)) {
      context_.Check();
      Occurrence next{run.first_row, 0};
      for (const uint32_t term : std::exchange(run.terms, {})) {
        while (next.position == lengths_[next.row]) next = {next.row + 1, 0};
        inverted.occurrences[places[task][term / 2]++] = next;
        next.position += term % 2;
      }
    }
  });
  return inverted;
}

void TextIndexBuilder::Write(ByteSink& sink) {
  const std::vector<std::string_view> terms = RankTerms();
  const Inverted inverted = Invert(terms.size());
  const float mean_length = TextSize::Of(lengths_).mean_length();

  std::vector<size_t> first_terms = {0};  // Of each task, and then the number of terms.
  for (size_t term = 1; term <= terms.size(); ++term) {
    const size_t occurrences = inverted.starts[term] - inverted.starts[first_terms.back()];
    if (term == terms.size() || occurrences >= kOccurrencesPerEncodingTask)
      first_terms.push_back(term);
  }
  std::vector<std::string> encoded(first_terms.size() - 1);
  std::vector<PostingsExtent> extents(terms.size());
  context_.ParallelFor(encoded.size(), [&](size_t task) {
    PostingsEncoder encoder(lengths_, Bm25(mean_length));
    for (size_t term = first_terms[task]; term < first_terms[task + 1]; ++term)
      extents[term] = encoder.Append(inverted[term], encoded[task]);
  });

  TextIndexFooter footer{0, static_cast<uint32_t>(rows()), mean_length};
  for (const std::string& postings : encoded) {
    sink.Append(postings);
    footer.lengths_offset += postings.size();
  }
  std::string head;
  for (const uint32_t length : lengths_) PutVarint(head, length);
  TermDictionaryWriter dictionary;
  for (size_t term = 0; term < terms.size(); ++term) dictionary.Add(terms[term], extents[term]);
  dictionary.Finish(head);
  PutLittle(head, footer);
  sink.Append(head);
}

}  // namespace lakevec
