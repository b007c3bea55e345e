#include "lakevec/ingest/create.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/util/iterator.h>

#include <algorithm>
#include <deque>

#include "lakevec/base/bytes.h"
#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/ingest/load.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/alter.h"
#include "lakevec/table/arrow_types.h"

namespace lakevec {
namespace {

constexpr const char* kDefaultKey = "id";
constexpr const char* kDefaultVector = "embedding";
// Each bucket is searched apart, so few are best; but one is merged and indexed as a whole.
constexpr int64_t kRowsPerBucket = 5'000'000;
constexpr int64_t kMaxBuckets = 1 << 20;

std::string ChooseVectorColumn(const arrow::Schema& schema) {
  if (schema.GetFieldIndex(kDefaultVector) >= 0) return kDefaultVector;
  std::vector<std::string> choices;
  for (const auto& field : schema.fields()) {
    if (HoldsVectors(*field->type(), /*floats_only=*/true)) choices.push_back(field->name());
  }
  if (choices.size() > 1) {
    Fail(Errc::kInvalidArgument, "name the vector column; the choices are {}", Join(choices));
  }
  return choices.empty() ? "" : choices[0];
}

// A list type does not say how long its vectors are, so this reads up to the first of them, and
// puts back what it read.
int32_t PeekDimension(Stream& stream, int column) {
  const auto schema = stream.batches->schema();
  const arrow::Field& field = *schema->field(column);
  if (!HoldsVectors(*field.type())) {
    Fail(Errc::kInvalidArgument, "the vector column '{}' is {}; expected lists of numbers",
         field.name(), field.type()->ToString());
  }
  std::deque<std::shared_ptr<arrow::RecordBatch>> read = {
      Unwrap(arrow::RecordBatch::MakeEmpty(schema))};
  std::optional<int64_t> length;
  while (!(length = FirstVectorLength(read.back()->column(column)))) {
    read.push_back(Unwrap(stream.batches->Next(), "cannot read the data", Errc::kInvalidArgument));
    if (!read.back()) {
      Fail(Errc::kInvalidArgument,
           "column '{}' has no vector to tell the dimension by; give it a fixed-size list type",
           field.name());
    }
    Unwrap(read.back()->ValidateFull(), "the data is malformed", Errc::kInvalidArgument);
  }
  if (*length < 1 || std::cmp_greater(*length, kMaxDimension)) {
    Fail(Errc::kInvalidArgument,
         "column '{}': the first vector has {} dimensions; the limits are 1 and {}", field.name(),
         *length, kMaxDimension);
  }
  auto replay =
      [read,
       rest = stream.batches]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
    if (read.empty()) return rest->Next();
    auto batch = std::move(read.front());
    read.pop_front();
    return batch;
  };
  stream.batches = Unwrap(arrow::RecordBatchReader::MakeFromIterator(
      arrow::MakeFunctionIterator(std::move(replay)), schema));
  return static_cast<int32_t>(*length);
}

void AddColumns(Stream& stream, CreateRequest& request, Schema& schema) {
  std::string& vector = request.index.column;
  if (stream.is_matrix) {
    if (vector.empty()) vector = kDefaultVector;
    schema.AddField(request.primary_key[0], {TypeKind::kBigInt});
    schema.AddField(vector, DataType::FloatVector(PeekDimension(stream, 0)));
    return;
  }
  const auto given = stream.batches->schema();
  if (vector.empty()) vector = ChooseVectorColumn(*given);
  for (int c = 0; c < given->num_fields(); ++c) {
    const arrow::Field& field = *given->field(c);
    if (IsPandasIndex(field.name())) continue;
    const bool is_vector = !vector.empty() && field.name() == vector;
    schema.AddField(field.name(), is_vector ? DataType::FloatVector(PeekDimension(stream, c))
                                            : FromArrowField(field));
  }
  if (schema.fields.empty()) {
    Fail(Errc::kInvalidArgument, "the data has no columns; for an empty table, give a schema");
  }
}

int64_t ChooseBuckets(const CreateRequest& request) {
  if (request.expected_rows.value_or(0) < 0) {
    Fail(Errc::kInvalidArgument, "expected_rows cannot be negative");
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
  Properties& options = schema.options = request.options;
  for (const char* key : {"primary-key", "partition"}) {
    if (options.contains(key)) {
      Fail(Errc::kInvalidArgument, "'{}' is an argument of its own here, not an option", key);
    }
  }
  const std::string buckets = std::to_string(ChooseBuckets(request));
  if (options.try_emplace("bucket", buckets).first->second != buckets && request.buckets) {
    Fail(Errc::kInvalidArgument, "{} buckets were asked for, but the option bucket is {}", buckets,
         options["bucket"]);
  }
  if (Options(options).Choice("merge-engine", "") != "first-row") {
    options.try_emplace("deletion-vectors.enabled", "true");
  }
  // Room for merging by size: with Paimon's five levels, rows are rewritten three times as often.
  if (!options.contains("num-levels") && !options.contains("num-sorted-run.compaction-trigger")) {
    options["num-levels"] = "16";
    options["num-sorted-run.compaction-trigger"] = "15";
  }
  const IndexRequest& index = request.index;
  if (!index.column.empty()) {
    Naming("vector", [&] { return schema.IndexOf(index.column); });
    DeclareIndex(index, schema);
    options.try_emplace("vector-index.search-mode", "full");
    // A search pays for every level by about the root of its size, so each is an eighth of the
    // next.
    if (index.type != "none") options.try_emplace(kSizeRatioKey, "700");
  } else if (!index.metric.empty() || !index.options.empty() ||
             !(index.type.empty() || index.type == "none")) {
    Fail(Errc::kInvalidArgument,
         "an index was described, but no column holds lists of floats; name the vector column");
  }
}

// Only those that are empty go.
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

}  // namespace

Created CreateTable(Context& context, std::string_view location, CreateRequest request,
                    std::vector<Input> inputs, std::shared_ptr<FileSystem> file_system) {
  if (request.primary_key.empty()) request.primary_key = {kDefaultKey};
  Schema schema{.partition_keys = request.partition_by,
                .primary_keys = request.primary_key,
                .time_millis = NowMillis()};
  Naming(inputs.at(0).name, [&] {
    Stream first = inputs[0].open();
    AddColumns(first, request, schema);
    inputs[0].open = StreamInput(std::move(first)).open;
  });
  for (const size_t column :
       Naming("primary key", [&] { return schema.IndexesOf(schema.primary_keys); })) {
    schema.fields[column].type.nullable = false;
  }
  AddOptions(request, schema);
  CheckNewSchema(schema);

  const auto table = std::make_shared<Table>(location, std::move(schema), std::move(file_system));
  FileSystem& files = table->store()->files();
  const std::string& root = table->store()->root();
  const bool had_folder = files.Stat(root).has_value();
  try {
    const WriteResult load =
        Upsert(context, *table, ToBatches(std::move(inputs), Supplies::kWholeRows));
    table->Establish();
    return {table, load};
  } catch (...) {
    if (had_folder || files.remote()) throw;
    CleanUp([&] {
      RemoveFolders(files, root);
      files.Remove(root);
    });
    throw;
  }
}

}  // namespace lakevec
