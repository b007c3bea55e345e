// Users' data as a front end hands it over: rows, keys or queries, in any types. Nothing is read
// until an operation needs it, and it can be read only once.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "lakevec/ingest/load.h"
#include "lakevec/ingest/rows/input.h"
#include "lakevec/search/search.h"

namespace lakevec::engine {

class Data {
 public:
  // Files, folders, patterns, or "-" for standard input: see FileInputs.
  static Data Files(std::vector<std::string> paths, ReadOptions options = {});
  static Data Arrow(InputBatches stream, ReadOptions options = {});
  // Keys as people type them. The parts of a compound key are separated by commas.
  static Data KeysAsText(std::vector<std::string> keys);

  // The rest is for the engine.

  std::vector<Input> Inputs() const;
  BatchSource Rows(Supplies supplies) const { return ToBatches(Inputs(), supplies); }
  BatchSource Keys() const;
  // Turns what reading has skipped or assumed, since the last call, into warnings. Returns the
  // number of rows skipped.
  int64_t Report(Context& context) const;

 private:
  struct KeyTexts {
    std::vector<std::string> keys;
  };
  using Contents = std::variant<std::vector<std::string>, InputBatches, KeyTexts>;

  Data(Contents contents, ReadOptions options);

  Contents contents_;
  ReadOptions options_;
};

// Vectors, or the keys of the rows whose vectors are meant.
using QuerySource = std::variant<Matrix, Data>;

// Row-major vectors that own their values.
struct QueryVectors {
  std::vector<float> values;
  size_t dim = 0;

  Matrix matrix() const { return {values.data(), values.size() / dim, dim}; }

  // Reads the column that is named like `field`, or else the only column of vectors.
  static QueryVectors Read(Context& context, const VectorField& field, const Data& rows);
};

// Calls `search` with `source` in the search layer's form, and reports on the reading of any keys.
std::shared_ptr<arrow::Table> WithQueries(
    Context& context, const QuerySource& source,
    const std::function<std::shared_ptr<arrow::Table>(const Queries&)>& search);

}  // namespace lakevec::engine
