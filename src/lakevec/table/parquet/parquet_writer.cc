#include "lakevec/table/parquet/parquet_writer.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>
#include <parquet/page_index.h>

#include <algorithm>

#include "lakevec/base/bytes.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/leaves.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/parquet/int96.h"
#include "lakevec/table/parquet/parquet_schema.h"
#include "lakevec/table/parquet/vector_pages.h"

namespace lakevec {
namespace {

constexpr std::string_view kNewFile = "a new data file";

// Arrow checks the size of a page only after each batch of values, so a batch of long values is cut
// down to this.
constexpr size_t kMostValueBatchBytes = 128 << 10;

[[noreturn]] void FailUnforeseenCall() {
  Fail(Errc::kInternal, "Arrow's Parquet writer made an unforeseen call");
}

// Parquet has only lists of varying length, in which a null takes no space.
Column ToList(const arrow::FixedSizeListArray& vectors) {
  arrow::Int32Builder offsets;
  Unwrap(offsets.Append(0));
  for (int64_t i = 0; i < vectors.length(); ++i) {
    Unwrap(offsets.Append(offsets[i] + (vectors.IsValid(i) ? vectors.value_length() : 0)));
  }
  return std::make_shared<arrow::ListArray>(arrow::list(vectors.value_type()), vectors.length(),
                                            Unwrap(offsets.Finish())->data()->buffers[1],
                                            Unwrap(vectors.Flatten()), vectors.null_bitmap());
}

// The average size of a value in the widest of the column's leaves.
size_t ValueBytes(const Column& column) {
  size_t widest = 1;
  MapLeaves(column, [&](const Column& leaf, size_t /*number*/) {
    if (leaf->length() > 0) widest = std::max(widest, MemoryBytes(leaf) / leaf->length());
    return leaf;
  });
  return widest;
}

// Run-length encodes Parquet's repetition or definition levels.
class LevelEncoder {
 public:
  void Add(int level, size_t count) {
    if (count == 0) return;
    if (level != level_) EndRun();
    level_ = level;
    count_ += count;
  }

  void AppendTo(std::string& page) {
    EndRun();
    PutLittle<uint32_t>(page, runs_.size());
    page += runs_;
  }

 private:
  void EndRun() {
    if (count_ == 0) return;
    PutVarint(runs_, std::exchange(count_, 0) << 1);
    runs_ += static_cast<char>(level_);
  }

  std::string runs_;
  int level_ = 0;
  size_t count_ = 0;
};

// Fills `page`, and returns its number of levels: one for each element, and one for each null.
size_t EncodeVectorPage(std::span<const RawVector> rows, size_t dim, int defined,
                        std::string& page) {
  LevelEncoder repetitions;
  LevelEncoder definitions;
  size_t levels = 0;
  for (const RawVector row : rows) {
    const size_t count = row != nullptr ? dim : 1;
    repetitions.Add(0, 1);
    repetitions.Add(1, count - 1);
    definitions.Add(row != nullptr ? defined : 0, count);
    levels += count;
  }
  page.clear();
  repetitions.AppendTo(page);
  definitions.AppendTo(page);
  for (const RawVector row : rows) {
    if (row != nullptr) page.append(static_cast<const char*>(row), dim * sizeof(float));
  }
  return levels;
}

// Arrow's writer gets each row group from a file object, and each column writer from the row group.
// FileContents and RowGroupContents replace those two objects, so that WriteVectors can write a
// column between Arrow's columns. They implement only the calls that Arrow makes on that path.
class RowGroupContents final : public parquet::RowGroupWriter::Contents {
 public:
  RowGroupContents(std::shared_ptr<arrow::io::OutputStream> stream,
                   const parquet::WriterProperties& properties,
                   parquet::RowGroupMetaDataBuilder& metadata, parquet::PageIndexBuilder& index)
      : stream_(std::move(stream)), properties_(properties), metadata_(metadata), index_(index) {}

