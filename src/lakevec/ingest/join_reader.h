// Runs a nearest-neighbour join whose left side is a user's input. It converts each slice to the
// table's types and passes it to Joiner, in pieces small enough to be repeated for the k hits of
// each row.
#pragma once

#include <memory>

#include "lakevec/ingest/rows/input.h"
#include "lakevec/ingest/text/column_names.h"
#include "lakevec/search/join.h"

namespace lakevec {

// Streams the join of a user's data with one version of a table. For one thread at a time.
class JoinReader {
 public:
  // All of `left` must have the same columns.
  JoinReader(Context& context, const Version& version, SearchScope scope, JoinRequest request,
             std::vector<Input> left);

  const std::shared_ptr<arrow::Schema>& schema() const { return joiner_.schema(); }

  // Null at the end.
  std::shared_ptr<arrow::RecordBatch> Next(Context& context);

 private:
  struct LeftMatch {
    int column;  // Of the left side.
    MatchCondition condition;
  };

  InputReader::Bounds MostRows(Context& context) const;
  std::optional<NumberedColumns> ChooseDimensions() const;
  InputSlice Gathered(const InputSlice& slice) const;
  const std::string& VectorName() const { return request_.on.empty() ? field_.name : request_.on; }
  int ChooseOn();
  std::vector<LeftMatch> ChooseMatches() const;
  std::vector<MatchCondition> Conditions() const;
  std::vector<int> ChooseReturned();
  std::vector<Field> TypesOfText() const;
  Column Typed(const InputSlice& slice, int column) const;
  std::shared_ptr<arrow::RecordBatch> Returned(const InputSlice& slice) const;
  void SearchSlice(Context& context, const InputSlice& given);
  Exclusions ReadExclusions(Context& context, const InputSlice& slice,
                            const std::string& name) const;

  std::shared_ptr<const Definition> definition_;
  VectorField field_;
  JoinRequest request_;
  std::vector<Input> inputs_;
  size_t next_input_ = 1;
  int64_t rows_read_ = 0;
  InputReader reader_;
  std::shared_ptr<arrow::Schema> given_;  // The columns of the first input.
  // Set if each dimension of the query vectors has a column. The members below are about the left
  // side after those have been gathered into one.
  std::optional<NumberedColumns> dimensions_;
  InputSlice empty_;
  std::shared_ptr<arrow::Schema> left_;
  // The left column that holds the query vectors.
  int on_;
  std::vector<int> returned_;      // The left columns that the result has.
  std::vector<Field> text_types_;  // Empty unless the left side is text.
  std::vector<LeftMatch> matches_;
  Joiner joiner_;
};

}  // namespace lakevec
