// What each command does, once main.cc has parsed its arguments.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakevec/engine/dataset.h"
#include "lakevec/engine/support.h"
#include "output.h"

namespace lakevec::cli {

// The arguments of all commands together. Each command reads only its own.
struct Arguments {
  std::string table;
  std::vector<std::string> storage_options;
  std::string index_dir;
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
  std::optional<std::string> query;
  std::vector<std::string> splits;  // Paths of split files.
  bool explain = false;
  bool plot = false;
  std::optional<int64_t> limit;
  JoinRequest join;
  std::string how = "inner";
  std::vector<std::string> match;

  std::string name;
  std::vector<std::string> add_column;  // A name and a type.
  std::vector<std::string> rename_column;
  std::optional<std::string> drop_column;
  std::vector<std::string> reset;  // Keys of options.
  bool replace = false;
  std::optional<bool> side;
  bool full = false;
  bool follow = false;
  bool keep_index = false;
  bool remove = false;
  std::optional<int64_t> retain_last;
  std::optional<std::string> older_than;
  std::optional<std::string> orphans_older_than;
};

struct Invocation {
  Arguments arguments;
  ProgressLine& progress;  // To be erased before anything is printed.
  Context& context;
};

void RunOptions(Invocation& call);
void RunCreate(Invocation& call);
void RunUpsert(Invocation& call);
void RunUpdate(Invocation& call);
void RunDelete(Invocation& call);
void RunSearch(Invocation& call);
void RunPlan(Invocation& call);
void RunSplit(Invocation& call);
void RunJoin(Invocation& call);
void RunDuplicates(Invocation& call);
void RunRecall(Invocation& call);
void RunScan(Invocation& call);
void RunCount(Invocation& call);
void RunGet(Invocation& call);
void RunInfo(Invocation& call);
void RunHistory(Invocation& call);
void RunWarm(Invocation& call);
void RunVerify(Invocation& call);
void RunIndex(Invocation& call);
void RunCompact(Invocation& call);
void RunMaintain(Invocation& call);
void RunClaim(Invocation& call);
void RunRelease(Invocation& call);
void RunExpire(Invocation& call);
void RunTag(Invocation& call);
void RunRestore(Invocation& call);
void RunAlter(Invocation& call);

}  // namespace lakevec::cli
