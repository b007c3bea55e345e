// The nearest-neighbour join: pairs each row of a left stream with its nearest rows of the table.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lakevec/search/hit_table.h"
#include "lakevec/search/search.h"

namespace lakevec {

struct JoinRequest {
  SearchRequest search;
  std::string on;  // The left column of vectors. If empty, it is chosen as for a file of queries.
  bool keep_unmatched = false;  // A left join: a row without hits comes once, with nulls.
  // Pairs of a left column and a table column whose values must be equal. Null matches nothing.
  std::vector<std::pair<std::string, std::string>> match;
  // Appended to a table column's name if the left side has that name too.
  std::string suffix = kRightSuffix;
};

// Joins one batch at a time against one version.
class Joiner {
 public:
  // `scope` is that of `version`.
  Joiner(Context& context, const Version& version, SearchScope scope, JoinRequest request,
         const arrow::Schema& left);

  // The left columns, and then those of the hits.
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  // `vectors` and `matches` are those of the left columns, in the table's types. The result keeps
  // the order of the left rows, in as many batches as Arrow's offsets need.
  arrow::RecordBatchVector Join(Context& context, const arrow::RecordBatch& left,
                                const Column& vectors, const Columns& matches) const;

 private:
  SearchRequest RequestFor(std::span<const Datum> values) const;
  arrow::RecordBatchVector Assemble(const arrow::RecordBatch& left, const Hits& hits,
                                    const arrow::Table& fetched) const;

  SearchScope scope_;
  VectorField field_;
  JoinRequest request_;
  HitTable hit_table_;
  std::shared_ptr<arrow::Schema> schema_;
  mutable std::atomic<bool> has_warned_ = false;
};

}  // namespace lakevec
