#include "lakevec/table/parquet/columnar_file.h"

#include <arrow/adapters/orc/adapter.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>

#include "lakevec/base/text.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/parquet/int96.h"

namespace lakevec {
namespace {

constexpr uint64_t kMaxChunkBytes = uint64_t{2} << 30;  // The most that an Arrow column holds.

class ParquetFile final : public ColumnarFile {
 public:
  explicit ParquetFile(std::shared_ptr<const ByteSource> source)
      : source_(std::move(source)), footer_(parquet::ReadMetaData(ToArrowFile(source_))) {}

  std::vector<int64_t> ChunkSizes() const override {
    std::vector<int64_t> sizes(footer_->num_row_groups());
    for (int g = 0; g < std::ssize(sizes); ++g) sizes[g] = footer_->RowGroup(g)->num_rows();
    return sizes;
  }

  Column Read(const std::string& column, size_t chunk) const override {
    CheckSize(column, chunk);
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    const auto reader = Check(parquet::arrow::FileReader::Make(
        arrow::default_memory_pool(),
        parquet::ParquetFileReader::Open(ToArrowFile(source_), CheckingPages(), footer_),
        properties));
    const int field = FieldIndex(column);
    const int group = static_cast<int>(chunk);
    Int96Reader int96(reader->parquet_reader()->RowGroup(group), field);
    const parquet::schema::Node& root = *footer_->schema()->group_node()->field(field);
    if (int96.has_leaves() && root.is_primitive() && !root.is_repeated()) {
      return int96.ReadLeaf(0, footer_->RowGroup(group)->num_rows());
    }
    std::shared_ptr<arrow::ChunkedArray> pieces;
    Unwrap(reader->RowGroup(group)->Column(field)->Read(&pieces), source_->name(), Errc::kCorrupt);
    if (pieces->num_chunks() == 0) return Check(arrow::MakeEmptyArray(pieces->type()));
    return int96.Reread(pieces->num_chunks() == 1 ? pieces->chunk(0)
                                                  : Check(arrow::Concatenate(pieces->chunks())));
  }

  std::unique_ptr<VectorPages> OpenVectors(const std::string& column, size_t dim) const override {
    const parquet::SchemaDescriptor& schema = *footer_->schema();
    const parquet::schema::Node* root = schema.group_node()->field(FieldIndex(column)).get();
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      if (schema.GetColumnRoot(leaf) == root) {
        return std::make_unique<VectorPages>(source_, footer_, leaf, dim);
      }
    }
    Fail(Errc::kCorrupt, "column '{}' is empty", column);
  }

 private:
  template <typename T>
  T Check(arrow::Result<T> result) const {
    return Unwrap(std::move(result), source_->name(), Errc::kCorrupt);
  }

  void CheckSize(const std::string& column, size_t chunk) const {
    const parquet::SchemaDescriptor& schema = *footer_->schema();
    const parquet::schema::Node* root = schema.group_node()->field(FieldIndex(column)).get();
    const auto group = footer_->RowGroup(static_cast<int>(chunk));
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      if (schema.GetColumnRoot(leaf) != root) continue;
      if (const uint64_t size = group->ColumnChunk(leaf)->total_uncompressed_size();
          size > kMaxChunkBytes) {
        Fail(Errc::kCorrupt, "column '{}' expands to {} in one row group; the limit is {}", column,
             FormatBytes(size), FormatBytes(kMaxChunkBytes));
      }
    }
  }

  int FieldIndex(const std::string& column) const {
    const int index = footer_->schema()->group_node()->FieldIndex(column);
    if (index < 0) Fail(Errc::kCorrupt, "column '{}' is missing", column);
    return index;
  }

  std::shared_ptr<const ByteSource> source_;
  std::shared_ptr<parquet::FileMetaData> footer_;
};

class OrcFile final : public ColumnarFile {
 public:
  explicit OrcFile(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {}

  std::vector<int64_t> ChunkSizes() const override {
    const auto reader = Open();
    std::vector<int64_t> sizes(reader->NumberOfStripes());
    for (int64_t s = 0; s < std::ssize(sizes); ++s) {
      sizes[s] = reader->GetStripeInformation(s).num_rows;
    }
    return sizes;
  }

  Column Read(const std::string& column, size_t chunk) const override {
    auto stripe = Open()->ReadStripe(static_cast<int64_t>(chunk), std::vector{column});
    // Arrow reads ORC timestamps only as nanoseconds and refuses a value outside their range. Such
    // a file is unsupported, not corrupt.
    const bool too_far = stripe.status().message().starts_with("ORC timestamp");
    const auto batch =
        Unwrap(std::move(stripe), source_->name(), too_far ? Errc::kUnsupported : Errc::kCorrupt);
    if (batch->num_columns() != 1) Fail(Errc::kCorrupt, "column '{}' is missing", column);
    return batch->column(0);
  }

  std::unique_ptr<VectorPages> OpenVectors(const std::string& column, size_t dim) const override {
    const auto read = [source = source_, column](size_t chunk) {
      return OrcFile(source).Read(column, chunk);
    };
    return std::make_unique<VectorPages>(source_, ChunkSizes(), read, dim);
  }

 private:
  std::unique_ptr<arrow::adapters::orc::ORCFileReader> Open() const {
    return Unwrap(arrow::adapters::orc::ORCFileReader::Open(ToArrowFile(source_),
                                                            arrow::default_memory_pool()),
                  source_->name(), Errc::kCorrupt);
  }

  std::shared_ptr<const ByteSource> source_;
};

}  // namespace

std::unique_ptr<ColumnarFile> OpenColumnarFile(std::shared_ptr<const ByteSource> source) {
  if (source->name().ends_with(".parquet")) return std::make_unique<ParquetFile>(std::move(source));
  if (source->name().ends_with(".orc")) return std::make_unique<OrcFile>(std::move(source));
  Fail(Errc::kUnsupported, "only Parquet and ORC data files are supported (file.format)");
}

}  // namespace lakevec
