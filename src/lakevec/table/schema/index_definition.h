// The table options that declare a primary-key vector index, and Paimon's rules for them.
#pragma once

#include <optional>
#include <string>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/format/schema.h"
#include "lakevec/table/schema/options.h"
#include "lakevec/table/schema/table_options.h"

namespace lakevec {

// Among several vector columns, the one that is indexed unless the user names another.
inline constexpr const char* kUsualVectorColumn = "embedding";
inline constexpr const char* kDefaultIndexType = "ivf-sq";

struct IndexDefinition {
  size_t column = 0;
  int32_t field_id = 0;
  size_t dim = 0;
  std::string type;  // As declared. It need not be one that lakevec implements.
  Metric metric = Metric::kInnerProduct;
  Properties build_options;  // Resolved as Java resolves them, and without their prefixes.

  // Empty if the schema declares no index. Throws kInvalidArgument if it breaks one of the rules.
  static std::optional<IndexDefinition> Resolve(const Schema& schema, const TableOptions& table);

  // Throws if lakevec cannot build this index.
  BuildOptions ToBuildOptions() const;
};

// What a user asks for. Empty members take their defaults.
struct IndexRequest {
  std::string column;
  std::string metric;
  std::string type;  // "none" records the metric, but declares no index.
  Properties options;
};

// How to build an index that the table's options do not declare. Throws if lakevec cannot.
BuildOptions SideBuildOptions(const std::string& type, Metric metric, size_t dim,
                              const Properties& options);

// Whether Paimon's rules allow its own vector index on the column.
bool AllowsPaimonIndex(const Schema& schema, const TableOptions& table, const Field& field);

// Adds the options that declare the index. Those already in `schema` must agree with the request.
void DeclareIndex(const IndexRequest& request, Schema& schema);

// Removes the options that declare `index`, except its metric, and returns them as a request.
IndexRequest UndeclareIndex(const IndexDefinition& index, Schema& schema);

// Adds lakevec's defaults for an indexed table, keeping any value that `options` already has.
void AddIndexDefaults(Properties& options);

// The option that holds a column's metric.
std::string MetricKey(const std::string& column);

}  // namespace lakevec
