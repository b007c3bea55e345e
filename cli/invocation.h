// One run of a command: its arguments, what they mean to the engine, and how it reports.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakevec/engine/dataset.h"
#include "lakevec/engine/support.h"
#include "output.h"

namespace lakevec::cli {

using engine::Data;
using engine::Dataset;

// The arguments of all commands together. Each command reads only its own.
struct Arguments {
  std::string table;
  std::vector<std::string> storage_options;
  std::string index_dir;
  std::optional<std::string> catalog;
  std::vector<std::string> catalog_options;
  bool shows_counters = false;
  std::optional<std::string> commit_id;
  std::vector<std::string> files;
  Properties read_options;
  std::vector<std::string> types;  // Each is column=type.
  PointInTime at;
  std::optional<std::string> as_of;
  Destination output;
  std::vector<std::string> columns;

  CreateRequest create;
  std::vector<std::string> options;  // Each is key=value.
  std::vector<std::string> index_options;
  std::string missing = "error";

  std::vector<std::string> keys;
  std::optional<std::string> where;
  std::vector<std::string> params;
  std::vector<std::string> set;
  std::vector<std::string> excluded_keys;
  SearchRequest search;
  std::vector<std::string> vectors;  // The columns that `search` names.
  std::vector<std::string> queries;  // One for each of them.
  TextQueries text;
  std::optional<std::string> texts_file;
  std::vector<double> weights;
  std::optional<int64_t> page;
  std::vector<std::string> splits;  // Paths of split files.
  bool explain = false;
  bool plot = false;
  std::optional<int64_t> limit;
  JoinRequest join;
  std::vector<std::string> left_columns;
  std::string how = "inner";
  std::vector<std::string> match;

  std::string name;
  std::vector<std::string> add_column;  // A name and a type.
  std::vector<std::string> rename_column;
  std::optional<std::string> drop_column;
  std::vector<std::string> reset;  // Keys of options.
  std::optional<std::string> language;
  bool replace = false;
  std::optional<bool> side;
  bool full = false;
  bool follow = false;
  bool keep_index = false;
  bool remove = false;
  std::optional<int64_t> retain_last;
  std::optional<std::string> older_than;
  std::optional<std::string> orphans_older_than;
  bool dry_run = false;
  std::string since;  // A state of the table, as is `until`.
  std::optional<std::string> until;
  CopyChanges copy;
};

struct Invocation {
  Arguments arguments;
  ProgressLine& progress;  // To be erased before anything is printed.
  Context& context;
};

void Say(Invocation& call, const std::string& line);
void Warn(Invocation& call, const std::string& warning);
void Show(Invocation& call, engine::RowsResult&& result);
// The same, for rows that are read as they are written. `stage` names the progress.
void ShowStream(Invocation& call, engine::Result<engine::RowStream>&& result,
                std::string_view stage);

// Prints the result's warnings, and returns its value.
template <typename T>
T Take(Invocation& call, engine::Result<T>&& result) {
  for (const std::string& warning : result.warnings) Warn(call, warning);
  return std::move(result.value);
}

Properties ParseOptions(const std::vector<std::string>& pairs);
PointInTime GivenPointInTime(const Arguments& arguments);
// Reads a snapshot's id, a time with its zone, or else a tag. "tag:" before it makes it a tag.
PointInTime ParseState(const std::string& text);
// Empty without --catalog.
std::optional<engine::OpenedCatalog> GivenCatalog(Invocation& call);
engine::Place GivenPlace(Invocation& call);
// Empty if the flag that gives `names` was not used.
std::optional<std::vector<std::string>> GivenColumns(const std::vector<std::string>& names);
inline std::optional<std::vector<std::string>> ChosenColumns(const Arguments& arguments) {
  return GivenColumns(arguments.columns);
}
Where WithParams(const Arguments& arguments, std::string sql);
std::optional<Where> GivenFilter(const Arguments& arguments);
ReadOptions GivenReadOptions(const Invocation& call);
Data GivenFiles(const Invocation& call);
Data GivenKeys(const Invocation& call);

Dataset OpenAtGivenTime(Invocation& call);
Dataset OpenLatest(Invocation& call);

}  // namespace lakevec::cli