  void WriteVectors(std::span<const RawVector> rows, size_t dim) {
    parquet::ColumnChunkMetaDataBuilder* chunk = NextChunk();
    const auto pages = OpenPages(chunk, /*column_index=*/nullptr);
    const size_t page_rows = CeilDiv(kVectorPageBytes, dim * sizeof(float));
    std::string page;
    for (size_t first = 0; first < rows.size(); first += page_rows) {
      const size_t levels =
          EncodeVectorPage(rows.subspan(first, std::min(page_rows, rows.size() - first)), dim,
                           chunk->descr()->max_definition_level(), page);
      bytes_ += pages->WriteDataPage(parquet::DataPageV1(
          std::make_shared<arrow::Buffer>(std::string_view(page)), static_cast<int32_t>(levels),
          parquet::Encoding::PLAIN, parquet::Encoding::RLE, parquet::Encoding::RLE,
          std::ssize(page), {}, first));
    }
    pages->Close(/*has_dictionary=*/false, /*fallback=*/false);
  }

  // Applies to the leaves that follow.
  void ExpectValuesOf(size_t bytes) {
    CloseColumn();
    const auto batch = static_cast<int64_t>(CeilDiv(kMostValueBatchBytes, bytes));
    for_long_values_ =
        batch < properties_.write_batch_size()
            ? parquet::WriterProperties::Builder(properties_).write_batch_size(batch)->build()
            : nullptr;
  }

  parquet::ColumnWriter* NextColumn() override {
    parquet::ColumnChunkMetaDataBuilder* chunk = NextChunk();
    // Long values get no column index, which would hold two of the few values of each page.
    auto* bounds = for_long_values_ ? nullptr : index_.GetColumnIndexBuilder(current_column());
    column_ = parquet::ColumnWriter::Make(chunk, OpenPages(chunk, bounds),
                                          for_long_values_ ? for_long_values_.get() : &properties_);
    if (column_->type() == parquet::Type::INT96) column_ = MakeInt96Writer(column_);
    return column_.get();
  }

  void Finish(int64_t rows) {
    CloseColumn();
    metadata_.set_num_rows(rows);
    metadata_.Finish(bytes_);
  }

  int num_columns() const override { return metadata_.num_columns(); }
  int current_column() const override { return metadata_.current_column(); }
  bool buffered() const override { return false; }
  void Close() override {}  // Arrow also calls it while unwinding, when nothing should be written.

  parquet::ColumnWriter* column(int /*index*/) override { FailUnforeseenCall(); }
  int64_t num_rows() const override { FailUnforeseenCall(); }
  int64_t total_bytes_written() const override { FailUnforeseenCall(); }
  int64_t total_compressed_bytes() const override { FailUnforeseenCall(); }
  int64_t total_compressed_bytes_written() const override { FailUnforeseenCall(); }
  parquet::RowGroupWriter::BufferedStats EstimatedBufferedStats() const override {
    FailUnforeseenCall();
  }

 private:
  void CloseColumn() {
    if (column_) bytes_ += std::exchange(column_, nullptr)->Close();
  }

  parquet::ColumnChunkMetaDataBuilder* NextChunk() {
    CloseColumn();
    return metadata_.NextColumnChunk();
  }

  std::unique_ptr<parquet::PageWriter> OpenPages(parquet::ColumnChunkMetaDataBuilder* chunk,
                                                 parquet::ColumnIndexBuilder* column_index) {
    return parquet::PageWriter::Open(
        stream_, properties_.compression(chunk->descr()->path()), chunk, /*row_group_ordinal=*/-1,
        /*column_chunk_ordinal=*/-1, properties_.memory_pool(), /*buffered_row_group=*/false,
        /*header_encryptor=*/nullptr, /*data_encryptor=*/nullptr,
        properties_.page_checksum_enabled(), column_index,
        index_.GetOffsetIndexBuilder(current_column()));
  }

  std::shared_ptr<arrow::io::OutputStream> stream_;
  const parquet::WriterProperties& properties_;
  parquet::RowGroupMetaDataBuilder& metadata_;
  parquet::PageIndexBuilder& index_;
  std::shared_ptr<parquet::WriterProperties> for_long_values_;  // Null while values are short.
  std::shared_ptr<parquet::ColumnWriter> column_;
  int64_t bytes_ = 0;
};

}  // namespace

class ParquetWriter::FileContents final : public parquet::ParquetFileWriter::Contents {
 public:
  FileContents(std::span<const Field> fields, std::shared_ptr<parquet::WriterProperties> properties,
               ByteSink& sink)
      : Contents(ToParquetSchema(fields), nullptr),
        stream_(ToArrowStream(sink)),
        properties_(std::move(properties)),
        footer_(parquet::FileMetaDataBuilder::Make(schema(), properties_)),
        index_(parquet::PageIndexBuilder::Make(schema())) {
    Unwrap(stream_->Write(&parquet::kParquetMagic, sizeof(parquet::kParquetMagic)), kNewFile,
           Errc::kIo);
  }

