// The columns of a new table, and which of them are its key and its vector.
#pragma once

#include "lakevec/ingest/create.h"

namespace lakevec {

enum class KeySource {
  kCertain,  // The user named it, or it is the row numbers of a matrix.
  kDefault,  // It is `id`, or the key of the table that the rows are from.
  kGuess,
};

// Adds the columns of the first input to `schema`. Those of text files get a type that holds the
// values of all such inputs. Completes the request's key, vector and metric.
KeySource AddColumns(std::vector<Input>& inputs, CreateRequest& request, Schema& schema);

// The type that a column of a text file has unless a table says otherwise.
DataType TypeOfText(const std::string& name, const TextStyle& style, const ReadOptions& options);

}  // namespace lakevec
