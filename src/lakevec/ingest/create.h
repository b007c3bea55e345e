#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/ingest/input.h"
#include "lakevec/table/write/writer.h"

namespace lakevec {

struct CreateRequest {
  // By default that of the table that the rows are from, or "id", or the only column that could be.
  std::vector<std::string> primary_key;
  // The column and the metric are by default that table's too. Otherwise the column is "embedding",
  // or else the only one that holds lists of floats.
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

// Makes a table with the columns of the first input, and loads them all. A failure leaves no table.
Created CreateTable(Context& context, std::string_view location, CreateRequest request,
                    std::vector<Input> inputs, std::shared_ptr<FileSystem> file_system = nullptr);

}  // namespace lakevec
