#include "lakevec/table/data_file_writer.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>

#include "lakevec/base/system.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/arrow_types.h"
#include "lakevec/table/parquet_schema.h"
#include "lakevec/table/vector_pages.h"

namespace lakevec {
namespace {

constexpr int32_t kKeyFieldIdBase = 1073741823;
constexpr size_t kKeyStatsLength = 128;
constexpr size_t kValueStatsLength = 16;

parquet::Compression::type Codec(const Options& options) {
  const std::string name = options.Choice("file.compression", "zstd");
  if (name == "none" || name == "uncompressed") return parquet::Compression::UNCOMPRESSED;
  if (name == "snappy") return parquet::Compression::SNAPPY;
  return name == "gzip" ? parquet::Compression::GZIP : parquet::Compression::ZSTD;
}

std::shared_ptr<parquet::WriterProperties> WriterProperties(const Definition& definition,
                                                            std::span<const Field> fields) {
  parquet::WriterProperties::Builder builder;
  builder.compression(Codec(definition.options))->data_pagesize(kVectorPageBytes);
  builder.data_page_version(parquet::ParquetDataPageVersion::V1);  // As Java writes them.
  builder.enable_page_checksum();
  builder.enable_write_page_index()->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  for (const Field& field : fields) {
    if (field.type.kind == TypeKind::kVector) {  // So that VectorPages can point into the file.
      const std::string path = field.name + ".list.element";
      builder.compression(path, parquet::Compression::UNCOMPRESSED);
      builder.disable_dictionary(path)->disable_statistics(path);
    } else if (field.id >= kKeyFieldIdBase) {  // Keys and sequence numbers hardly repeat.
      builder.disable_dictionary(field.name);
    }
  }
  return builder.build();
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

}  // namespace

DataFileWriter::DataFileWriter(const Definition& definition, ByteSink& sink)
    : definition_(definition),
      sink_(sink),
      stream_(ToArrowStream(sink)),
      ranges_(definition.width()),
      meta_{.min_sequence = std::numeric_limits<int64_t>::max(),
            .max_sequence = std::numeric_limits<int64_t>::min(),
            .schema_id = definition.schema.id,
            .retractions = 0,
            .source = kAppendedFile} {
  if (!definition.options.Flag("data-file.thin-mode")) layout_ = definition.key.indexes;
  const size_t key_copies = layout_.size();
  layout_.insert(layout_.end(), {definition.sequence_column(), definition.kind_column()});
  for (size_t column = 0; column < definition.width(); ++column) layout_.push_back(column);

  std::vector<Field> fields;
  arrow::FieldVector arrow_fields;
  for (const size_t column : layout_) {
    Field& field = fields.emplace_back(definition.stored[column]);
    if (fields.size() <= key_copies) {
      field.name = "_KEY_" + field.name;
      field.id += kKeyFieldIdBase;
    }
    auto arrow_field = ToArrowField(field);
    if (field.type.kind == TypeKind::kVector) {
      arrow_field = arrow_field->WithType(arrow::list(arrow_field->type()->field(0)->type()));
    }
    arrow_fields.push_back(std::move(arrow_field));
  }
  CatchForeign("a new data file", Errc::kIo, [&] {
    Unwrap(parquet::arrow::FileWriter::Make(
        arrow::default_memory_pool(),
        parquet::ParquetFileWriter::Open(stream_, ToParquetSchema(fields),
                                         WriterProperties(definition, fields)),
        arrow::schema(arrow_fields), parquet::default_arrow_writer_properties(), &parquet_));
  });
}

DataFileWriter::~DataFileWriter() = default;

void DataFileWriter::Append(const Columns& batch) {
  if (RowCount(batch) == 0) return;
  Observe(batch);
  Unwrap(parquet_->NewRowGroup(), "a new data file", Errc::kIo);
  for (const size_t index : layout_) {
    const Field& field = definition_.stored[index];
    Column column = batch[index];
    if (!field.type.nullable && column->null_count() > 0) {
      Fail(Errc::kInvalidArgument, "column '{}' is NOT NULL, but a row would be null", field.name);
    }
    if (field.type.kind == TypeKind::kVector) {
      column = ToList(static_cast<const arrow::FixedSizeListArray&>(*column));
    }
    Unwrap(parquet_->WriteColumnChunk(*column), fmt::format("column '{}'", field.name), Errc::kIo);
  }
}

void DataFileWriter::Observe(const Columns& batch) {
  const size_t rows = RowCount(batch);
  RowView keys(batch, definition_.key.indexes);
  if (meta_.rows == 0) meta_.min_key = EncodeRow(definition_.key.types, keys[0]);
  meta_.max_key = EncodeRow(definition_.key.types, keys[rows - 1]);
  meta_.rows += static_cast<int64_t>(rows);
  for (size_t column = 0; column < ranges_.size(); ++column) {
    const ColumnView values(*batch[column]);
    for (size_t row = 0; row < rows; ++row) ranges_[column].Add(values[row]);
  }
  const ColumnView sequences(*batch[definition_.sequence_column()]);
  const ColumnView kinds(*batch[definition_.kind_column()]);
  int64_t retractions = meta_.retractions.value_or(0);
  for (size_t row = 0; row < rows; ++row) {
    meta_.min_sequence = std::min(meta_.min_sequence, std::get<int64_t>(sequences[row]));
    meta_.max_sequence = std::max(meta_.max_sequence, std::get<int64_t>(sequences[row]));
    retractions += IsRetraction(static_cast<RowKind>(std::get<int64_t>(kinds[row]))) ? 1 : 0;
  }
  meta_.retractions = retractions;
}

DataFileMeta DataFileWriter::Finish() {
  Unwrap(parquet_->Close(), "a new data file", Errc::kIo);
  sink_.Finish();
  meta_.size = Unwrap(stream_->Tell());
  meta_.creation_millis = NowMillis();

  std::vector<ColumnRange> key_ranges;
  for (const size_t column : definition_.key.indexes) key_ranges.push_back(ranges_[column]);
  meta_.key_stats = ColumnRange::Encode(key_ranges, definition_.key.types, kKeyStatsLength);

  // As in Java, nested columns have no statistics, and are left out.
  std::vector<ColumnRange> ranges;
  std::vector<DataType> types;
  std::vector<std::string> names;
  for (size_t column = 0; column < ranges_.size(); ++column) {
    const Field& field = definition_.stored[column];
    if (field.type.is_nested()) continue;
    ranges.push_back(ranges_[column]);
    types.push_back(field.type);
    names.push_back(field.name);
  }
  meta_.value_stats = ColumnRange::Encode(ranges, types, kValueStatsLength);
  if (names.size() < ranges_.size()) meta_.value_stats_columns = names;
  return meta_;
}

}  // namespace lakevec
