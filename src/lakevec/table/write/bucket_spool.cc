#include "lakevec/table/write/bucket_spool.h"

#include <arrow/array/array_base.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

template <typename IpcOptions>
IpcOptions ForAnyNesting() {
  IpcOptions options = IpcOptions::Defaults();
  options.max_recursion_depth = 2 * (DataType::kMaxDepth + 1);  // In Arrow, a map is two levels.
  return options;
}

}  // namespace

bool BucketSpool::TryAppend(const std::function<void(const Emit&)>& produce) {
  std::vector<std::pair<BucketId, Extent>> added;
  uint64_t rows = 0;
  try {
    produce([&](const BucketId& bucket, const Columns& batch) {
      added.emplace_back(bucket, Write(batch));
      rows += RowCount(batch);
    });
  } catch (const Error& error) {
    if (error.code() != Errc::kIo) throw;
    return false;
  }
  for (const auto& [bucket, extent] : added) extents_[bucket].push_back(extent);
  rows_ += rows;
  return true;
}

void BucketSpool::Drain(size_t most_bytes,
                        const std::function<void(std::vector<Batch>)>& visit) && {
  while (!extents_.empty()) {
    for (auto& [bucket, extents] : extents_) {
      std::vector<Batch> batches;
      size_t bytes = 0;
      for (const Extent& extent : extents) {
        bytes += extent.bytes;
        if (bytes > most_bytes && !batches.empty()) break;
        batches.push_back(Read(extent));
      }
      extents.erase(extents.begin(), extents.begin() + std::ssize(batches));
      visit(std::move(batches));
    }
    std::erase_if(extents_, [](const auto& entry) { return entry.second.empty(); });
  }
}

BucketSpool::Extent BucketSpool::Write(const Columns& batch) {
  // Arrow's objects for one column, which outweigh the values of a batch of a few rows.
  constexpr size_t kBytesOfArray = 512;
  if (!file_) {
    file_.emplace();
    arrow::FieldVector fields;
    for (const Column& column : batch) fields.push_back(arrow::field("", column->type()));
    schema_ = arrow::schema(std::move(fields));
  }
  const auto rows = arrow::RecordBatch::Make(schema_, batch.front()->length(), batch);
  const auto encoded =
      Unwrap(arrow::ipc::SerializeRecordBatch(*rows, ForAnyNesting<arrow::ipc::IpcWriteOptions>()));
  const std::string_view bytes(*encoded);
  file_->Append(bytes);
  return {{std::exchange(size_, size_ + bytes.size()), bytes.size()},
          bytes.size() + batch.size() * kBytesOfArray + RowCount(batch) * row_overhead_};
}

BucketSpool::Batch BucketSpool::Read(const Extent& extent) const {
  arrow::io::BufferReader reader(ToArrowBuffer(file_.value().Read(extent.range)));
  const auto rows = Unwrap(arrow::ipc::ReadRecordBatch(
      schema_, nullptr, ForAnyNesting<arrow::ipc::IpcReadOptions>(), &reader));
  return {rows->columns(), extent.bytes};
}

}  // namespace lakevec
