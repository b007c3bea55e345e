#include "lakevec/ingest/parquet_input.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>

#include <deque>

#include "lakevec/base/context.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr int64_t kBatchRows = 4096;
// Decoding this much takes well under a second, which is how long a Ctrl-C may wait.
constexpr size_t kMaxAheadBytes = 256 << 20;

// One row group, and what has been decoded of it but not yet taken.
struct Group {
  std::unique_ptr<parquet::arrow::FileReader> file;
  std::unique_ptr<arrow::RecordBatchReader> reader;  // Points into `file`. Null at the end.
  std::deque<std::shared_ptr<arrow::RecordBatch>> ready;
  size_t ready_bytes = 0;

  void DecodeUpTo(size_t bytes) {
    while (reader && (ready.empty() || ready_bytes < bytes)) {
      auto batch = Readable(reader->Next());
      if (!batch) return reader.reset();
      ready_bytes += arrow::util::TotalBufferSize(*batch);
      ready.push_back(std::move(batch));
    }
  }
};

class ParquetReader final : public arrow::RecordBatchReader {
 public:
  explicit ParquetReader(std::shared_ptr<const ByteSource> source)
      : source_(std::move(source)), footer_(parquet::ReadMetaData(ToArrowFile(source_))) {
    Unwrap(OpenFile()->GetSchema(&schema_), kUnreadable, Errc::kInvalidArgument);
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
    Group& group = groups_.front();
    *batch = std::move(group.ready.front());
    group.ready.pop_front();
    group.ready_bytes -= arrow::util::TotalBufferSize(**batch);
    return arrow::Status::OK();
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> OpenFile() const {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    properties.set_batch_size(kBatchRows);
    return Readable(parquet::arrow::FileReader::Make(
        arrow::default_memory_pool(),
        parquet::ParquetFileReader::Open(ToArrowFile(source_), CheckingPages(), footer_),
        properties));
  }

  bool DecodeMore() {
    Context& context = CurrentOrDefault();
    source_->Pass({0, source_->size()});
    while (groups_.size() < context.threads() && next_group_ < footer_->num_row_groups()) {
      Group& group = groups_.emplace_back(Group{OpenFile()});
      group.reader = Readable(group.file->GetRecordBatchReader({next_group_++}));
    }
    const size_t share = context.memory().limit() / 16 / context.threads();
    const size_t ahead = groups_.size() > 1 ? std::min(share, kMaxAheadBytes) : 0;
    context.ParallelFor(groups_.size(), [&](size_t i) { groups_[i].DecodeUpTo(ahead); });
    return !groups_.empty();
  }

  std::shared_ptr<const ByteSource> source_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<arrow::Schema> schema_;
  std::deque<Group> groups_;
  int next_group_ = 0;
};

}  // namespace

Stream OpenParquet(std::shared_ptr<const ByteSource> source) {
  const auto reader = std::make_shared<ParquetReader>(std::move(source));
  return {reader, false, reader->rows()};
}

}  // namespace lakevec