  RowGroupContents& group() const { return *group_; }

  parquet::RowGroupWriter* AppendRowGroup() override {
    index_->AppendRowGroup();
    auto next = std::make_unique<RowGroupContents>(stream_, *properties_,
                                                   *footer_->AppendRowGroup(), *index_);
    group_ = next.get();
    groups_.push_back(std::make_unique<parquet::RowGroupWriter>(std::move(next)));
    return groups_.back().get();
  }

  int64_t Finish() {
    index_->Finish();
    const auto locations = index_->WriteTo(stream_.get());
    footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, locations.column_index_locations);
    footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, locations.offset_index_locations);
    parquet::WriteFileMetaData(*footer_->Finish(), stream_.get());
    return Unwrap(stream_->Tell());
  }

  const std::shared_ptr<parquet::WriterProperties>& properties() const override {
    return properties_;
  }
  int num_columns() const override { return schema()->num_columns(); }
  int num_row_groups() const override { return static_cast<int>(groups_.size()); }
  void Close() override {}

  parquet::RowGroupWriter* AppendBufferedRowGroup() override { FailUnforeseenCall(); }
  int64_t num_rows() const override { FailUnforeseenCall(); }
  void AddKeyValueMetadata(
      const std::shared_ptr<const arrow::KeyValueMetadata>& /*pairs*/) override {
    FailUnforeseenCall();
  }

 private:
  std::shared_ptr<arrow::io::OutputStream> stream_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> index_;
  std::vector<std::unique_ptr<parquet::RowGroupWriter>> groups_;
  RowGroupContents* group_ = nullptr;  // The contents of groups_.back().
};

ParquetWriter::ParquetWriter(std::vector<Field> fields,
                             std::shared_ptr<parquet::WriterProperties> properties, ByteSink& sink)
    : fields_(std::move(fields)) {
  arrow::FieldVector arrow_fields;
  for (const Field& field : fields_) {
    auto arrow_field = ToArrowField(field);
    if (field.type.kind == TypeKind::kVector) {
      arrow_field = arrow_field->WithType(arrow::list(arrow_field->type()->field(0)->type()));
    }
    arrow_fields.push_back(std::move(arrow_field));
  }
  CatchForeign(kNewFile, Errc::kIo, [&] {
    auto file = std::make_unique<FileContents>(fields_, std::move(properties), sink);
    file_ = file.get();
    auto writer = std::make_unique<parquet::ParquetFileWriter>();
    writer->Open(std::move(file));
    Unwrap(parquet::arrow::FileWriter::Make(arrow::default_memory_pool(), std::move(writer),
                                            arrow::schema(arrow_fields),
                                            parquet::default_arrow_writer_properties(), &arrow_));
  });
}

ParquetWriter::~ParquetWriter() = default;

void ParquetWriter::WriteRowGroup(const Columns& columns) {
  CatchForeign(kNewFile, Errc::kIo, [&] {
    Unwrap(arrow_->NewRowGroup(), kNewFile, Errc::kIo);
    for (size_t c = 0; c < columns.size(); ++c) {
      const DataType& type = fields_[c].type;
      if (type.is_float_vector()) {
        file_->group().WriteVectors(VectorAddresses(*columns[c]), type.size);
        continue;
      }
      const Column column = type.kind == TypeKind::kVector
                                ? ToList(static_cast<const arrow::FixedSizeListArray&>(*columns[c]))
                                : columns[c];
      file_->group().ExpectValuesOf(ValueBytes(column));
      Unwrap(arrow_->WriteColumnChunk(*column), fmt::format("column '{}'", fields_[c].name),
             Errc::kIo);
    }
    file_->group().Finish(columns.front()->length());
  });
}

int64_t ParquetWriter::Finish() {
  return CatchForeign(kNewFile, Errc::kIo, [&] { return file_->Finish(); });
}

}  // namespace lakevec
