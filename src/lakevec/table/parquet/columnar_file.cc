#include "lakevec/table/parquet/columnar_file.h"

#include <arrow/adapters/orc/adapter.h>
#include <arrow/record_batch.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/parquet/field_reader.h"

namespace lakevec {
namespace {

constexpr uint64_t kMaxChunkBytes = uint64_t{2} << 30;  // The most that an Arrow column holds.

class ParquetFile final : public ColumnarFile {
 public:
  explicit ParquetFile(std::shared_ptr<const ByteSource> source)
      : source_(std::move(source)), footer_(parquet::ReadMetaData(ToArrowFile(source_))) {
    const parquet::SchemaDescriptor& schema = *footer_->schema();
    int leaf = 0;
    for (int field = 0; field < schema.group_node()->field_count(); ++field) {
      const parquet::schema::Node* root = schema.group_node()->field(field).get();
      while (leaf < schema.num_columns() && schema.GetColumnRoot(leaf) == root) ++leaf;
      first_leaves_.push_back(leaf);
    }
  }

  std::vector<int64_t> GroupSizes() const override {
    std::vector<int64_t> sizes(footer_->num_row_groups());
    for (int g = 0; g < std::ssize(sizes); ++g) sizes[g] = footer_->RowGroup(g)->num_rows();
    return sizes;
  }

  std::vector<ChunkExtent> Chunks(const std::string& column) const override {
    const int field = FieldIndex(column);
    const int first_leaf = first_leaves_[field];
    const int end_leaf = first_leaves_[field + 1];
    std::vector<ChunkExtent> chunks;
    for (int g = 0; g < footer_->num_row_groups(); ++g) {
      const auto group = footer_->RowGroup(g);
      ChunkExtent whole{static_cast<size_t>(g), static_cast<uint32_t>(group->num_rows())};
      if (whole.rows == 0) continue;
      std::unique_ptr<parquet::ColumnChunkMetaData> leaf;
      for (int number = first_leaf; number < end_leaf; ++number) {
        leaf = group->ColumnChunk(number);
        CheckSize(column, *leaf);
        whole.bytes += DecodedBytes(*leaf);
      }
      // The pages of several leaves do not end at the same rows.
      std::ranges::copy(
          end_leaf - first_leaf == 1 ? CutIntoPages(*source_, *leaf, whole) : std::vector{whole},
          std::back_inserter(chunks));
    }
    return chunks;
  }

  Column Read(const std::string& column, const ChunkExtent& chunk) const override {
    const int field = FieldIndex(column);
    const int first_leaf = first_leaves_[field];
    const parquet::schema::Node& root = *footer_->schema()->group_node()->field(field);
    if (chunk.pages.size > 0) {
      const auto leaf = footer_->RowGroup(static_cast<int>(chunk.group))->ColumnChunk(first_leaf);
      return ReadField(root, chunk.rows, [&](int /*leaf*/) {
        return OpenChunkPages(*source_, *leaf, *footer_->schema()->Column(first_leaf), chunk);
      });
    }
    const auto file =
        parquet::ParquetFileReader::Open(ToArrowFile(source_), CheckingPages(), footer_);
    const auto group = file->RowGroup(static_cast<int>(chunk.group));
    return ReadField(root, chunk.rows,
                     [&](int leaf) { return group->GetColumnPageReader(first_leaf + leaf); });
  }

  std::unique_ptr<VectorPages> OpenVectors(const std::string& column, size_t dim) const override {
    return std::make_unique<VectorPages>(source_, *footer_, first_leaves_[FieldIndex(column)], dim);
  }

 private:
  static void CheckSize(const std::string& column, const parquet::ColumnChunkMetaData& leaf) {
    const uint64_t size = leaf.total_uncompressed_size();
    if (size <= kMaxChunkBytes) return;
    Fail(Errc::kCorrupt, "column '{}' expands to {} in one row group; the limit is {}", column,
         FormatBytes(size), FormatBytes(kMaxChunkBytes));
  }

  int FieldIndex(const std::string& column) const {
    const int index = footer_->schema()->group_node()->FieldIndex(column);
    if (index < 0) Fail(Errc::kCorrupt, "column '{}' is missing", column);
    if (first_leaves_[index] == first_leaves_[index + 1]) {
      Fail(Errc::kCorrupt, "column '{}' is empty", column);
    }
    return index;
  }

  std::shared_ptr<const ByteSource> source_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::vector<int> first_leaves_ = {0};  // Of each top-level field, and then the count of leaves.
};

class OrcFile final : public ColumnarFile {
 public:
  explicit OrcFile(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {}

  std::vector<int64_t> GroupSizes() const override {
    const auto reader = Open();
    std::vector<int64_t> sizes(reader->NumberOfStripes());
    for (int64_t s = 0; s < std::ssize(sizes); ++s) {
      sizes[s] = reader->GetStripeInformation(s).num_rows;
    }
    return sizes;
  }

  // Arrow tells only the stored size of a whole stripe, so each column counts for an equal share.
  std::vector<ChunkExtent> Chunks(const std::string& /*column*/) const override {
    const auto reader = Open();
    const int fields = Unwrap(reader->ReadSchema(), source_->name(), Errc::kCorrupt)->num_fields();
    std::vector<ChunkExtent> chunks;
    for (int64_t s = 0; s < reader->NumberOfStripes(); ++s) {
      const arrow::adapters::orc::StripeInformation stripe = reader->GetStripeInformation(s);
      const auto rows = static_cast<uint32_t>(stripe.num_rows);
      const uint64_t bytes =
          std::min<uint64_t>(stripe.length, source_->size()) / std::max(fields, 1);
      if (rows > 0) chunks.push_back({static_cast<size_t>(s), rows, bytes});
    }
    return chunks;
  }

  Column Read(const std::string& column, const ChunkExtent& chunk) const override {
    auto stripe = Open()->ReadStripe(static_cast<int64_t>(chunk.group), std::vector{column});
    // Arrow reads ORC timestamps only as nanoseconds and refuses a value outside their range. Such
    // a file is unsupported, not corrupt.
    const bool too_far = stripe.status().message().starts_with("ORC timestamp");
    const auto batch =
        Unwrap(std::move(stripe), source_->name(), too_far ? Errc::kUnsupported : Errc::kCorrupt);
    if (batch->num_columns() != 1) Fail(Errc::kCorrupt, "column '{}' is missing", column);
    return batch->column(0);
  }

  std::unique_ptr<VectorPages> OpenVectors(const std::string& column, size_t dim) const override {
    const auto read = [source = source_, column](size_t stripe) {
      return OrcFile(source).Read(column, {.group = stripe});
    };
    return std::make_unique<VectorPages>(source_, GroupSizes(), read, dim);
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
