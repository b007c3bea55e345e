#include "lakevec/ingest/files/parquet_input.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>

#include <algorithm>
#include <deque>
#include <map>

#include "lakevec/base/bytes.h"
#include "lakevec/base/context.h"
#include "lakevec/columns/timestamps.h"
#include "lakevec/ingest/files/int96_input.h"
#include "lakevec/ingest/files/parquet_pages.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/parquet/int96.h"

namespace lakevec {
namespace {

// Arrow's scratch for a batch this small stays in the cache, and its allocator reuses it.
constexpr int64_t kBatchValues = 128 << 10;
constexpr int64_t kMinBatchRows = 128;  // A new table's columns are chosen from the first batch.
constexpr int64_t kMaxBatchRows = 4096;
// With more threads decompressing pages, the single thread that decodes them is the bottleneck.
constexpr size_t kMaxThreadsPerGroup = 8;
constexpr size_t kLoneAheadBytes = 4 << 20;  // The read-ahead when only one row group is open.
// Decoding this much takes well under a second, which is how long a Ctrl-C may wait.
constexpr size_t kMaxAheadBytes = 256 << 20;

// One row group, and what has been decoded of it but not yet taken.
struct RowGroupDecoder {
  std::unique_ptr<parquet::arrow::FileReader> file;
  std::unique_ptr<arrow::RecordBatchReader> reader;  // Points into `file`. Null at the end.
  std::deque<std::shared_ptr<arrow::RecordBatch>> ready;
  size_t ready_bytes = 0;
  std::shared_ptr<arrow::Schema> schema;
  std::map<int, Int96Reader> int96_fields;

  std::shared_ptr<arrow::RecordBatch> WithExactTimestamps(const arrow::RecordBatch& batch) {
    Columns columns = batch.columns();
    for (auto& [field, int96] : int96_fields) {
      const auto reread = [&] { return int96.Reread(columns[field]); };
      columns[field] = CastTimestamps(CatchForeign(kUnreadable, Errc::kInvalidArgument, reread),
                                      *schema->field(field));
    }
    return arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns));
  }

  void DecodeUpTo(size_t bytes) {
    while (reader && (ready.empty() || ready_bytes < bytes)) {
      auto batch = Readable(reader->Next());
      if (!batch) return reader.reset();
      if (!int96_fields.empty()) batch = WithExactTimestamps(*batch);
      ready_bytes += arrow::util::TotalBufferSize(*batch);
      ready.push_back(std::move(batch));
    }
  }
};

class ParquetReader final : public arrow::RecordBatchReader {
 public:
  explicit ParquetReader(std::shared_ptr<const ByteSource> source)
      : source_(std::move(source)), footer_(parquet::ReadMetaData(ToArrowFile(source_))) {
    const auto file = OpenFile(kMaxBatchRows, 1);
    Unwrap(file->GetSchema(&schema_), kUnreadable, Errc::kInvalidArgument);
    schema_ = WithInt96Units(schema_, *file);
  }

  int64_t rows() const { return footer_->num_rows(); }
  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    while (groups_.empty() || groups_.front().ready.empty()) {
      if (!groups_.empty() && !groups_.front().reader) {
        groups_.pop_front();
      } else if (!DecodeMore()) {
        batch->reset();
        return arrow::Status::OK();
      }
    }
    RowGroupDecoder& group = groups_.front();
    *batch = std::move(group.ready.front());
    group.ready.pop_front();
    group.ready_bytes -= arrow::util::TotalBufferSize(**batch);
    return arrow::Status::OK();
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> OpenFile(int64_t batch_rows, size_t threads) const {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    properties.set_arrow_extensions_enabled(true);  // Otherwise a UUID would be plain bytes.
    properties.set_batch_size(batch_rows);
    return Readable(parquet::arrow::FileReader::Make(
        arrow::default_memory_pool(),
        DecompressingInParallel(
            parquet::ParquetFileReader::Open(ToArrowFile(source_), CheckingPages(), footer_),
            threads),
        properties));
  }

  int64_t BatchRows(int number) const {
    const auto group = footer_->RowGroup(number);
    int64_t widest = 1;  // The most values that any column has in an average row.
    for (int c = 0; c < group->num_columns() && group->num_rows() > 0; ++c) {
      widest = std::max(widest, group->ColumnChunk(c)->num_values() / group->num_rows());
    }
    return std::clamp(kBatchValues / widest, kMinBatchRows, kMaxBatchRows);
  }

  size_t ThreadsPerGroup(const Context& context) const {
    if (source_->Map().bytes.empty()) return 1;
    return std::min(CeilDiv(context.threads(), footer_->num_row_groups()), kMaxThreadsPerGroup);
  }

  RowGroupDecoder OpenGroup(int number, size_t threads) const {
    RowGroupDecoder group{.file = OpenFile(BatchRows(number), threads), .schema = schema_};
    group.reader = Readable(group.file->GetRecordBatchReader({number}));
    for (int field = 0; field < schema_->num_fields(); ++field) {
      if (!HasInt96(*schema_->field(field))) continue;
      group.int96_fields.try_emplace(field, group.file->parquet_reader()->RowGroup(number), field);
    }
    return group;
  }

  bool DecodeMore() {
    Context& context = CurrentOrDefault();
    source_->ReleasePages({0, source_->size()});
    while (groups_.size() < context.threads() && next_group_ < footer_->num_row_groups()) {
      groups_.push_back(OpenGroup(next_group_++, ThreadsPerGroup(context)));
    }
    const size_t per_thread = context.memory().ShareFor(share::kInputRowGroups) / context.threads();
    const size_t ahead =
        std::min(per_thread, groups_.size() > 1 ? kMaxAheadBytes : kLoneAheadBytes);
    context.ParallelFor(groups_.size(), [&](size_t i) { groups_[i].DecodeUpTo(ahead); });
    return !groups_.empty();
  }

  std::shared_ptr<const ByteSource> source_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<arrow::Schema> schema_;
  std::deque<RowGroupDecoder> groups_;
  int next_group_ = 0;
};

}  // namespace

InputBatches OpenParquet(std::shared_ptr<const ByteSource> source) {
  const auto reader = std::make_shared<ParquetReader>(std::move(source));
  return {reader, false, reader->rows()};
}

}  // namespace lakevec
