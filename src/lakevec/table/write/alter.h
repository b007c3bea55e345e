// Changing a table's columns and options. A change writes a new schema file and touches no data:
// older files are read through their own schema, by field id.
#pragma once

#include <string>
#include <vector>

#include "lakevec/table/write/writer.h"

namespace lakevec {

// Throws unless every Paimon engine would accept `schema`, and lakevec can write such a table.
void CheckNewSchema(const Schema& schema);

// The successor of `old` that `change` makes, checked against Java's rules. Nothing is stored.
std::shared_ptr<const Definition> NextDefinition(const Definition& old, const SchemaEdit& change);

// Stores the schema that `change` makes of the latest one, retrying if a rival is first.
void Alter(Context& context, WriteTurn& turn, const SchemaEdit& change);

// Runs `rest`, the remainder of a change that has stored the successor of `old`. If that fails and
// has committed nothing, the table gets its old schema back, unless a rival has altered it since.
void UndoSchemaOnFailure(WriteTurn& turn, const Definition& old, const std::function<void()>& rest);

// Existing rows have null in the new column.
void AddColumn(Context& context, Table& table, const std::string& name, const DataType& type);
// Options that name the column are rewritten to use `new_name`.
void RenameColumn(Context& context, Table& table, const std::string& name,
                  const std::string& new_name);
void DropColumn(Context& context, Table& table, const std::string& name);

// Sets some options and removes others, all or none. If one of them affects how versions merge, the
// stored versions are merged first, so that no existing row changes.
void SetOptions(Context& context, Table& table, const Properties& options,
                const std::vector<std::string>& reset);

}  // namespace lakevec
