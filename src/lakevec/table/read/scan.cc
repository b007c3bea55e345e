#include "lakevec/table/read/scan.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "lakevec/base/parallel_io.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/timestamps.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/files/row_sizes.h"
#include "lakevec/table/read/fetch.h"
#include "lakevec/table/read/stream_type.h"
#include "lakevec/table/schema/origin.h"

namespace lakevec {
namespace {

// Whether a key's hash gives its bucket. If not, the key may be in any bucket of its partition.
bool IsHashed(const Definition& definition, std::span<const BucketReader* const> buckets) {
  return definition.hashes_keys() && std::ranges::all_of(buckets, [&](const BucketReader* bucket) {
           const std::vector<ManifestEntry>& files = bucket->layout().files();
           return files.empty() || files.front().total_buckets == definition.buckets;
         });
}

}  // namespace

size_t CountRows(Context& context, const Version& version, const Filter* filter) {
  size_t rows = 0;
  for (const auto& [id, bucket] : version.buckets) {
    context.Check();
    rows += bucket->reader().Select(context, filter)->tree()->live_rows();
  }
  return rows;
}

TableScanner::TableScanner(std::shared_ptr<const Version> version, std::vector<size_t> columns,
                           const std::optional<Where>& where)
    : version_(std::move(version)),
      columns_(std::move(columns)),
      filter_(Filter::Bind(where, version_->definition->schema)),
      next_bucket_(version_->buckets.begin()) {
  arrow::FieldVector fields;
  for (const size_t column : columns_) {
    const auto type = StreamType(CurrentOrDefault(), *version_, column, filter_.get());
    fields.push_back(ToResultField(version_->definition->stored[column])->WithType(type));
  }
  schema_ = arrow::schema(std::move(fields), OriginMetadata(*version_->definition));
}

bool TableScanner::QueueNextPart(Context& context) {
  for (; parts_.empty(); ++next_bucket_) {
    if (next_bucket_ == version_->buckets.end()) return false;
    const auto tree = next_bucket_->second->reader().Select(context, filter_.get())->tree();
    std::ranges::copy_if(tree->parts, std::back_inserter(parts_),
                         [](const Part& part) { return part.live_rows() > 0; });
  }
  const std::vector<uint32_t> starts =
      RowSizes(context, *version_->definition, {&parts_.front(), 1}, columns_).BatchStarts(0);
  for (size_t i = 1; i < starts.size(); ++i) {
    ranges_.push_back({parts_.front(), starts[i - 1], starts[i]});
  }
  parts_.pop_front();
  return true;
}

size_t TableScanner::Read(Context& context, bool as_results, Columns& batch) {
  while (!ranges_.empty() || QueueNextPart(context)) {
    if (ranges_.empty()) continue;
    const Range& range = ranges_.front();
    std::vector<RowRef> rows;
    for (uint32_t position = range.begin; position < range.end; ++position) {
      if (!range.part.Hides(position)) rows.push_back({0, position});
    }
    batch.resize(columns_.size());
    ParallelReads(context, range.part.file->remote(), rows.empty() ? 0 : columns_.size(),
                  [&](size_t c) {
                    batch[c] = TakeRows(context, *version_->definition, {&range.part, 1}, rows,
                                        {&columns_[c], 1}, Reuse::kNo)[0];
                    if (as_results) batch[c] = CastTimestamps(batch[c], *schema_->fields()[c]);
                  });
    ranges_.pop_front();  // Popped last, so that after a failure the next call retries the range.
    if (!rows.empty()) return rows.size();
  }
  return 0;
}

std::shared_ptr<arrow::RecordBatch> TableScanner::Next(Context& context) {
  Columns batch;
  const auto rows = static_cast<int64_t>(Read(context, /*as_results=*/true, batch));
  return rows > 0 ? arrow::RecordBatch::Make(schema_, rows, std::move(batch)) : nullptr;
}

Columns TableScanner::NextColumns(Context& context) {
  Columns batch;
  return Read(context, /*as_results=*/false, batch) > 0 ? batch : Columns();
}

FoundRows FindRows(Context& context, const Version& version, const Columns& keys) {
  std::vector<const BucketReader*> buckets;
  for (const auto& [id, bucket] : version.buckets) buckets.push_back(&bucket->reader());
  return FindRows(context, *version.definition, buckets, keys);
}

FoundRows FindRows(Context& context, const Definition& definition,
                   std::span<const BucketReader* const> buckets, const Columns& keys) {
  Keys sort_keys;
  sort_keys.Append(keys, definition.key.indexes);
  const bool hashed = IsHashed(definition, buckets);
  const bool has_partition = std::ranges::all_of(definition.partition.indexes,
                                                 [&](size_t c) { return keys[c] != nullptr; });
  RowsByBucket routes;
  if (has_partition) {
    RouteRows(definition, hashed ? definition.buckets : 1, keys, 0, routes);
  } else {
    for (uint32_t row = 0; row < sort_keys.size(); ++row) routes[{}].push_back(row);
  }
  for (auto& [id, rows] : routes) sort_keys.Sort(rows);

  FoundRows found;
  std::vector<RowRef> by_input(sort_keys.size());
  for (const BucketReader* bucket : buckets) {
    const BucketId& id = bucket->layout().id();
    const auto route =
        routes.find(has_partition ? BucketId{id.partition, hashed ? id.bucket : 0} : BucketId());
    if (route == routes.end()) continue;
    context.Check();
    const auto tree = bucket->Visible(context);
    KeyLookup lookup(context, tree->parts, tree->runs);
    for (const uint32_t input : route->second) {
      if (const std::optional<RowRef> row = lookup.Find(sort_keys[input])) {
        by_input[input] = {static_cast<uint32_t>(found.parts.size()) + row->source, row->position};
      }
    }
    found.parts.insert(found.parts.end(), tree->parts.begin(), tree->parts.end());
  }
  for (uint32_t input = 0; input < by_input.size(); ++input) {
    if (by_input[input].source == RowRef::kNull) continue;
    found.rows.push_back(by_input[input]);
    found.inputs.push_back({0, input});
  }
  return found;
}

std::shared_ptr<arrow::Table> FetchRows(Context& context, const Definition& definition,
                                        std::span<const Part> parts, std::span<const RowRef> rows,
                                        std::span<const size_t> columns) {
  return MakeResultTable(FetchColumns(context, definition, parts, rows, columns), rows.size());
}

}  // namespace lakevec
