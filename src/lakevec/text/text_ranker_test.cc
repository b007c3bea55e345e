#include "lakevec/text/text_ranker.h"

#include <algorithm>

#include "lakevec/base/testing.h"
#include "lakevec/base/text.h"
#include "lakevec/text/text_index_builder.h"

namespace lakevec {
namespace {

using Words = std::vector<std::string>;

// The letters come by Zipf's law, more or less.
Words RandomWords(std::mt19937& random, size_t most) {
  Words words(random() % (most + 1));
  for (std::string& word : words) {
    const auto rank = static_cast<int>(std::pow(600, std::uniform_real_distribution()(random)));
    word = {static_cast<char>('a' + rank % 26), static_cast<char>('a' + rank / 26)};
  }
  return words;
}

std::string BuildIndex(std::span<const Words> rows, size_t threads) {
  Runtime runtime{ThreadPool(threads), MemoryBudget(1 << 30)};
  Context context(nullptr, runtime);
  std::vector<std::string> texts;
  for (const Words& words : rows) texts.push_back(Join(words, " "));
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  TextIndexBuilder builder(context, "none");
  builder.Add(std::span(views).first(views.size() / 3));
  builder.Add(std::span(views).subspan(views.size() / 3));
  StringSink sink;
  builder.Write(sink);
  return sink.bytes;
}

// Three indexes, whose rows are of unlike lengths, so that no stored mean length is the table's.
class TextRankerTest : public testing::Test {
 protected:
  TextRankerTest() {
    for (const auto& [rows, longest] : {std::pair(9000, 6), {2500, 60}, {40, 12}}) {
      std::vector<Words>& own = rows_.emplace_back();
      const auto hidden = std::make_shared<Bitmap>(rows);
      for (int row = 0; row < rows; ++row) {
        own.push_back(RandomWords(random_, longest));
        if (random_() % 5 == 0 || (row > 3000 && row < 6000)) hidden->Set(row);
      }
      const auto file = MemorySource("index", Blob::Own(BuildIndex(own, 1)));
      indexes_.push_back({std::make_shared<TextIndex>(file), hidden});
    }
  }

  template <typename Visit>
  void ForEachLiveRow(Visit visit) const {
    for (uint32_t index = 0; index < rows_.size(); ++index) {
      for (uint32_t row = 0; row < rows_[index].size(); ++row) {
        if (!indexes_[index].hidden->Test(row) && !rows_[index][row].empty())
          visit(index, row, rows_[index][row]);
      }
    }
  }

  // Scores every row that has a term and that `matches`, and sorts them.
  std::vector<TextHit> BruteForce(const TextQuery& query,
                                  const std::function<bool(const Words&)>& matches) const {
    TextSize size;
    std::vector<uint64_t> having(query.terms.size());
    ForEachLiveRow([&](uint32_t, uint32_t, const Words& words) {
      size = {size.rows + 1, size.words + words.size()};
      for (size_t t = 0; t < having.size(); ++t)
        having[t] += std::ranges::count(words, query.terms[t].text) > 0 ? 1 : 0;
    });
    std::vector<TextHit> hits;
    ForEachLiveRow([&](uint32_t index, uint32_t row, const Words& words) {
      double score = 0;
      for (size_t t = 0; t < having.size(); ++t) {
        const float weight =
            static_cast<float>(query.terms[t].count) * Bm25::Weight(size.rows, having[t]);
        score += Bm25(size.mean_length())
                     .Score(weight, std::ranges::count(words, query.terms[t].text), words.size());
      }
      if (score > 0 && matches(words)) hits.push_back({static_cast<float>(score), index, row});
    });
    std::ranges::stable_sort(hits, std::greater(), &TextHit::score);
    return hits;
  }

  void ExpectSameAsBruteForce(const std::string& text, TextMatching matching,
                              const std::function<bool(const Words&)>& matches) {
    const TextQuery query = QueryParser("none", matching).Parse(text);
    const std::vector<TextHit> all = BruteForce(query, matches);
    for (const size_t k : {1, 10, 500}) {
      const auto hits =
          RankText(context_, indexes_, query, statistics_.Weigh(indexes_, query), k).hits;
      ASSERT_EQ(hits.size(), std::min(k, all.size())) << text;
      for (size_t i = 0; i < hits.size(); ++i) {
        ASSERT_EQ(std::tie(hits[i].score, hits[i].index, hits[i].row),
                  std::tie(all[i].score, all[i].index, all[i].row))
            << text << ", hit " << i;
      }
    }
  }

  std::mt19937 random_{0};
  Context context_;
  std::vector<std::vector<Words>> rows_;
  std::vector<IndexedText> indexes_;
  TextStatistics statistics_;
};

TEST_F(TextRankerTest, PruningChangesNoHit) {
  for (int i = 0; i < 60; ++i)
    ExpectSameAsBruteForce(Join(RandomWords(random_, 1 + i % 12), " "), {},
                           [](auto&) { return true; });
}

TEST_F(TextRankerTest, FindsAllWordsAndPhrases) {
  for (int i = 0; i < 30; ++i) {
    const Words query = RandomWords(random_, 3);
    ExpectSameAsBruteForce(Join(query, " "), {.all_words = true}, [&](const Words& row) {
      return std::ranges::all_of(query,
                                 [&](auto& word) { return std::ranges::count(row, word) > 0; });
    });
    ExpectSameAsBruteForce("ca \"" + Join(query, " ") + "\"", {.phrases = true},
                           [&](const Words& row) {
                             return query.empty() || !std::ranges::search(row, query).empty();
                           });
  }
}

TEST_F(TextRankerTest, AnIndexIsTheSameOnAnyThreads) {
  EXPECT_EQ(BuildIndex(rows_[1], 3), indexes_[1].index->file().ReadAll().bytes);
  indexes_[1].index->CheckStructure(context_);
}

}  // namespace
}  // namespace lakevec
