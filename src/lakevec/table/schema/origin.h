// Rows that are read from a table say in their Arrow schema's metadata what its key and its metric
// are, so that a table made from those rows can keep them.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "lakevec/table/schema/definition.h"

namespace lakevec {

struct Origin {
  std::vector<std::string> primary_key;  // Empty if the rows are not from a table.
  bool key_is_guessed = false;
  std::string vector;  // Empty, as is the metric, if the table cannot be searched.
  std::string metric;
};

// The metadata that names this table as the origin of some rows.
std::shared_ptr<arrow::KeyValueMetadata> OriginMetadata(const Definition& definition);

Origin OriginOf(const arrow::Schema& schema);

}  // namespace lakevec
