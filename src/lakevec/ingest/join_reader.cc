#include "lakevec/ingest/join_reader.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "lakevec/base/text.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr size_t kBytesPerHit = 128;  // A guess at its other columns.

int LeftColumn(const arrow::Schema& left, const std::string& name) {
  if (const int column = left.GetFieldIndex(name); column >= 0) return column;
  Fail(Errc::kInvalidArgument, "the left side has no one column '{}'; {}", name,
       Suggest(name, left.field_names()));
}

Column Converted(const arrow::RecordBatch& batch, int column, Field like, int64_t first_row) {
  like.name = batch.column_name(column);
  like.type.nullable = true;
  return ConvertColumn(batch.column(column), like, first_row);
}

}  // namespace

JoinReader::JoinReader(Context& context, std::shared_ptr<const Version> version,
                       JoinRequest request, std::vector<Input> left)
    : definition_(version->definition),
      request_(std::move(request)),
      inputs_(std::move(left)),
      reader_(inputs_.at(0)),
      left_(reader_.schema()),
      joiner_(context, std::move(version), request_, *left_) {
  // Wrong names fail now, and not at the first read.
  reader_.Blaming([&] { JoinBatch(context, *Unwrap(arrow::RecordBatch::MakeEmpty(left_))); });
}

std::shared_ptr<arrow::RecordBatch> JoinReader::JoinBatch(Context& context,
                                                          const arrow::RecordBatch& batch) const {
  if (!batch.schema()->Equals(*left_)) {
    Fail(Errc::kInvalidArgument, "its columns are not those of the first file");
  }
  const Field& searched = definition_->stored[SearchedColumn(*definition_)];
  const int on = request_.on.empty() ? FindVectorColumn(*left_, searched.name)
                                     : LeftColumn(*left_, request_.on);
  Columns matches;
  for (const auto& [from, to] : request_.match) {
    const Field& field = definition_->stored[definition_->schema.IndexOf(to)];
    matches.push_back(Converted(batch, LeftColumn(*left_, from), field, reader_.first_row()));
  }
  return joiner_.Join(context, batch, Converted(batch, on, searched, reader_.first_row()), matches);
}

// Each left row comes k times, beside a hit, which has the vector only if columns are named.
InputReader::Bounds JoinReader::MostRows(Context& context) const {
  const auto k = std::clamp<size_t>(request_.search.k, 1, kMaxSearchedRows);
  const size_t hit_bytes =
      kBytesPerHit +
      (request_.search.columns
           ? definition_->stored[SearchedColumn(*definition_)].type.size * sizeof(float)
           : 0);
  const size_t share = context.memory().lookahead() / k;
  return {static_cast<int64_t>(share / hit_bytes), static_cast<int64_t>(share)};
}

std::shared_ptr<arrow::RecordBatch> JoinReader::Next(Context& context) {
  std::shared_ptr<arrow::RecordBatch> batch;
  while (!(batch = reader_.Next(MostRows(context)))) {
    if (next_input_ == inputs_.size()) return nullptr;
    reader_ = InputReader(inputs_[next_input_++]);
  }
  context.BeginCount("joining", std::exchange(rows_read_, rows_read_ + batch->num_rows()));
  reader_.Blaming([&] { batch = JoinBatch(context, *batch); });
  return batch;
}

}  // namespace lakevec
