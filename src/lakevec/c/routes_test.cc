// Keyword search, hybrid search, varied hits, groups and pages through the C interface.
#include <array>
#include <cmath>
#include <thread>

#include "test_tables.h"

namespace lakevec {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

constexpr const char* kTitle = "title";

Ids IdsOf(const std::vector<Hit>& hits) {
  Ids ids;
  for (const Hit& hit : hits) ids.push_back(hit.id);
  return ids;
}

Stream Keys(const Ids& ids) { return example::Columns().Integers(kId, ids).ToStream(); }

// Six rows. By distance from the query, they are in the order of their ids. A Hit's `distance` is
// its score in all but a search by vectors.
class CRoutes : public CInterface {
 protected:
  CRoutes() {
    keywords_.texts = {&text_, 1};
    both_[0].vectors = &query_;
    both_[1].keywords = &keywords_;
    hybrid_.items = both_.data();
    hybrid_.count = 2;
    table_.AddTextIndex({&kTitle, 1});
  }

  Table MakeTable() const {
    CreateOptions options;
    options.metric = "l2";
    return Table::Create({path_},
                         example::Columns()
                             .Integers(kId, Range(6))
                             .Integers("shop", {0, 0, 0, 1, 1, 2})
                             .Texts(kTitle, {"blue hat", "red wool hat", "green scarf", "red shoes",
                                             "shoes in dark red", "red"})
                             .Texts("note", {"", "", "red", "", "", ""})
                             .Vectors("v", 2, {1, 0, 1.125, 0, 1.25, 0, -2, 0, 0, 3, 4, 0})
                             .ToStream(),
                         options);
  }

  // Route 0 has the vectors, and route 1 the keywords.
  Routes Only(size_t route) const {
    Routes routes;
    routes.items = &both_[route];
    routes.count = 1;
    return routes;
  }

  Ids Find(const char* text) {
    text_ = text;
    return IdsOf(Drain(table_.SearchKeywords(keywords_, search_)));
  }

