// The commands that look after a table's indexes, schema, files and history.
#include "grammar/grammar.h"

namespace lakevec::cli {

void Grammar::AddAlterations() {
  CLI::App& index =
      Command("index", RunIndex, "Add, replace or drop the vector index", "items --metric l2");
  Index(index);
  index.add_flag("--replace", arguments_.replace,
                 "Replace the index that the table has, keeping what is not given");
  index.add_flag_callback(
      "--side", [this] { arguments_.side = true; },
      "Build a side index, even where Paimon's own is possible");
  index
      .add_flag_callback(
          "--no-side", [this] { arguments_.side = false; }, "Build Paimon's own index, or fail")
      ->excludes("--side");
  index.add_flag("--drop", arguments_.remove, "Drop the index instead")
      ->excludes("--replace", "--side", "--no-side", "--metric", "--index", "--index-option");
  CLI::App& text_index =
      Command("text-index", RunTextIndex, "Add, replace or drop an index for keywords",
              "items title body --language german");
  text_index.add_option("COLUMN", arguments_.text.columns, "Each gets an index of its own")
      ->required()
      ->delimiter(',');
  text_index
      .add_option("--language", arguments_.language,
                  "For stemming: english (the default), another, or none")
      ->type_name("LANGUAGE");
  text_index.add_flag("--replace", arguments_.replace, "Replace the index that a column has");
  text_index.add_flag("--drop", arguments_.remove, "Drop the index instead")
      ->excludes("--replace", "--language");

  CLI::App& change =
      OneOf(Command("alter", RunAlter, "Add, rename or drop a column, or set options",
                    "items --add-column price DOUBLE"),
            "Change");
  change.add_option("--add-column", arguments_.add_column, "Add a column of this SQL type")
      ->type_name("NAME TYPE")
      ->expected(2);
  change.add_option("--rename-column", arguments_.rename_column, "Rename a column")
      ->type_name("OLD NEW")
      ->expected(2);
  change.add_option("--drop-column", arguments_.drop_column, "Drop a column")->type_name("NAME");
  CLI::App& options = *change.add_option_group("Table options");
  Pairs(options, "-o,--option", arguments_.options, "A table option to set");
  Repeatable(options, "--reset", arguments_.reset, "A table option to remove")->type_name("KEY");
}

void Grammar::AddHistory() {
  Output(
      Command("history", RunHistory, "List the operations that have changed the table", "items"));
  Output(Command("snapshots", RunSnapshots, "List the snapshots, of which a write makes two",
                 "items"));
  Output(Command("tags", RunTags, "List the tags with their snapshots", "items"));
  CLI::App& tag =
      Command("tag", RunTag, "Name a snapshot, and keep it from expiring", "items before-reload");
  tag.add_option("NAME", arguments_.name, "The tag")->required();
  tag.add_option("--snapshot", arguments_.at.snapshot, "By default the latest")
      ->type_name("ID")
      ->excludes(tag.add_flag("--delete", arguments_.remove, "Delete the tag instead"));
  PointInTime(Write("restore", RunRestore, "Bring back the rows of an earlier snapshot",
                    "items --tag before-reload"),
              true);

  CLI::App& changes = Command("changes", RunChanges, "List the rows that differ between two states",
                              "items --since before-reload --output changes.parquet");
  changes
      .add_option("--since", arguments_.since,
                  "A snapshot's id, a time with its zone, or a tag; tag:NAME is always a tag")
      ->type_name("STATE")
      ->required();
  changes.add_option("--until", arguments_.until, "Likewise; by default the latest state")
      ->type_name("STATE");
  ColumnList(changes, "--columns", arguments_.columns, "The columns to compare and return");
  Output(changes);

  CLI::App& copy = Command("copy", RunCopy, "Copy one state of a table, while its writers go on",
                           "items /backups/items");
  copy.add_option("DESTINATION", arguments_.name,
                  "A new folder or s3://bucket/folder, even with --catalog")
      ->required();
  copy.add_option("--buckets", arguments_.copy.buckets, "Buckets in each partition of the copy");
  IndexRequest& index = arguments_.copy.index;
  copy.add_option("--vector", index.column,
                  "The column whose index is to change, if there is a choice")
      ->type_name("COLUMN");
  copy.add_option("--metric", index.metric, "The copy's metric: cosine, l2 or inner_product")
      ->type_name("METRIC");
  copy.add_option("--index", index.type,
                  "The copy's index: ivf-sq, ivf-flat, ivf-pq, ivf-rq, diskann or none")
      ->type_name("TYPE");
  Pairs(copy, "--index-option", arguments_.index_options, "Such as nlist=1024");
  Pairs(copy, "-o,--option", arguments_.options, "A table option that is to differ in the copy");
  PointInTime(copy);
}

void Grammar::AddUpkeep() {
  CLI::App& verify =
      Command("verify", RunVerify, "Check every file, key, deletion vector and payload", "items");
  ReportFormat(verify);
  PointInTime(verify);
  Command("compact", RunCompact, "Publish other writers' rows and build missing payloads", "items")
      .add_flag("--full", arguments_.full, "Also merge each bucket into one level");

  Command("maintain", RunMaintain, "Publish and index other engines' commits, and apply retention",
          "items --follow")
      .add_flag("--follow", arguments_.follow, "Go on doing so as commits land, until a signal");
  Command("claim", RunClaim, "Take over a table's compaction, so that lakevec may change it",
          "items");
  Command("release", RunRelease, "Hand a table's compaction back to other engines", "items")
      .add_flag("--keep-index", arguments_.keep_index,
                "Keep the vector index, for jobs that have Paimon's vector module");

  PointInTime(Command("warm", RunWarm, "Copy a table on S3 into the disk cache",
                      "s3://lake/items --cache-dir /var/cache/lakevec"));

  CLI::App& expire = Command("expire", RunExpire, "Remove old snapshots and orphaned files",
                             "items --retain-last 10");
  expire.add_option("--retain-last", arguments_.retain_last, "Snapshots to keep");
  expire
      .add_option("--older-than", arguments_.older_than,
                  "Such as '12 h'; by default snapshot.time-retained")
      ->type_name("AGE");
  expire
      .add_option("--orphans-older-than", arguments_.orphans_older_than,
                  "Longer than any write takes; by default '1 d'")
      ->type_name("AGE");
  expire.add_flag("--dry-run", arguments_.dry_run, "Only count what would be removed");
}

}  // namespace lakevec::cli
