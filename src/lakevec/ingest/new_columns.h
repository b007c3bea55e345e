// Infers the schema of a new table from its input: the columns' names and types, and which of them
// are the primary key and the vector.
#pragma once

#include "lakevec/ingest/create.h"

namespace lakevec {

// How the key was chosen. Unless it is kCertain, `create` refuses rows that repeat a key.
enum class KeySource {
  kCertain,  // The user named it, or it is the row numbers of a matrix.
  kDefault,  // It is `id`, or the key of the table that the rows are from.
  kGuess,
};

// Adds the columns of the first input to `schema`. Those of text files get a type that holds the
// values of all such inputs. Completes the request's key, vector and metric.
KeySource AddColumns(std::vector<Input>& inputs, CreateRequest& request, Schema& schema);

// The type of a text file's column where no table dictates one: the user's choice, or else the
// inferred type. Throws if the inference is ambiguous.
DataType TypeOfText(const std::string& name, const TextStyle& style, const ReadOptions& options);

}  // namespace lakevec
