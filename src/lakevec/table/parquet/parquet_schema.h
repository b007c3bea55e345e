// Maps Paimon's types to Parquet's exactly as Java does, so that other engines read lakevec's
// files.
#pragma once

#include <memory>
#include <span>

#include "lakevec/format/data_type.h"

namespace parquet::schema {
class GroupNode;
}

namespace lakevec {

// The Parquet schema that Java Paimon gives these fields: its physical types, names and ids.
std::shared_ptr<parquet::schema::GroupNode> ToParquetSchema(std::span<const Field> fields);

}  // namespace lakevec
