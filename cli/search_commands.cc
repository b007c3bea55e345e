// The commands that search, or that divide a search among workers.
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>
#include <deque>

#include "commands.h"
#include "reports.h"

namespace lakevec::cli {
namespace {

SearchRequest GivenSearch(const Arguments& arguments) {
  SearchRequest request = arguments.search;
  request.columns = ChosenColumns(arguments);
  request.where = GivenFilter(arguments);
  request.options = ParseOptions(arguments.options);
  return request;
}

Blob ReadWhole(const std::string& path) {
  return LocalFileSystem()->Open(ResolveLocalPath(path))->ReadAll();
}

engine::OpenSplits GivenSplits(Invocation& call, const Dataset& table) {
  std::vector<Blob> files;
  std::vector<std::string_view> splits;
  for (const std::string& path : call.arguments.splits) {
    splits.push_back(files.emplace_back(ReadWhole(path)).bytes);
  }
  return Take(call, table.MakeWorker(call.context)).Open(splits);
}

// A route for each vector column, and then one for the text. `vectors` keeps their queries.
std::vector<engine::Route> GivenRoutes(Invocation& call, const Dataset& table,
                                       const SearchRequest& request,
                                       std::deque<engine::QueryVectors>& vectors) {
  const Arguments& arguments = call.arguments;
  const size_t columns = std::max<size_t>(1, arguments.vectors.size());
  Require(arguments.queries.empty() || arguments.queries.size() == columns,
          "give one --query for each --vector");
  const bool has_vectors =
      !arguments.queries.empty() || !arguments.keys.empty() || !arguments.files.empty();
  std::vector<engine::Route> routes;
  for (size_t i = 0; has_vectors && i < columns; ++i) {
    engine::Route& route = routes.emplace_back();
    SearchRequest for_column = request;
    if (columns > 1) for_column.vector = route.vector = arguments.vectors[i];
    engine::QueryVectors& own = vectors.emplace_back();
    if (!arguments.queries.empty()) {
      const bool is_words = std::ranges::none_of(arguments.queries[i], IsDigit);
      WithErrorContext(
          is_words ? "--query takes a vector, and --text takes words" : "--query", [&] {
            ParseVector(arguments.queries[i], GivenReadOptions(call).decimal_mark, own.values);
          });
      route.queries = Matrix{own.values.data(), 1, own.values.size()};
    } else if (!arguments.keys.empty()) {
      route.queries = GivenKeys(call);
    } else {
      own = Take(call, table.ReadQueries(call.context, GivenFiles(call), for_column));
      route.queries = own.matrix();
    }
  }

  TextQueries text = arguments.text;
  if (arguments.texts_file) text.texts = ReadLines(*arguments.texts_file, GivenReadOptions(call));
  if (arguments.texts_file || !text.texts.empty()) {
    routes.push_back({text});
  } else {
    Require(text.columns.empty() && !text.matching.all_words && !text.matching.phrases,
            "--text-column, --all-words and --phrases need --text or --texts");
  }
  Require(has_vectors || columns == 1, "several --vector columns need queries");
  Require(routes.size() > 1 || (arguments.weights.empty() && !request.ranker),
          "--ranker and --weights are for a hybrid search: of vectors and text, or of several "
          "--vector columns");
  Require(arguments.weights.empty() || arguments.weights.size() == routes.size(),
          "--weights needs {} numbers: one for each vector column, and then one for any text",
          routes.size());
  for (size_t i = 0; i < arguments.weights.size(); ++i) routes[i].weight = arguments.weights[i];
  return routes;
}

// A page past the last has no rows.
std::shared_ptr<arrow::Table> FindPage(Invocation& call, const Dataset& table,
                                       std::span<const engine::Route> routes,
                                       const SearchRequest& request) {
  const engine::PageStream pages = Take(call, table.Pages(call.context, routes, request));
  for (int64_t number = 1; const auto page = Take(call, pages.next(call.context)); ++number) {
    if (number == call.arguments.page) return page;
  }
  return Take(call, table.SearchRoutes(call.context, routes, request))->Slice(0, 0);
}

// Splits "home=market" or "budget>=price" as JoinRequest::match has it.
std::pair<std::string, std::string> ParseMatch(std::string_view condition) {
  const size_t equals = condition.find('=');
  const size_t last = equals != condition.npos ? equals : condition.find_first_of("<>");
  return {std::string(condition.substr(0, last + 1)),
          std::string(Trim(condition.substr(last + 1)))};
}

}  // namespace

void RunSearch(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const Dataset table = OpenAtGivenTime(call);
  SearchRequest request = GivenSearch(arguments);
  request.number_queries =
      !arguments.files.empty() || arguments.texts_file || arguments.text.texts.size() > 1;
  if (arguments.vectors.size() == 1) request.vector = arguments.vectors[0];
  if (!arguments.excluded_keys.empty()) {
    request.exclude =
        Take(call, table.ReadExclusions(call.context, {Data::KeysAsText(arguments.excluded_keys)}));
  }
  std::deque<engine::QueryVectors> vectors;
  const std::vector<engine::Route> routes = GivenRoutes(call, table, request, vectors);

  Explanation explanation;
  Explanation* const wanted = arguments.explain ? &explanation : nullptr;
  std::shared_ptr<arrow::Table> hits;
  if (!arguments.splits.empty()) {
    Require(routes.size() == 1 && !vectors.empty(),
            "--splits is for a search of one vector column");
    const auto& queries = std::get<engine::QuerySource>(routes[0].queries);
    hits = Take(call, GivenSplits(call, table).Search(call.context, queries, request, wanted));
  } else {
    hits = arguments.page ? FindPage(call, table, routes, request)
                          : Take(call, table.SearchRoutes(call.context, routes, request, wanted));
  }
  call.progress.Erase();
  if (!arguments.explain || !arguments.output.path.empty()) WriteRows(arguments.output, *hits);
  if (!arguments.explain) return;
  Print(arguments.output.format.starts_with("json") ? ToJson(explanation) + "\n"
                                                    : ToText(explanation));
}

void RunPlan(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const engine::SplitPlan plan = Take(
      call,
      OpenAtGivenTime(call).Plan(call.context, {GivenFilter(arguments), arguments.search.vector}));
  const auto files = LocalFileSystem();
  const std::string folder = ResolveLocalPath(arguments.output.path);
  // Splits that an earlier plan left there would be taken for part of this one.
  Require(files->List(folder).empty(), "{} is not empty; name a new folder", arguments.output.path);
  files->Overwrite(folder + "/schema.json", plan.schema_json);
  for (size_t i = 0; i < plan.splits.size(); ++i) {
    const char* form = plan.splits[i].starts_with(SegmentSplit::kMagic) ? "segsplit" : "pkvsplit";
    files->Overwrite(fmt::format("{}/{:05}.{}", folder, i, form), plan.splits[i]);
  }
  Say(call, fmt::format("wrote {} of snapshot {}, and schema.json, to {}",
                        Count(std::ssize(plan.splits), "split"), plan.snapshot_id,
                        arguments.output.path));
}

void RunSplit(Invocation& call) {
  const std::string& path = call.arguments.name;
  Print(WithErrorContext(path, [&] { return SplitToJson(ReadWhole(path).bytes); }) + "\n");
}

void RunJoin(Invocation& call) {
  const Arguments& arguments = call.arguments;
  JoinRequest request = arguments.join;
  request.search = GivenSearch(arguments);
  request.keep_unmatched = arguments.how == "left";
  request.left_columns = GivenColumns(arguments.left_columns);
  for (const std::string& condition : arguments.match)
    request.match.push_back(ParseMatch(condition));
  const engine::RowStream rows =
      Take(call, OpenAtGivenTime(call).Join(call.context, GivenFiles(call), request));
  WriteRows(arguments.output, rows.schema, [&] {
    auto batch = Take(call, rows.next(call.context));
    if (arguments.output.path.empty()) call.progress.Erase();
    return batch;
  });
}

void RunDuplicates(Invocation& call) {
  Show(call, OpenAtGivenTime(call).Duplicates(call.context, GivenSearch(call.arguments)));
}

void RunRecall(Invocation& call) {
  const Arguments& arguments = call.arguments;
  const Dataset table = OpenAtGivenTime(call);
  const SearchRequest request = GivenSearch(arguments);
  const engine::QueryVectors vectors =
      Take(call, table.ReadQueries(call.context, GivenFiles(call), request));
  const auto queries = arguments.files.empty() ? std::nullopt : std::optional(vectors.matrix());
  if (!arguments.plot) {
    return Say(call,
               fmt::format("{:.4f}", Take(call, table.Recall(call.context, queries, request))));
  }
  const auto curve = Take(call, table.RecallCurve(call.context, queries, request));
  call.progress.Erase();
  Print(Plot(curve, TerminalWidth(fileno(stdout)).value_or(80)));
}

}  // namespace lakevec::cli
