// The rules that Java Paimon's SchemaValidation applies each time it opens a table. lakevec stores
// no schema that breaks one, since no Java, Flink or Spark job could then use the table.
#pragma once

#include "lakevec/table/schema/definition.h"

namespace lakevec {

// Throws kInvalidArgument if the schema breaks a rule that Definition's constructor does not check.
void CheckJavaRules(const Definition& definition);

// Whether an option's value is a list of columns.
bool ListsColumns(std::string_view key);

// The column that an entry of such a list names: "tags[en]" is one key of the map "tags".
std::string ListedColumn(std::string_view key, const std::string& entry);

}  // namespace lakevec
