#include "lakevec/search/join.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>
#include <map>
#include <set>

#include "lakevec/columns/timestamps.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/files/row_sizes.h"
#include "lakevec/table/read/stream_type.h"

namespace lakevec {
namespace {

// A group of `match` with fewer rows than this is searched exactly, whether or not it was planned.
constexpr size_t kLeastRowsOfPlannedGroup = kMinRowsForModel;

// What planning one search costs, as the number of rows that could be put in a MatchIndex
// meanwhile: once, for each bucket, and for each of this many rows.
constexpr size_t kFixedPlanCost = 128;
constexpr size_t kPlanCostOfBucket = 4;
constexpr size_t kRowsPerPlanCost = 4096;

Literal ToLiteral(const DataType& type, const Datum& value) {
  using Kind = Literal::Kind;
  if (type.is_bytes()) return {Kind::kBytes, std::string(std::get<std::string_view>(value))};
  if (type.kind == TypeKind::kBoolean) return {Kind::kBoolean, FormatDatum(type, value)};
  return {type.kind <= TypeKind::kDecimal ? Kind::kNumber : Kind::kText, FormatDatum(type, value)};
}

std::string Quoted(std::string_view name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + "`";
}

// Returns `rows` of a left column; their positions must not decrease. Types that Arrow's Take does
// not support go through Gather.
Column Repeat(const Column& column, std::span<const RowRef> rows) {
  // Take does not check every type's offsets, so a bound on the result's size is checked here.
  constexpr size_t kMaxBytes = std::numeric_limits<int32_t>::max();
  arrow::UInt32Builder positions;
  size_t most_repeats = 0;
  for (size_t i = 0, repeats = 0; i < rows.size(); ++i) {
    Unwrap(positions.Append(rows[i].position));
    repeats = i > 0 && rows[i] == rows[i - 1] ? repeats + 1 : 1;
    most_repeats = std::max(most_repeats, repeats);
  }
  const uint32_t first = rows.front().position;
  const size_t bytes = MemoryBytes(column->Slice(first, rows.back().position - first + 1));
  const bool copies_values = column->type_id() != arrow::Type::DICTIONARY;
  if (copies_values && most_repeats > 1 && bytes * most_repeats > kMaxBytes) throw ColumnOverflow();
  const auto taken = arrow::compute::Take(*column, *Unwrap(positions.Finish()));
  return taken.status().IsNotImplemented() ? Gather(column->type(), {&column, 1}, rows)
                                           : Unwrap(taken);
}

}  // namespace

Joiner::Joiner(Context& context, const Version& version, SearchScope scope, JoinRequest request,
               std::vector<MatchCondition> conditions, const arrow::Schema& left)
    : scope_(std::move(scope)),
      field_(scope_.FieldFor(request.search)),
      request_(std::move(request)),
      hit_table_(scope_, request_.search),
      conditions_(std::move(conditions)) {
  const Definition& definition = *scope_.definition;
  request_.search = ResolveRequest(definition, field_, request_.search);
  // The filter is bound here on its own, so that its errors do not mention the match conditions.
  const auto filter = Filter::Bind(request_.search.where, definition.schema);
  for (const auto& [id, bucket] : version.buckets) {
    for (const Part& part : bucket->visible_parts()) stored_rows_ += part.file->rows();
  }
  plan_cost_ =
      kFixedPlanCost + kPlanCostOfBucket * version.buckets.size() + stored_rows_ / kRowsPerPlanCost;
  arrow::FieldVector fields = left.fields();
  const std::vector<std::string> left_names = left.field_names();
  std::set<std::string> names(left_names.begin(), left_names.end());
  const auto empty = hit_table_.Fetch(context, {}, {});
  for (const auto& field : empty->schema()->fields()) {
    const std::string name =
        field->name() + (left.GetAllFieldIndices(field->name()).empty() ? "" : request_.suffix);
    if (!names.insert(name).second) {
      Fail(Errc::kInvalidArgument, "the result would have two columns '{}'; choose another suffix",
           name);
    }
    const std::optional<size_t> column = definition.schema.Find(field->name());
    const auto type = column ? StreamType(context, version, *column, filter.get()) : field->type();
    fields.push_back(arrow::field(name, type, field->nullable() || request_.keep_unmatched));
  }
  schema_ = arrow::schema(std::move(fields));
}

SearchRequest Joiner::RequestFor(std::span<const Datum> values) const {
  SearchRequest request = request_.search;
  if (values.empty()) return request;
  Where where = request.where.value_or(Where{"TRUE"});
  where.sql = "(" + where.sql + ")";
  const Definition& definition = *scope_.definition;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto& [column, comparison, left_type] = conditions_[i];
    where.sql += fmt::format(" AND {} {} ?", Quoted(definition.stored[column].name), comparison);
    where.params.push_back(ToLiteral(left_type, values[i]));
  }
  request.where = std::move(where);
  return request;
}

