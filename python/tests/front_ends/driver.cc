// Runs script.txt through the C++ classes, and prints each step's outcome as that file describes.
// Usage: driver SCRIPT INPUTS NEW_FOLDER
#include <cstdlib>
#include <deque>
#include <fstream>
#include <iostream>
#include <lakevec/lakevec.hpp>
#include <map>
#include <optional>

namespace {

using lakevec::Table;
using std::to_string;

std::vector<std::string> Split(const std::string& text, const std::string& separator) {
  std::vector<std::string> parts;
  size_t begin = 0;
  for (size_t end; (end = text.find(separator, begin)) != text.npos;
       begin = end + separator.size()) {
    parts.push_back(text.substr(begin, end - begin));
  }
  parts.push_back(text.substr(begin));
  return parts;
}

// One line of the script. It owns the text that its C structs point to.
class Step {
 public:
  explicit Step(const std::string& line) {
    const std::vector<std::string> fields = Split(line, "; ");
    operation_ = fields[0];
    for (size_t i = 1; i < fields.size(); ++i) {
      const size_t equals = fields[i].find('=');
      arguments_[fields[i].substr(0, equals)] = fields[i].substr(equals + 1);
    }
  }

  bool Is(const char* operation) const { return operation_ == operation; }
  bool Has(const char* key) const { return arguments_.count(key) > 0; }
  const char* Text(const char* key) const {
    return Has(key) ? arguments_.at(key).c_str() : nullptr;
  }
  int64_t Number(const char* key) const { return Has(key) ? std::stoll(Text(key)) : 0; }
  lakevec_filter Filter(const char* key) const { return {Text(key), nullptr, 0}; }

  // The value is a snapshot's id or a tag. Without one, it is the latest state.
  lakevec::PointInTime State(const char* key) const {
    lakevec::PointInTime at;
    at.snapshot = Has(key) ? std::atoll(Text(key)) : 0;
    if (at.snapshot == 0) at.tag = Text(key);
    return at;
  }

  lakevec_names Names(const char* key, const char* separator = ",") {
    if (!Has(key)) return {};
    std::vector<const char*>& names = names_.emplace_back();
    for (const std::string& name : Split(Text(key), separator)) {
      names.push_back(texts_.emplace_back(name).c_str());
    }
    return {names.data(), names.size()};
  }
  lakevec_options Pair(const char* key) {
    if (!Has(key)) return {};
    const lakevec_names parts = Names(key, "=");
    pair_ = {parts.items[0], parts.items[1]};
    return {&pair_, 1};
  }

