// The commands that search.
#include "grammar/grammar.h"

namespace lakevec::cli {

void Grammar::AddSearch() {
  CLI::App& search = Command("search", RunSearch, "Find rows by vectors, by keywords, or by both",
                             "items --query '0.1,0.2,0.3' --text 'red shoes' -k 5");
  CLI::App& vectors = *search.add_option_group("Vectors")->require_option(0, 1);
  Repeatable(vectors, "--query", arguments_.queries, "One vector; repeat it for each --vector")
      ->type_name("X,X,...");
  vectors.add_option("--queries", arguments_.files, "Files of vectors")->type_name("FILE");
  vectors.add_option("--like", arguments_.keys, "The vector of this key")
      ->type_name("KEY")
      ->expected(1);
  Repeatable(search, "--vector", arguments_.vectors,
             "The vector column; repeat it to search several")
      ->type_name("COLUMN");

  TextQueries& text = arguments_.text;
  CLI::App& keywords = *search.add_option_group("Keywords")->require_option(0, 1);
  Repeatable(keywords, "--text", text.texts, "Words to search for; repeat it for several queries")
      ->type_name("WORDS");
  keywords.add_option("--texts", arguments_.texts_file, "A file with a query on each line")
      ->type_name("FILE");
  ColumnList(search, "--text-column", text.columns, "By default all that have a text index");
  search.add_flag("--all-words", text.matching.all_words, "A row must have every word");
  search.add_flag("--phrases", text.matching.phrases,
                  "A row must have the words in double quotes, in their order");
  search.callback([&] {
    if (vectors.count_all() + keywords.count_all() == 0)
      throw CLI::RequiredError("--query, --queries, --like, --text or --texts");
  });
  search.add_option("WORDS")->group("")->check([](const std::string& words) {
    return fmt::format("to search for keywords, write --text '{}'", words);
  });

  search
      .add_option("--ranker", arguments_.search.ranker, "How a hybrid search fuses; by default rrf")
      ->check(CLI::IsMember({"rrf", "weighted_score", "mrr"}));
  Repeatable(search, "--weights", arguments_.weights,
             "One for each vector column, and then for the text")
      ->type_name("X,...")
      ->delimiter(',');
  search.add_flag("--show-routes", arguments_.search.show_routes,
                  "Add each route's rank and score");
  search.add_flag("--explain", arguments_.explain,
                  "Print the plan, the work and the time of each step instead of the hits");
  search.add_option("--splits", arguments_.splits, "Search only these, as plan wrote them")
      ->type_name("FILE");
  search.add_option("--exclude", arguments_.excluded_keys, "Keys that no query may return")
      ->type_name("KEY");
  search.add_option("--page", arguments_.page, "Give this page of k hits, counting from 1")
      ->check(CLI::Range(1, 1'000'000))
      ->excludes("--explain", "--splits");
  Nearest(search);
  Rows(search);
  Reading(search, /*may_skip=*/false);
}

void Grammar::AddComparisons() {
  CLI::App& join = Command("join", RunJoin, "Give each row of some files its nearest rows",
                           "items users.parquet --on taste -k 5 --output picks.parquet");
  Files(join);
  join.add_option("--on", arguments_.join.on, "The files' column of vectors, if there is a choice")
      ->type_name("COLUMN");
  join.add_option("--how", arguments_.how, "left also keeps rows without hits")
      ->check(CLI::IsMember({"inner", "left"}));
  Repeatable(join, "--match", arguments_.match,
             "A column of the files, and the table's column that must equal it; or compare them "
             "with <, <=, >, >= or !=")
      ->check([](const std::string& text) {
        return text.find_first_of("=<>") != text.npos
                   ? ""
                   : "expected a comparison such as home=market or 'budget>=price'";
      })
      ->type_name("LEFT=COLUMN");
  join.add_option("--suffix", arguments_.join.suffix,
                  "For the table's columns whose names the files have; by default _right")
      ->type_name("SUFFIX");
  ColumnList(join, "--left-columns", arguments_.left_columns,
             "The files' columns to return; by default all");
  join.add_option("--exclude", arguments_.join.exclude,
                  "The files' column of lists of keys that its row may not get")
      ->type_name("COLUMN");
  VectorColumn(join);
  Nearest(join);
  Rows(join);

  CLI::App& duplicates =
      Command("duplicates", RunDuplicates, "List the pairs of keys within a distance",
              "items --max-distance 0.02");
  duplicates
      .add_option("--max-distance", arguments_.search.max_distance,
                  "The largest _distance of a pair")
      ->required();
  VectorColumn(duplicates);
  SearchEffort(duplicates);
  Output(duplicates);
  PointInTime(duplicates);

  CLI::App& recall = Command("recall", RunRecall, "Measure recall against exact search",
                             "items --queries real.npy");
  recall.add_option("--queries", arguments_.files, "By default some rows, and mixtures of them")
      ->type_name("FILE");
  VectorColumn(recall);
  Nearest(recall);
  recall.add_flag("--plot", arguments_.plot, "Draw speed against recall, over several widths");
  Reading(recall, /*may_skip=*/false);
  PointInTime(recall);
}

void Grammar::AddSplits() {
  CLI::App& plan =
      Command("plan", RunPlan, "Cut a search into splits for workers", "items --output splits");
  plan.add_option("--output", arguments_.output.path, "A new folder for the splits and the schema")
      ->type_name("FOLDER")
      ->required();
  VectorColumn(plan);
  Where(plan);
  PointInTime(plan);
  BareCommand("split", RunSplit, "Show a split as JSON", "splits/00000.pkvsplit")
      .add_option("FILE", arguments_.name, "One that plan wrote, or one in Java's SPLIT_V1 frame")
      ->required();
}

}  // namespace lakevec::cli