void Joiner::CountGroup(Context& context) {
  if (match_index_ || ++groups_planned_ * plan_cost_ <= stored_rows_) return;
  std::vector<size_t> columns;
  for (const MatchCondition& condition : conditions_) {
    if (condition.comparison != "=") return;
    columns.push_back(condition.column);
  }
  try {
    match_index_ = std::make_unique<MatchIndex>(context, scope_, AsExact(request_.search), columns);
  } catch (const Error& error) {
    // The filter may fail for a row that no group matches.
    if (error.code() != Errc::kOutOfMemory && error.code() != Errc::kInvalidArgument) throw;
    plan_cost_ = 0;  // Planning each group gives the same answer.
  }
}

void Joiner::SearchGroup(Context& context, std::span<const Datum> values,
                         std::span<const uint32_t> left_rows, Matrix queries,
                         const Exclusions* exclusions, Found& found) {
  const auto collect = [&](const SearchPlan& plan, const Hits& hits) {
    for (size_t i = 0; i < hits.size(); ++i) {
      const auto& file = plan.parts[hits.rows[i].source].file;
      const auto [known, is_new] = found.part_numbers.try_emplace(file.get(), found.parts.size());
      if (is_new) found.parts.push_back({file});
      found.hits.Add({known->second, hits.rows[i].position}, hits.distances[i],
                     left_rows[hits.queries[i]]);
    }
    if (!has_warned_) has_warned_ = plan.WarnOfRowsLeftOut(context);
  };
  if (!values.empty()) CountGroup(context);
  if (match_index_) {
    const std::span<const uint32_t> rows = match_index_->RowsOf(values);
    if (rows.size() < kLeastRowsOfPlannedGroup)
      return collect(match_index_->plan(),
                     match_index_->nearest().FindAmong(context, rows, queries, exclusions));
  }
  const SearchRequest request = RequestFor(values);
  std::optional<NearestRows> nearest(std::in_place, context, scope_, request);
  if (!values.empty() && nearest->plan().live_rows < kLeastRowsOfPlannedGroup)
    nearest.emplace(context, scope_, AsExact(request));
  collect(nearest->plan(), nearest->Find(queries, exclusions));
}

void Joiner::Search(Context& context, std::shared_ptr<arrow::RecordBatch> left,
                    const Column& vectors, const Columns& matches, const Exclusions* exclusions) {
  const std::vector<RawVector> addresses = VectorAddresses(*vectors);
  RowView match_values(matches, FirstColumns(matches.size()));
  std::map<std::string, std::vector<uint32_t>> groups;  // Rows that share a filter share a search.
  for (uint32_t row = 0; row < addresses.size(); ++row) {
    if (addresses[row] != nullptr && std::ranges::none_of(match_values[row], IsNull)) {
      groups[SortKey(match_values[row])].push_back(row);
    }
  }

  const size_t dim = field_.dim;
  Found found;
  for (const auto& [key, rows] : groups) {
    std::vector<float> queries(rows.size() * dim);
    for (size_t i = 0; i < rows.size(); ++i) {
      std::memcpy(&queries[i * dim], addresses[rows[i]], dim * sizeof(float));
    }
    const auto own = exclusions != nullptr ? std::optional(exclusions->Select(rows)) : std::nullopt;
    SearchGroup(context, match_values[rows.front()], rows, {queries.data(), rows.size(), dim},
                own ? &*own : nullptr, found);
  }
  found.hits.SortByQuery();
  pairs_ = Pair(context, std::move(left), std::move(found));
}

