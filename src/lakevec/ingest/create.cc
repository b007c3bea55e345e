#include "lakevec/ingest/create.h"

#include <algorithm>

#include "lakevec/base/system.h"
#include "lakevec/catalog/rest_table.h"
#include "lakevec/ingest/load.h"
#include "lakevec/ingest/new_columns.h"
#include "lakevec/ingest/rows/repeated_keys.h"
#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/schema/new_options.h"
#include "lakevec/table/schema/option_keys.h"
#include "lakevec/table/write/alter.h"

namespace lakevec {
namespace {

// A query searches each bucket separately, which favours few buckets. But a bucket is compacted and
// indexed as a whole, which limits its size.
constexpr int64_t kRowsPerBucket = 10'000'000;
constexpr int64_t kMaxBuckets = 1 << 20;

int64_t ChooseBuckets(const CreateRequest& request) {
  if (request.expected_rows.value_or(0) < 0) {
    Fail(Errc::kInvalidArgument, "the expected number of rows cannot be negative");
  }
  const int64_t buckets =
      request.buckets.value_or(1 + (request.expected_rows.value_or(1) - 1) / kRowsPerBucket);
  if (buckets < 1 || buckets > kMaxBuckets) {
    Fail(Errc::kInvalidArgument, "the number of buckets is {}; it must be from 1 to {}", buckets,
         kMaxBuckets);
  }
  return buckets;
}

void AddOptions(const CreateRequest& request, Schema& schema) {
  Properties& options = schema.options = CheckNewOptions(request.options, schema);
  for (const char* key : {"write-only", "write.compaction-skip"}) {
    Require(
        Options(options).Flag(key, true),
        "{}=false would let other engines compact beside lakevec, which loses deletes; leave it "
        "out, and release the table if another engine is to compact it",
        key);
  }
  MarkOwned(options);
  options.erase(kCatalogOption);  // The options may be a copy of another table's.
  const std::string buckets = std::to_string(ChooseBuckets(request));
  if (options.try_emplace("bucket", buckets).first->second != buckets && request.buckets) {
    Fail(Errc::kInvalidArgument, "{} buckets were asked for, but the option bucket is {}", buckets,
         options["bucket"]);
  }
  if (TableOptions::Parse(options).merge_engine != MergeKind::kFirstRow) {
    options.try_emplace("deletion-vectors.enabled", "true");
  }
  // Each write takes a level until it is merged, so more levels let merges wait and take several
  // writes at once. With Paimon's default of five, rows are rewritten three times as often.
  if (!options.contains("num-levels") && !options.contains("num-sorted-run.compaction-trigger")) {
    options["num-levels"] = "32";
    options["num-sorted-run.compaction-trigger"] = "31";
  }
  const IndexRequest& index = request.index;
  if (!index.column.empty()) {
    WithErrorContext("vector", [&] { return schema.IndexOf(index.column); });
    DeclareIndex(index, schema);
    if (index.type != "none") AddIndexDefaults(options);
  } else if (!index.metric.empty() || !index.options.empty() ||
             !(index.type.empty() || index.type == "none")) {
    Fail(Errc::kInvalidArgument,
         "an index was described, but no column holds lists of floats; name the vector column");
  }
}

// Removes the index, bucket and partition folders that a failed create left, if they are empty.
void RemoveFolders(FileSystem& files, const std::string& folder) {
  for (const std::string& name : files.List(folder)) {
    const std::string child = fmt::format("{}/{}", folder, name);
    const bool ours =
        name == "index" || name.starts_with("bucket-") || name.find('=') != std::string::npos;
    if (!ours || !files.Stat(child).value_or(FileStatus()).is_folder) continue;
    RemoveFolders(files, child);
    files.Remove(child);
  }
}

// The table comes to exist only once its rows are ready to be committed.
Created CreateInFolder(Context& context, const TableAddress& address, Schema schema,
                       const BatchSource& rows) {
  const auto table = std::make_shared<Table>(address.location, std::move(schema), address.files);
  FileSystem& files = table->store()->files();
  const std::string& root = table->store()->root();
  const bool had_folder = files.Stat(root).has_value();
  try {
    const WriteResult load = Upsert(context, *table, rows);
    table->Establish();
    return {table, load};
  } catch (...) {
    if (had_folder || files.remote()) throw;
    CleanUp([&] {
      // A concurrent create won, and needs the folders.
      if (files.Stat(root + "/schema")) return;
      RemoveFolders(files, root);
      files.Remove(root);
    });
    throw;
  }
}

// The server has made the table already, since only then does it name the folder.
Created LoadOrDrop(Context& context, const TableAddress& address, const BatchSource& rows) try {
  const auto table = std::make_shared<Table>(address.location, PointInTime(), address.files,
                                             std::nullopt, address.server);
  return {table, Upsert(context, *table, rows)};
} catch (...) {
  if (CurrentError().code() != Errc::kOutcomeUnknown)
    CleanUp([&] { address.server->DropIfEmpty(); });
  throw;
}

}  // namespace

void ApplyTableDefaults(Properties defaults, CreateRequest& request) {
  if (request.buckets || request.expected_rows) defaults.erase("bucket");
  request.options.merge(defaults);
}

Created CreateTable(Context& context, const TableAllocator& allocate, CreateRequest request,
                    std::vector<Input> inputs) {
  Schema schema{.partition_keys = request.partition_by, .time_millis = NowMillis()};
  const KeySource key_source = AddColumns(inputs, request, schema);
  schema.primary_keys = request.primary_key;
  for (const size_t column :
       WithErrorContext("primary key", [&] { return schema.IndexesOf(schema.primary_keys); })) {
    schema.fields[column].type.nullable = false;
  }
  AddOptions(request, schema);
  if (key_source == KeySource::kGuess) schema.options.try_emplace(kGuessedKeyOption, "true");
  CheckNewSchema(schema);

  BatchSource rows = ToBatches(std::move(inputs), Supplies::kFirstRows);
  if (key_source != KeySource::kCertain) {
    rows = RefusingRepeats(std::move(rows),
                           "name the key, which may have several columns (`--primary-key`)");
  }
  const TableAddress address = allocate(schema);
  return address.server ? LoadOrDrop(context, address, rows)
                        : CreateInFolder(context, address, std::move(schema), rows);
}

}  // namespace lakevec
