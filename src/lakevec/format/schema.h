// The file schema/schema-<id>: a table's columns, keys and options.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/format/data_type.h"
#include "lakevec/format/properties.h"

namespace lakevec {

struct Schema {
  int64_t id = 0;
  std::vector<Field> fields;
  int32_t highest_field_id = -1;  // Never falls, so a dropped column's id is not reused.
  std::vector<std::string> partition_keys;
  std::vector<std::string> primary_keys;
  Properties options;
  std::optional<std::string> comment;
  int64_t time_millis = 0;

  // The position in `fields` of the column with this name.
  std::optional<size_t> Find(std::string_view name) const;
  // Throws kInvalidArgument, with a suggestion, if there is no such column.
  size_t IndexOf(std::string_view name) const;
  std::vector<size_t> IndexesOf(std::span<const std::string> names) const;

  // Appends a column, giving new ids to it and to the row fields inside it.
  void AddField(std::string name, DataType type);

  // A copy with the next id and the present time.
  Schema Successor() const;

  std::string Encode() const;
  // Adds to `options` the defaults that older versions of the file imply, such as ORC data files.
  static Schema Decode(std::string_view json);

  bool operator==(const Schema&) const = default;
};

}  // namespace lakevec