Joiner::Pairs Joiner::Pair(Context& context, std::shared_ptr<arrow::RecordBatch> left,
                           Found found) const {
  Pairs pairs{std::move(left), std::move(found)};
  const Hits& hits = pairs.found.hits;
  for (uint32_t row = 0, hit = 0; row < pairs.left->num_rows(); ++row) {
    for (; hit < hits.size() && hits.queries[hit] == row; ++hit) pairs.hits.push_back(hit);
    if (request_.keep_unmatched && pairs.hits.size() == pairs.left_rows.size()) {
      pairs.hits.push_back(RowRef::kNull);
    }
    pairs.left_rows.resize(pairs.hits.size(), {0, row});
  }
  RowSizes sizes(context, *scope_.definition, pairs.found.parts, hit_table_.columns());
  const auto bytes_of = [&](size_t row) {
    return pairs.hits[row] == RowRef::kNull ? 0 : sizes(hits.rows[pairs.hits[row]]);
  };
  const size_t rows = pairs.hits.size();
  std::ranges::copy(CutIntoBatches(0, rows, rows, context.memory().batch_bytes(), bytes_of),
                    std::back_inserter(pairs.unfetched));
  return pairs;
}

std::shared_ptr<arrow::RecordBatch> Joiner::Next(Context& context) {
  if (fetched_.empty() && !pairs_.unfetched.empty()) {
    std::ranges::move(Fetch(context, pairs_.unfetched.front()), std::back_inserter(fetched_));
    pairs_.unfetched.pop_front();
    if (pairs_.unfetched.empty()) pairs_ = {};
  }
  if (fetched_.empty()) return nullptr;
  auto batch = std::move(fetched_.front());
  fetched_.pop_front();
  return batch;
}

// Returns as many batches as Arrow's offsets need.
arrow::RecordBatchVector Joiner::Fetch(Context& context, const BatchRange& range) const {
  const auto left_rows = std::span(pairs_.left_rows).subspan(range.begin, range.end - range.begin);
  const auto hits = std::span(pairs_.hits).subspan(range.begin, left_rows.size());
  std::vector<size_t> wanted(hits.begin(), hits.end());
  std::erase(wanted, RowRef::kNull);
  const auto table =
      hit_table_.Fetch(context, pairs_.found.parts, pairs_.found.hits.Select(wanted));
  const arrow::Table& fetched = *table;

  // A row of `fetched` is a row of one of its chunks, which are cut alike in all columns.
  std::vector<Columns> chunks(fetched.num_columns());
  std::vector<RowRef> hit_rows;
  arrow::TableBatchReader reader(fetched);
  for (const auto& batch : Unwrap(reader.ToRecordBatches())) {
    const auto chunk = static_cast<uint32_t>(chunks.front().size());
    for (uint32_t row = 0; row < batch->num_rows(); ++row) hit_rows.push_back({chunk, row});
    for (int c = 0; c < batch->num_columns(); ++c) chunks[c].push_back(batch->column(c));
  }

  std::vector<RowRef> right_rows;
  auto next_hit = hit_rows.begin();
  for (const uint32_t hit : hits)
    right_rows.push_back(hit == RowRef::kNull ? RowRef() : *next_hit++);

  arrow::RecordBatchVector batches;
  SplitOnOverflow(0, left_rows.size(), [&](size_t begin, size_t end) {
    const size_t count = end - begin;
    Columns columns;
    for (const Column& column : pairs_.left->columns()) {
      columns.push_back(Repeat(column, left_rows.subspan(begin, count)));
    }
    for (int c = 0; c < fetched.num_columns(); ++c) {
      const auto rows = std::span(right_rows).subspan(begin, count);
      const Column gathered = Gather(fetched.field(c)->type(), chunks[c], rows);
      columns.push_back(CastTimestamps(gathered, *schema_->fields()[columns.size()]));
    }
    batches.push_back(
        arrow::RecordBatch::Make(schema_, static_cast<int64_t>(count), std::move(columns)));
  });
  return batches;
}

}  // namespace lakevec
