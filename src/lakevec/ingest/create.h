// Creates a table from a user's data. It infers the schema, the key and the vector column, sets the
// default options, and loads the rows as the first commit.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/ingest/rows/input.h"
#include "lakevec/table/write/writer.h"

namespace lakevec {

struct CreateRequest {
  // If empty, it is the key of the table that the rows were read from, or else "id", or else a
  // guess.
  std::vector<std::string> primary_key;
  // The column and the metric default to those of the table that the rows were read from. Otherwise
  // the column is "embedding", or else the only one that holds lists of floats.
  IndexRequest index;
  std::optional<int64_t> buckets;
  std::optional<int64_t> expected_rows;  // Chooses the number of buckets.
  std::vector<std::string> partition_by;
  Properties options;
};

struct Created {
  std::shared_ptr<Table> table;
  WriteResult load;
};

// Gives the address of a new table with this schema, as Catalog::Allocate does.
using TableAllocator = std::function<TableAddress(const Schema&)>;

// Adds a catalog's defaults to the request's options, where the request says nothing else.
void ApplyTableDefaults(Properties defaults, CreateRequest& request);

// Makes a table with the columns of the first input, and loads them all. A failure leaves no table.
Created CreateTable(Context& context, const TableAllocator& allocate, CreateRequest request,
                    std::vector<Input> inputs);

}  // namespace lakevec