 private:
  std::string operation_;
  std::map<std::string, std::string> arguments_;
  std::deque<std::string> texts_;
  std::deque<std::vector<const char*>> names_;
  lakevec_option pair_{};
};

std::string Object(const std::map<std::string, int64_t>& members) {
  std::string json;
  for (const auto& [name, value] : members) json += ", \"" + name + "\": " + to_string(value);
  return "{" + json.erase(0, 2) + "}";
}

std::string Json(lakevec_commit commit, lakevec_upsert_counts counts = {}) {
  return Object({{"snapshot_id", commit.snapshot_id},
                 {"rows", commit.rows},
                 {"inserted", counts.inserted},
                 {"replaced", counts.replaced},
                 {"deleted", counts.deleted}});
}

std::string Json(lakevec::Stream rows) {
  const lakevec::Columns schema = rows.Schema();
  std::string all;
  while (const lakevec::Batch batch = rows.Next()) {
    for (int64_t row = 0; row < batch->length; ++row) {
      std::string values;
      for (int64_t c = 0; c < schema->n_children; ++c) {
        const std::string format = schema->children[c]->format;
        if (format != "l" && format != "f" && format != "u") continue;
        const ArrowArray& column = *batch->children[c];
        const int64_t at = batch->offset + column.offset + row;
        const auto* valid = static_cast<const uint8_t*>(column.buffers[0]);
        values += std::string(", \"") + schema->children[c]->name + "\": ";
        if (valid != nullptr && (valid[at / 8] >> (at % 8) & 1) == 0) {
          values += "null";
        } else if (format == "u") {
          const auto* ends = static_cast<const int32_t*>(column.buffers[1]);
          const auto* text = static_cast<const char*>(column.buffers[2]);
          values += '"' + std::string(text + ends[at], text + ends[at + 1]) + '"';
        } else if (format == "l") {
          values += to_string(static_cast<const int64_t*>(column.buffers[1])[at]);
        } else {
          values += to_string(static_cast<const float*>(column.buffers[1])[at]);
        }
      }
      all += ", {" + values.erase(0, 2) + "}";
    }
  }
  return "[" + all.erase(0, 2) + "]";
}

// Runs a step that has text or pages. `exclude` is empty if the step has no input.
std::string RunRoutes(Step& step, const Table& table, const lakevec::Vectors& query,
                      const lakevec::SearchOptions& search, lakevec::Stream exclude) {
  const char* text = step.Text("text");
  lakevec::Keywords keywords;
  keywords.texts = {&text, 1};
  keywords.columns = step.Names("text_column");
  keywords.all_words = step.Has("all_words");
  keywords.phrases = step.Has("phrases");
  std::vector<lakevec::Route> items;
  if (step.Has("query")) items.emplace_back().vectors = &query;
  if (step.Has("text")) items.emplace_back().keywords = &keywords;
  const lakevec_names weights = step.Names("weights");
  for (size_t i = 0; i < weights.count; ++i) items.at(i).weight = std::stod(weights.items[i]);
  lakevec::Routes routes;
  routes.items = items.data();
  routes.count = items.size();
  routes.ranker = step.Text("ranker");
  routes.show_routes = step.Has("show_routes");
  if (exclude) routes.exclude = exclude.get();

  if (step.Is("pages")) {
    const lakevec::Pages pages = table.OpenPages(routes, search);
    for (int64_t page = 1; page < step.Number("page"); ++page) pages.Next();
    return Json(pages.Next());
  }
  if (step.Is("explain")) return table.ExplainRoutes(routes, search);
  if (!step.Has("query") && !exclude) return Json(table.SearchKeywords(keywords, search));
  return Json(table.SearchRoutes(routes, search));
}

// Returns the step's result as JSON.
std::string Run(Step step, const Table& inputs, const lakevec::Place& place,
                std::optional<Table>& table) {
  const auto input = [&] {
    const lakevec_names with = step.Names("with");
    const std::string name = step.Text("input");
    const lakevec_value value{LAKEVEC_VALUE_TEXT, name.data(), name.size()};
    return inputs.Scan(&with, {"input = ?", &value, 1});
  };
  const char* id = step.Text("commit_id");
  const char* name = step.Text("name");
  const lakevec_names columns = step.Names("columns");
  lakevec::SearchOptions search;
  search.k = step.Number(step.Is("pages") ? "size" : "k");
  search.columns = step.Has("columns") ? &columns : nullptr;
  search.where = step.Filter("where");
  search.group_by = step.Text("group_by");
  search.group_size = step.Number("group_size");
  const double mmr = step.Has("mmr") ? std::stod(step.Text("mmr")) : 0;
  search.mmr = step.Has("mmr") ? &mmr : nullptr;
  search.candidates = step.Number("candidates");
  std::vector<float> values;
  const lakevec_names numbers = step.Names("query");
  for (size_t i = 0; i < numbers.count; ++i) values.push_back(std::stof(numbers.items[i]));
  const lakevec::Vectors query{values.data(), 1, values.size()};

  if (step.Is("upsert")) {
    lakevec::UpsertOptions options;
    options.commit_id = id;
    options.missing_as_null = step.Has("missing");
    options.replace_where = step.Filter("replace_where");
    lakevec_upsert_counts counts{};
    options.counts = &counts;
    const lakevec_commit commit = table->UpsertWith(input(), options);
    return Json(commit, counts);
  }
  if (step.Has("set")) return Json(table->UpdateWhere(step.Pair("set"), search.where, {}, id));
  if (step.Is("update")) return Json(table->Update(input(), {}, id));
  if (step.Is("delete")) {
    return Json(step.Has("where") ? table->DeleteWhere(search.where, {}, id)
                                  : table->Delete(input(), {}, id));
  }
  if (step.Is("restore")) {
    lakevec::PointInTime at;
    at.snapshot = step.Number("snapshot");
    at.tag = step.Text("tag");
    return Json(table->Restore(at, {}, id));
  }
  if (step.Is("add_index")) {
    lakevec::IndexOptions options;
    options.vector = step.Text("vector");
    options.metric = step.Text("metric");
    options.index = step.Text("index");
    options.index_options = step.Pair("index_options");
    options.replace = step.Has("replace");
    return Json(table->AddIndex(options));
  }
  if (step.Is("add_text_index")) {
    lakevec::TextIndexOptions options;
    options.language = step.Text("language");
    options.replace = step.Has("replace");
    return Json(table->AddTextIndex(step.Names("column"), options));
  }
  if (step.Is("drop_index")) return Json(table->DropIndex());
  if (step.Is("compact")) return Json(table->Compact(step.Has("full")));
  if (step.Is("maintain")) {
    const lakevec_maintenance done = table->Maintain();
    return Object(
        {{"snapshot_id", done.snapshot_id}, {"expired_snapshots", done.expired_snapshots}});
  }
  if (step.Is("expire")) {
    const int64_t age = step.Number("older_than");
    const int64_t orphan_age = step.Number("orphans_older_than");
    lakevec::ExpireOptions options;
    options.retain_last = step.Number("retain_last");
    if (step.Has("older_than")) options.older_than_millis = &age;
    if (step.Has("orphans_older_than")) options.orphans_older_than_millis = &orphan_age;
    options.dry_run = step.Has("dry_run");
    const lakevec_expiry gone = table->Expire(options);
    return Object(
        {{"snapshots", gone.snapshots}, {"files", gone.files}, {"orphans", gone.orphans}});
  }
  if (step.Is("create_tag")) return to_string(table->CreateTag(name, step.Number("snapshot")));
  if (step.Is("claim")) return Json(table->Claim());
  if (step.Is("release")) return Json(table->Release(step.Has("keep_index")));
  if (step.Is("count"))
    return to_string(step.Has("where") ? table->CountWhere(search.where) : table->Count());
  if (step.Is("scan")) return Json(table->Scan(search.columns, search.where));
  if (step.Is("get")) return Json(table->Get(input(), search.columns));
  if (step.Is("history")) return Json(table->History());
  if (step.Is("snapshots")) return Json(table->Snapshots());
  if (step.Is("tags")) return Json(table->Tags());
  if (step.Is("changes"))
    return Json(table->Changes(step.State("since"), step.State("until"), search.columns));
  if (step.Is("copy_to")) {
    const lakevec::PointInTime at = step.State("tag");
    lakevec::CopyOptions options;
    options.at = &at;
    options.buckets = step.Number("buckets");
    options.index = step.Text("index");
    return table->CopyTo({place.location + name}, options).Info();
  }
  if (step.Is("counters")) return lakevec::Runtime().Counters();
  if (step.Is("info")) return table->Info();
  if (step.Is("verify")) return table->Verify();
  if (step.Has("text") || step.Is("pages"))
    return RunRoutes(step, *table, query, search, step.Has("input") ? input() : lakevec::Stream());
  if (step.Is("search") && step.Has("input"))
    return Json(table->SearchExcluding(query, input(), nullptr, search));
  if (step.Is("search")) return Json(table->Search(query, search));
  if (step.Is("explain")) return table->Explain(query, search);
  if (step.Is("join")) {
    lakevec::JoinOptions join;
    join.on = step.Text("on");
    join.keep_unmatched = step.Has("how");
    join.match = step.Pair("match");
    join.suffix = step.Text("suffix");
    join.exclude = step.Text("exclude");
    const lakevec_names left_columns = step.Names("left_columns");
    if (step.Has("left_columns")) join.left_columns = &left_columns;
    return Json(table->Join(input(), join, search));
  }
  if (step.Is("duplicates"))
    return Json(table->Duplicates(std::stod(step.Text("max_distance")), search));
  if (step.Is("recall"))
    return to_string(table->Recall(step.Has("query") ? &query : nullptr, search));

  if (step.Is("create")) {
    lakevec::CreateOptions options;
    options.primary_key = step.Names("primary_key");
    options.metric = step.Text("metric");
    table = Table::Create(place, input(), options);
  } else if (step.Is("open")) {
    table = Table::Open(place);
  } else if (step.Is("add_column")) {
    table->AddColumn(name, step.Text("type"));
  } else if (step.Is("rename_column")) {
    table->RenameColumn(name, step.Text("new_name"));
  } else if (step.Is("drop_column")) {
    table->DropColumn(name);
  } else if (step.Is("set_options")) {
    table->SetOptions(step.Pair("options"), step.Names("reset"));
  } else if (step.Is("delete_tag")) {
    table->DeleteTag(name);
  } else if (step.Is("warm")) {
    table->Warm();
  } else {
    throw std::invalid_argument("unknown operation");
  }
  return "null";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const Table inputs = Table::Open({argv[2]});
  lakevec::Place place{argv[3]};
  place.on_warning = [](const std::string& message) { std::cout << "warning " << message << "\n"; };
  std::optional<Table> table;
  std::ifstream script(argv[1]);
  for (std::string line; std::getline(script, line);) {
    if (line.empty() || line[0] < 'a' || line[0] > 'z') continue;
    try {
      const std::string result = Run(Step(line), inputs, place, table);
      std::cout << "result " << result << "\n";
    } catch (const lakevec::Error& error) {
      std::cout << "error " << error.code() << " " << error.what() << "\n";
    }
  }
}
