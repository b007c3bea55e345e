#include "lakevec/table/files/data_file_writer.h"

#include <arrow/array/array_base.h>
#include <parquet/properties.h>

#include "lakevec/base/system.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/table/parquet/vector_pages.h"

namespace lakevec {
namespace {

constexpr int32_t kKeyFieldIdBase = 1073741823;
constexpr size_t kKeyStatsLength = 128;
constexpr size_t kValueStatsLength = 16;
// Row groups are so small that Parquet's default limit would dictionary-encode even a column of
// distinct values.
constexpr int64_t kMaxDictionaryBytes = 64 << 10;

// A reader decodes a row group's column as one Arrow array, so it must stay well below 2 GiB.
constexpr size_t kMaxGroupColumnBytes = 1 << 30;

parquet::Compression::type Codec(Compression compression) {
  switch (compression) {
    case Compression::kZstd:
      return parquet::Compression::ZSTD;
    case Compression::kSnappy:
      return parquet::Compression::SNAPPY;
    case Compression::kGzip:
      return parquet::Compression::GZIP;
    case Compression::kLz4:
      return parquet::Compression::LZ4;
    default:
      return parquet::Compression::UNCOMPRESSED;
  }
}

std::shared_ptr<parquet::WriterProperties> WriterProperties(const Definition& definition,
                                                            std::span<const Field> fields) {
  parquet::WriterProperties::Builder builder;
  builder.compression(Codec(definition.options.compression))->data_pagesize(kVectorPageBytes);
  builder.data_page_version(parquet::ParquetDataPageVersion::V1);  // As Java writes them.
  builder.enable_page_checksum()->dictionary_pagesize_limit(kMaxDictionaryBytes);
  // These tell a reader where each page is, and how much text it decodes to.
  builder.enable_write_page_index();
  builder.set_size_statistics_level(parquet::SizeStatisticsLevel::PageAndColumnChunk);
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

std::vector<size_t> FileColumnOrder(const Definition& definition) {
  std::vector<size_t> file_columns;
  if (!definition.options.thin_data_files) file_columns = definition.key.indexes;
  file_columns.insert(file_columns.end(), {definition.sequence_column(), definition.kind_column()});
  for (size_t column = 0; column < definition.width(); ++column) file_columns.push_back(column);
  return file_columns;
}

ParquetWriter OpenWriter(const Definition& definition, std::span<const size_t> file_columns,
                         ByteSink& sink) {
  const size_t key_copies = file_columns.size() - definition.stored.size();
  std::vector<Field> fields;
  for (const size_t column : file_columns) {
    Field& field = fields.emplace_back(definition.stored[column]);
    if (fields.size() <= key_copies) {
      field.name = "_KEY_" + field.name;
      field.id += kKeyFieldIdBase;
    }
  }
  return {fields, WriterProperties(definition, fields), sink};
}

}  // namespace

DataFileWriter::DataFileWriter(const Definition& definition, ByteSink& sink)
    : definition_(definition),
      sink_(sink),
      file_columns_(FileColumnOrder(definition)),
      parquet_(OpenWriter(definition, file_columns_, sink)),
      ranges_(definition.width()),
      meta_{.min_sequence = std::numeric_limits<int64_t>::max(),
            .max_sequence = std::numeric_limits<int64_t>::min(),
            .schema_id = definition.schema.id,
            .retractions = 0,
            .source = kAppendedFile} {}

void CheckNotNull(const Definition& definition, const Columns& batch) {
  for (size_t c = 0; c < batch.size(); ++c) {
    const Field& field = definition.stored[c];
    Require(field.type.nullable || batch[c]->null_count() == 0,
            "column '{}' is NOT NULL, but a row would be null", field.name);
  }
}

void DataFileWriter::Append(const Columns& batch) {
  if (RowCount(batch) == 0) return;
  for (const Column& column : batch) {
    if (column->length() > 1 && MemoryBytes(column) > kMaxGroupColumnBytes) throw ColumnOverflow();
  }
  CheckNotNull(definition_, batch);
  UpdateStatistics(batch);
  Columns columns;
  for (const size_t index : file_columns_) columns.push_back(batch[index]);
  parquet_.WriteRowGroup(columns);
}

void DataFileWriter::UpdateStatistics(const Columns& batch) {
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
  meta_.size = parquet_.Finish();
  sink_.Finish();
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
