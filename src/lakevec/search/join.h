// The nearest-neighbour join: pairs each row of a left stream with its nearest rows of the table.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lakevec/search/hit_table.h"
#include "lakevec/search/match_index.h"
#include "lakevec/search/search.h"

namespace lakevec {

struct JoinRequest {
  SearchRequest search;
  std::string on;  // The left column of vectors. If empty, it is chosen as for a file of queries.
  bool keep_unmatched = false;  // A left join: a row without hits comes once, with nulls.
  // Pairs of a left column and a table column whose values must be equal, unless the left name
  // is followed by another comparison, as in "budget >=". Null matches nothing.
  std::vector<std::pair<std::string, std::string>> match;
  // Appended to a table column's name if the left side has that name too.
  std::string suffix = kRightSuffix;
  std::optional<std::string> exclude;  // A left column of lists of keys that its row may not get.
  // The left columns to return, by default all. The others can still serve `on`, `match` and
  // `exclude`.
  std::optional<std::vector<std::string>> left_columns;
};

// One pair of a request's `match`. A hit must pass: its `column`, `comparison`, the left value.
struct MatchCondition {
  size_t column = 0;
  std::string_view comparison = "=";  // An operator of SQL. It points to a constant.
  DataType left_type;                 // For an equality, the column's own.
};

// Joins one batch at a time against one version. For one thread at a time.
class Joiner {
 public:
  // `scope` is that of `version`.
  Joiner(Context& context, const Version& version, SearchScope scope, JoinRequest request,
         std::vector<MatchCondition> conditions, const arrow::Schema& left);

  // The left columns, and then those of the hits.
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  // Finds the hits of a left batch, whose joined rows Next then gives. `left` has the columns to
  // return. `vectors` has the table's type, and `matches` has the left values of each condition.
  // `exclusions`, which may be null, are by left row.
  void Search(Context& context, std::shared_ptr<arrow::RecordBatch> left, const Column& vectors,
              const Columns& matches, const Exclusions* exclusions);
  // Fetches the next joined rows, in the order of the left ones. Null once all have been given.
  std::shared_ptr<arrow::RecordBatch> Next(Context& context);

 private:
  // The hits of one batch, and the files that they refer to.
  struct Found {
    Hits hits;
    std::vector<Part> parts;
    std::map<const DataFile*, uint32_t> part_numbers;
  };

  // The joined rows of one left batch, before the hits' columns are fetched.
  struct Pairs {
    std::shared_ptr<arrow::RecordBatch> left;
    Found found;
    std::vector<RowRef> left_rows;  // By joined row.
    std::vector<uint32_t> hits;     // By joined row. RowRef::kNull for a left row without any.
    std::deque<BatchRange> unfetched;
  };

  void SearchGroup(Context& context, std::span<const Datum> values,
                   std::span<const uint32_t> left_rows, Matrix queries,
                   const Exclusions* exclusions, Found& found);
  void CountGroup(Context& context);
  SearchRequest RequestFor(std::span<const Datum> values) const;
  Pairs Pair(Context& context, std::shared_ptr<arrow::RecordBatch> left, Found found) const;
  arrow::RecordBatchVector Fetch(Context& context, const BatchRange& range) const;

  SearchScope scope_;
  VectorField field_;
  JoinRequest request_;
  HitTable hit_table_;
  std::shared_ptr<arrow::Schema> schema_;
  bool has_warned_ = false;
  std::vector<MatchCondition> conditions_;
  // Planning a search for each group of `match` costs about as much as indexing `plan_cost_` rows.
  // Once that has added up to the table's `stored_rows_`, `match_index_` is built, provided that
  // all conditions are equalities.
  size_t plan_cost_ = 0;
  size_t stored_rows_ = 0;
  size_t groups_planned_ = 0;
  std::unique_ptr<MatchIndex> match_index_;
  Pairs pairs_;
  std::deque<std::shared_ptr<arrow::RecordBatch>> fetched_;  // Not yet returned.
};

}  // namespace lakevec
