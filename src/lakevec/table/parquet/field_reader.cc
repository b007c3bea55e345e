#include "lakevec/table/parquet/field_reader.h"

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/chunked_array.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include "lakevec/io/arrow_status.h"
#include "lakevec/table/parquet/int96.h"

namespace lakevec {
namespace {

using parquet::schema::GroupNode;
using parquet::schema::Node;
using parquet::schema::NodePtr;
using parquet::schema::PrimitiveNode;

// A node knows its parent, so two schemas cannot share one.
NodePtr CopyNode(const Node& node) {
  const auto type =
      node.logical_type()->is_valid() ? node.logical_type() : parquet::LogicalType::None();
  if (node.is_primitive()) {
    const auto& leaf = static_cast<const PrimitiveNode&>(node);
    return PrimitiveNode::Make(leaf.name(), leaf.repetition(), type, leaf.physical_type(),
                               leaf.type_length());
  }
  const auto& group = static_cast<const GroupNode&>(node);
  parquet::schema::NodeVector children;
  for (int i = 0; i < group.field_count(); ++i) children.push_back(CopyNode(*group.field(i)));
  return GroupNode::Make(group.name(), group.repetition(), children,
                         type->is_nested() ? type : nullptr);
}

// The footer gives no positions or sizes, since the pages are not found through it.
std::shared_ptr<parquet::FileMetaData> OneFieldFooter(const Node& field, int64_t rows) {
  parquet::SchemaDescriptor schema;
  schema.Init(GroupNode::Make("schema", parquet::Repetition::REQUIRED, {CopyNode(field)}));
  const auto footer =
      parquet::FileMetaDataBuilder::Make(&schema, parquet::default_writer_properties());
  parquet::RowGroupMetaDataBuilder& group = *footer->AppendRowGroup();
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    group.NextColumnChunk()->Finish(rows, 0, 0, 0, 0, 0, /*has_dictionary=*/false,
                                    /*dictionary_fallback=*/false, {}, {});
  }
  group.set_num_rows(rows);
  group.Finish(0);
  return footer->Finish();
}

class OneFieldGroup final : public parquet::RowGroupReader::Contents {
 public:
  OneFieldGroup(const parquet::FileMetaData& footer, const LeafPages& pages)
      : metadata_(footer.RowGroup(0)), pages_(pages) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int leaf) override {
    return pages_(leaf);
  }
  const parquet::RowGroupMetaData* metadata() const override { return metadata_.get(); }
  const parquet::ReaderProperties* properties() const override { return &properties_; }

 private:
  std::unique_ptr<parquet::RowGroupMetaData> metadata_;
  const LeafPages& pages_;
  parquet::ReaderProperties properties_;
};

class OneFieldFile final : public parquet::ParquetFileReader::Contents {
 public:
  OneFieldFile(const Node& field, int64_t rows, const LeafPages& pages)
      : footer_(OneFieldFooter(field, rows)),
        group_(std::make_shared<parquet::RowGroupReader>(
            std::make_unique<OneFieldGroup>(*footer_, pages))) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int /*index*/) override { return group_; }
  std::shared_ptr<parquet::FileMetaData> metadata() const override { return footer_; }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override { return nullptr; }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    Fail(Errc::kInternal, "Arrow's Parquet reader made an unforeseen call");
  }
  void Close() override {}

 private:
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<parquet::RowGroupReader> group_;
};

}  // namespace

Column ReadField(const Node& field, int64_t rows, const LeafPages& pages) {
  const std::string subject = fmt::format("column '{}'", field.name());
  const auto check = [&](auto result) {
    return Unwrap(std::move(result), subject, Errc::kCorrupt);
  };
  const int64_t most_rows = rows + 1;  // One more than is due, so that an excess shows.
  auto file = std::make_unique<parquet::ParquetFileReader>();
  file->Open(std::make_unique<OneFieldFile>(field, rows, pages));
  Int96Reader int96(file->RowGroup(0), 0);
  if (int96.has_leaves() && field.is_primitive() && !field.is_repeated()) {
    return int96.ReadLeaf(0, most_rows);
  }
  const auto reader =
      check(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(file)));
  std::unique_ptr<parquet::arrow::ColumnReader> column;
  Unwrap(reader->GetColumn(0, &column), subject, Errc::kCorrupt);
  std::shared_ptr<arrow::ChunkedArray> pieces;
  Unwrap(column->NextBatch(most_rows, &pieces), subject, Errc::kCorrupt);
  if (pieces->num_chunks() == 0) return check(arrow::MakeEmptyArray(pieces->type()));
  return int96.Reread(pieces->num_chunks() == 1 ? pieces->chunk(0)
                                                : check(arrow::Concatenate(pieces->chunks())));
}

}  // namespace lakevec