  Table table_ = MakeTable();
  std::array<float, 2> origin_ = {0, 0};
  Vectors query_{origin_.data(), 1, 2};
  const char* text_ = "red";
  Keywords keywords_;
  std::array<Route, 2> both_;
  Routes hybrid_;
};

TEST_F(CRoutes, KeywordsAreRankedByBm25) {
  const auto score = [](double length) {
    const double rarity = std::log(1 + (6 - 4 + 0.5) / (4 + 0.5));
    return FloatNear(static_cast<float>(rarity * 2.2 / (1 + 1.2 * (0.25 + 0.75 * length * 6 / 14))),
                     1e-5F);
  };
  using testing::FieldsAre;
  const std::vector<Hit> hits = Drain(table_.SearchKeywords(keywords_, search_));
  EXPECT_THAT(hits, ElementsAre(FieldsAre(0, 5, score(1)), FieldsAre(0, 3, score(2)),
                                FieldsAre(0, 1, score(3)), FieldsAre(0, 4, score(4))));
  EXPECT_STREQ(table_.SearchKeywords(keywords_, search_).Schema()->children[2]->name, "_score");
  EXPECT_EQ(Drain(table_.SearchRoutes(Only(1), search_)), hits);

  const std::array texts = {"scarf", "", "blue"};
  keywords_.texts = {texts.data(), texts.size()};
  EXPECT_THAT(Drain(table_.SearchKeywords(keywords_, search_)),
              ElementsAre(FieldsAre(0, 2, testing::_), FieldsAre(2, 0, testing::_)));
  keywords_.texts = {};
  EXPECT_THAT(Drain(table_.SearchKeywords(keywords_, search_)), ElementsAre());
}

TEST_F(CRoutes, MatchingColumnsAndTheFilterChooseTheRows) {
  EXPECT_THAT(Find("\"red shoes\""), UnorderedElementsAre(1, 3, 4, 5));
  keywords_.all_words = 1;
  EXPECT_THAT(Find("\"red shoes\""), ElementsAre(3, 4));
  keywords_.phrases = 1;
  EXPECT_THAT(Find("\"red shoes\""), ElementsAre(3));
  const std::array columns = {kTitle, "note"};
  keywords_.columns = {columns.data(), columns.size()};
  search_.where.sql = "shop = 0";
  EXPECT_THAT(Find("red"), UnorderedElementsAre(1, 2));
}

TEST_F(CRoutes, ATextIndexIsReplacedAndDropped) {
  EXPECT_THAT(Find("shoe"), ElementsAre(3, 4));
  TextIndexOptions options;
  options.language = "none";
  const auto add = [&] { table_.AddTextIndex({&kTitle, 1}, options); };
  EXPECT_THAT(add, FailsWith(LAKEVEC_ALREADY_EXISTS));
  options.replace = 1;
  add();
  EXPECT_THAT(Find("shoe"), ElementsAre());
  table_.DropIndex(kTitle);
  EXPECT_THAT(table_.Info(), HasSubstr(R"("text_indexes":[])"));
}

TEST_F(CRoutes, AHybridSearchAddsUpWeightedRanks) {
  both_[0].limit = 2;
  both_[1].weight = 3;
  search_.k = 3;
  search_.candidates = 4;
  EXPECT_THAT(
      Drain(table_.SearchRoutes(hybrid_, search_)),
      ElementsAre(Hit{0, 1, 1.0 / 62 + 3.0 / 63}, Hit{0, 5, 3.0 / 61}, Hit{0, 3, 3.0 / 62}));
  hybrid_.ranker = "mrr";
  both_[1].weight = 6;
  EXPECT_THAT(Drain(table_.SearchRoutes(hybrid_, search_)),
              ElementsAre(Hit{0, 5, 6}, Hit{0, 3, 3}, Hit{0, 1, 2.5}));

  hybrid_.show_routes = 1;
  const Columns shown = table_.SearchRoutes(hybrid_, search_).Schema();
  ASSERT_EQ(shown->n_children, 7);
  EXPECT_STREQ(shown->children[3]->name, "_rank_v");
  EXPECT_STREQ(shown->children[6]->name, "_score_title");
  EXPECT_THAT(table_.ExplainRoutes(hybrid_, search_), HasSubstr("fuse"));
}

TEST_F(CRoutes, ALoneRouteIsFusedOnlyUnderARanker) {
  Routes routes = Only(0);
  search_.k = 2;
  EXPECT_EQ(Drain(table_.SearchRoutes(routes, search_)), Drain(table_.Search(query_, search_)));
  both_[0].weight = 2;
  EXPECT_THAT([&] { table_.SearchRoutes(routes, search_); },
              FailsWith(LAKEVEC_INVALID_ARGUMENT, "name a ranker"));
  routes.ranker = "mrr";
  EXPECT_THAT(Drain(table_.SearchRoutes(routes, search_)), ElementsAre(Hit{0, 0, 2}, Hit{0, 1, 1}));
}

TEST_F(CRoutes, KeysAreExcludedAndTheirStreamIsAlwaysConsumed) {
  const std::array texts = {"hat", "hat"};
  keywords_.texts = {texts.data(), texts.size()};
  const std::array<int64_t, 2> counts = {1, 1};
  Stream keys = Keys({0, 1});
  Routes routes = Only(1);
  routes.exclude = keys.get();
  routes.exclude_counts = counts.data();
  EXPECT_THAT(IdsOf(Drain(table_.SearchRoutes(routes, search_))), ElementsAre(1, 0));
  EXPECT_THAT([&] { table_.SearchRoutes(routes); },
              FailsWith(LAKEVEC_INVALID_ARGUMENT, "released"));
  keys = Keys({0, 1});
  EXPECT_EQ(lakevec_search_routes(nullptr, nullptr, &routes, nullptr, nullptr, nullptr),
            LAKEVEC_INVALID_ARGUMENT);
  EXPECT_FALSE(keys);
}

TEST_F(CRoutes, MmrAndGroupSizeApplyToSearchesAndJoins) {
  const auto both_give = [&](const Ids& expected) {
    EXPECT_EQ(IdsOf(Drain(table_.Search(query_, search_))), expected);
    Stream left = example::Columns().Integers("n", {0}).Vectors("q", 2, {0, 0}).ToStream();
    Stream joined = table_.Join(std::move(left), {}, search_);
    const Batch batch = joined.Next();
    const auto* ids = example::Values<int64_t>(batch, static_cast<int>(batch->n_children) - 2);
    EXPECT_EQ(Ids(ids, ids + batch->length), expected);
  };
  search_.k = 2;
  search_.group_by = "shop";
  both_give({0, 3});
  search_.group_size = 2;
  both_give({0, 1, 3, 4});

  search_.group_by = nullptr;
  search_.group_size = 0;
  const double most_varied = 0;
  search_.mmr = &most_varied;
  search_.candidates = 3;
  both_give({0, 2});
  search_.candidates = 4;
  both_give({0, 3});
}

TEST_F(CRoutes, PagesKeepTheirSnapshotAndOutliveTheirTable) {
  search_.k = 4;
  const Pages pages = Table::Open({path_, Runtime(1, 64 << 20)}).OpenPages(Only(0), search_);
  origin_ = {9, 9};
  EXPECT_THAT(IdsOf(Drain(pages.Next())), ElementsAre(0, 1, 2, 3));
  table_.DeleteWhere({"id > 3"});
  const Task cancelled(0);
  cancelled.Cancel();
  EXPECT_THAT([&] { pages.Next(cancelled); }, FailsWith(LAKEVEC_CANCELLED));
  EXPECT_THAT(IdsOf(Drain(pages.Next())), ElementsAre(4, 5));
  EXPECT_FALSE(pages.Next());
  EXPECT_FALSE(pages.Next());
}

TEST_F(CRoutes, ThreadsThatSharePagesGetEachRowOnce) {
  search_.k = 1;
  const Pages pages = Table::Open({path_}).OpenPages(hybrid_, search_);
  Ids ids(6);
  {
    std::vector<std::jthread> threads;
    for (int64_t& id : ids) threads.emplace_back([&] { id = Drain(pages.Next()).at(0).id; });
  }
  EXPECT_THAT(ids, testing::UnorderedElementsAreArray(Range(6)));
  EXPECT_FALSE(pages.Next());
}

TEST_F(CRoutes, RoutesOfAnotherVersionAreReadAtTheirOwnSize) {
  struct Later {
    Route known;
    int64_t added = 0;
  };
  const std::vector<Hit> expected = Drain(table_.SearchRoutes(hybrid_, search_));
  std::array<Later, 2> later = {{{both_[0]}, {both_[1]}}};
  later[0].known.struct_size = sizeof(Later);
  hybrid_.items = &later[0].known;
  const auto search = [&] { return Drain(table_.SearchRoutes(hybrid_, search_)); };
  EXPECT_THAT(search, FailsWith(LAKEVEC_INVALID_ARGUMENT, "route 1: struct_size"));
  later[1].known.struct_size = sizeof(Later);
  EXPECT_EQ(search(), expected);
  later[1].added = 1;
  EXPECT_THAT(search, FailsWith(LAKEVEC_UNSUPPORTED, "later version"));
}

TEST_F(CRoutes, NullArgumentsAreNamed) {
  const auto refuses = [](const char* text, auto function, auto handle, auto... arguments) {
    EXPECT_THAT([&] { internal::Call(function, handle, nullptr, arguments...); },
                FailsWith(LAKEVEC_INVALID_ARGUMENT, std::string(text) + " is NULL"));
  };
  Stream out;
  lakevec_buffers* report = nullptr;
  lakevec_pages* pages = nullptr;
  const auto refuses_each = [&](const char* name, auto function, auto* queries, auto* result) {
    refuses("table", function, nullptr, queries, nullptr, result);
    refuses(name, function, table_.get(), nullptr, nullptr, result);
    refuses("out", function, table_.get(), queries, nullptr, nullptr);
  };
  refuses_each("keywords", lakevec_search_keywords, &keywords_, out.get());
  refuses_each("routes", lakevec_search_routes, &hybrid_, out.get());
  refuses_each("routes", lakevec_explain_routes, &hybrid_, &report);
  refuses_each("routes", lakevec_pages_open, &hybrid_, &pages);
  refuses("pages", lakevec_pages_next, nullptr, out.get());
  refuses("out", lakevec_pages_next, table_.OpenPages(hybrid_).get(), nullptr);
  refuses("table", lakevec_add_text_index, nullptr, &kOnlyId, nullptr, nullptr);
  refuses("columns", lakevec_add_text_index, table_.get(), nullptr, nullptr, nullptr);
  EXPECT_FALSE(out || report != nullptr || pages != nullptr);
  lakevec_pages_free(nullptr);
}

TEST_F(CRoutes, BadArgumentsAreNamed) {
  // The hybrid search must fail while `member` has the value `bad`.
  const auto refuses = [&]<typename T>(T& member, std::type_identity_t<T> bad, const char* text) {
    const T good = std::exchange(member, bad);
    EXPECT_THAT([&] { table_.SearchRoutes(hybrid_, search_); },
                FailsWith(LAKEVEC_INVALID_ARGUMENT, text));
    member = good;
  };
  const std::string long_text((1 << 20) + 1, 'x');
  const std::array texts = {"a", "b"};
  const lakevec_option unknown{"ivf.nprob", "1"};
  const double two = 2;
  const int64_t count = 1;
  refuses(hybrid_.count, 0, "at least one route");
  refuses(hybrid_.items, nullptr, "routes.items is NULL");
  refuses(hybrid_.ranker, "best", "best");
  refuses(hybrid_.struct_size, 0, "routes: struct_size is 0");
  refuses(hybrid_.exclude_counts, &count, "exclude is NULL");
  refuses(both_[0].struct_size, 0, "a route: struct_size is 0");
  refuses(both_[0].vectors, nullptr, "either vectors or keywords");
  refuses(both_[0].keywords, &keywords_, "either vectors or keywords");
  refuses(both_[0].vector, "absent", "absent");
  refuses(both_[0].options, {&unknown, 1}, "ivf.nprob");
  refuses(both_[0].weight, std::nan(""), "weight");
  refuses(both_[1].weight, -1, "weight is -1");
  refuses(both_[1].limit, -1, "limit is -1");
  refuses(both_[1].vector, "v", "no vector column");
  refuses(query_.dim, 1, "dimension");
  refuses(query_.values, nullptr, "queries.values is NULL");
  refuses(keywords_.struct_size, 0, "keywords: struct_size is 0");
  refuses(keywords_.texts, {nullptr, 1}, "keywords.texts is NULL");
  refuses(keywords_.texts, {texts.data(), 2}, "as many");
  refuses(keywords_.columns, kOnlyId, "'id'");
  refuses(text_, nullptr, "a text of keywords is NULL");
  refuses(text_, "caf\xe9", "not UTF-8");
  refuses(text_, long_text.c_str(), "the limit is");
  refuses(search_.mmr, &two, "mmr is 2");
  refuses(search_.group_size, 2, "needs group_by");
  refuses(search_.candidates, -1, "candidates is -1");

  keywords_.texts = {texts.data(), 2};
  EXPECT_THAT([&] { table_.OpenPages(Only(1)); }, FailsWith(LAKEVEC_INVALID_ARGUMENT, "one query"));
  EXPECT_THAT([&] { table_.AddTextIndex({}); }, FailsWith(LAKEVEC_INVALID_ARGUMENT, "column"));
  EXPECT_THAT([&] { table_.AddTextIndex(kOnlyId); }, FailsWith(LAKEVEC_INVALID_ARGUMENT, "'id'"));
}

}  // namespace
}  // namespace lakevec
