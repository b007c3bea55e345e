// The commands that write and read rows, and that list what a catalog has.
#include "grammar/grammar.h"

namespace lakevec::cli {

void Grammar::AddWrites() {
  CLI::App& create = Command("create", RunCreate, "Make a table and load files into it",
                             "items items.parquet --primary-key id --vector embedding");
  CreateRequest& request = arguments_.create;
  Files(create);
  ColumnList(create, "--primary-key", request.primary_key,
             "The key's columns; by default id, or the only one that could be");
  Pairs(create, "--type", arguments_.types, "A column and its SQL type, such as zip=STRING");
  Index(create);
  create.add_option("--buckets", request.buckets, "Buckets in each partition; by default 1");
  create.add_option("--expected-rows", request.expected_rows,
                    "Rows to expect in a partition; chooses the buckets");
  ColumnList(create, "--partition-by", request.partition_by,
             "Partition columns, which must be in the key");
  Pairs(create, "-o,--option", arguments_.options, "Any Paimon table option");

  CLI::App& upsert = Write("upsert", RunUpsert, "Insert rows, or replace those with the same key",
                           "items new.parquet");
  Files(upsert);
  upsert
      .add_option("--replace-where", arguments_.where,
                  "Also delete the other rows that pass this filter")
      ->type_name("SQL");
  upsert.add_option("--missing", arguments_.missing, "What a column that the files lack means")
      ->check(CLI::IsMember({"error", "null"}));
  Params(upsert);

  CLI::App& update = Write("update", RunUpdate, "Change some columns of existing rows",
                           "items --set 'price=price * 0.9' --where 'market = ?' --param de");
  Pairs(update, "--set", arguments_.set, "In place of files: a column, and SQL for its new value");
  FileNames(update)->excludes("--set");
  update.callback([this] {
    if (arguments_.files.empty() && arguments_.set.empty())
      throw CLI::RequiredError("FILE or --set");
  });
  Where(update);
  Reading(update, /*may_skip=*/true);

  CLI::App& remove =
      Write("delete", RunDelete, "Delete rows by key or by a filter", "items --key 17 42");
  FilterText(Keys(remove));
  Params(remove);
}

void Grammar::AddReads() {
  CLI::App& scan = Command("scan", RunScan, "Print or export rows", "items --output items.parquet");
  scan.add_option("--limit", arguments_.limit, "Stop after this many rows")
      ->check(CLI::NonNegativeNumber);
  Where(scan);
  Rows(scan);
  CLI::App& count =
      Command("count", RunCount, "Count rows", "items --where 'price < ?' --param 10");
  Where(count);
  PointInTime(count);
  CLI::App& get = Command("get", RunGet, "Print the rows of some keys", "items --key 17 42");
  Keys(get);
  Rows(get);
  CLI::App& info = Command("info", RunInfo, "Describe the columns, levels and index", "items");
  ReportFormat(info);
  PointInTime(info);
}

void Grammar::AddListings() {
  BareCommand("databases", RunDatabases, "List a catalog's databases", "--catalog warehouse");
  BareCommand("tables", RunTables, "List the tables of a catalog's database",
              "shop --catalog warehouse")
      .add_option("DATABASE", arguments_.name, "The database's name")
      ->required();
}

}  // namespace lakevec::cli
