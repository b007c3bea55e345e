// A schema, checked and resolved into what reading and writing need. Immutable.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "lakevec/format/manifest.h"
#include "lakevec/format/partition_path.h"
#include "lakevec/format/schema.h"
#include "lakevec/table/schema/index_definition.h"
#include "lakevec/table/schema/merge_engine.h"

namespace lakevec {

// Some of a table's columns, in an order of their own.
struct ColumnSet {
  std::vector<size_t> indexes;
  std::vector<DataType> types;
};

struct Definition {
  // Throws if lakevec cannot read a table with this schema.
  explicit Definition(Schema table_schema);

  // Throws unless lakevec can also write and compact the table.
  void CheckWritable() const;
  bool IsWritable() const;

  // Whether the schema names lakevec as the table's one compactor: see ownership.h.
  bool owned() const { return options.write_only && options.lakevec_compacts == true; }

  // An append table has no primary key. Its files have no order, and all of their rows count.
  bool is_append() const { return schema.primary_keys.empty(); }
  // Throws kUnsupported, naming `what` as the reason, for an append table.
  void RequireKey(std::string_view what) const;

  // Whether all of a bucket's files are needed to know which of its rows are visible.
  bool merges_on_read() const { return !is_append() && !unique_above_level0; }

  // Whether the levels that were written under `other` give the same rows under this definition.
  bool MergesLevelsLike(const Definition& other) const {
    return unique_above_level0 == other.unique_above_level0 &&
           engine.looks_up() == other.engine.looks_up();
  }

  size_t width() const { return schema.fields.size(); }
  size_t sequence_column() const { return width(); }
  size_t kind_column() const { return width() + 1; }

  // Whether a key's bucket follows from Paimon's default hash of it.
  bool hashes_keys() const;

  // Returns the Arrow schema that users see for the stored columns at `indexes`.
  std::shared_ptr<arrow::Schema> ArrowSchema(std::span<const size_t> indexes) const;
  // Returns the indexes of the named columns, or without `names`, of all but the system columns.
  std::vector<size_t> Select(const std::optional<std::vector<std::string>>& names) const;

  Schema schema;
  // Whether this is an append table with data evolution, in which a row's columns may lie in
  // several files: see row_id_slices.h.
  bool evolves;
  TableOptions options;
  std::vector<Field> stored;  // The table's columns, and then _SEQUENCE_NUMBER and _VALUE_KIND.
  ColumnSet primary_key;
  ColumnSet partition;
  ColumnSet key;  // The primary key without the partition: what a bucket is sorted by.
  ColumnSet bucket_key;
  int32_t buckets;  // Negative if the writer assigns them.
  PartitionNaming partition_naming;
  MergeEngine engine;
  // Whether each key has one live row above level 0. Level 0 is then invisible until a compaction
  // publishes it. Otherwise readers merge all levels.
  bool unique_above_level0;
  std::optional<IndexDefinition> index;
};

// Makes a change to `next`, which starts as a copy of the schema of `old`.
using SchemaEdit = std::function<void(const Definition& old, Schema& next)>;

// The stored fields of a schema: see Definition::stored.
std::vector<Field> StoredFields(const Schema& schema);

// The columns that `file` holds, in its order. It was written with the schema `written_as`.
std::vector<Field> WrittenFields(const Schema& written_as, const DataFileMeta& file);

}  // namespace lakevec
