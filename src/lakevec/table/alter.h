// Making schemas and changing them. A change writes a new schema file and touches no data: older
// files are read through their own schema, by field id.
#pragma once

#include <string>

#include "lakevec/table/writer.h"

namespace lakevec {

// Throws unless every Paimon engine would accept `schema`, and lakevec can write such a table.
void CheckNewSchema(const Schema& schema);

// Existing rows have null in it.
void AddColumn(Context& context, Table& table, const std::string& name, const DataType& type);
// Options that name the column follow it.
void RenameColumn(Context& context, Table& table, const std::string& name,
                  const std::string& new_name);
void DropColumn(Context& context, Table& table, const std::string& name);

// Declares the vector index and builds it. The column may be left out if there is only one choice.
WriteResult AddIndex(Context& context, Table& table, IndexRequest request);

}  // namespace lakevec
