#include "lakevec/search/join.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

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

// A left column can be of any type. Arrow's Take lacks a few, which builders have.
Column Repeat(const Column& column, std::span<const RowRef> rows) {
  arrow::UInt32Builder positions;
  for (const RowRef row : rows) Unwrap(positions.Append(row.position));
  const auto taken = arrow::compute::Take(*column, *Unwrap(positions.Finish()));
  return taken.status().IsNotImplemented() ? Gather(column->type(), {&column, 1}, rows)
                                           : Unwrap(taken);
}

}  // namespace

Joiner::Joiner(Context& context, std::shared_ptr<const Version> version, JoinRequest request,
               const arrow::Schema& left)
    : version_(std::move(version)),
      request_(std::move(request)),
      hit_table_(*version_->definition, request_.search) {
  const Definition& definition = *version_->definition;
  request_.search = ResolveRequest(definition, request_.search);
  Filter::Bind(request_.search.where,
               definition.schema);  // Alone, before conditions are added to it.
  for (const auto& [from, to] : request_.match) {
    if (definition.stored[definition.schema.IndexOf(to)].type.is_nested()) {
      Fail(Errc::kInvalidArgument, "match: column '{}' is nested", to);
    }
  }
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
    fields.push_back(
        field->WithName(name)->WithNullable(field->nullable() || request_.keep_unmatched));
  }
  schema_ = arrow::schema(std::move(fields));
}

SearchRequest Joiner::RequestFor(std::span<const Datum> values) const {
  SearchRequest request = request_.search;
  if (values.empty()) return request;
  Where where = request.where.value_or(Where{"TRUE"});
  where.sql = "(" + where.sql + ")";
  const Definition& definition = *version_->definition;
  for (size_t i = 0; i < values.size(); ++i) {
    const Field& field = definition.stored[definition.schema.IndexOf(request_.match[i].second)];
    where.sql += " AND " + Quoted(field.name) + " = ?";
    where.params.push_back(ToLiteral(field.type, values[i]));
  }
  request.where = std::move(where);
  return request;
}

std::shared_ptr<arrow::RecordBatch> Joiner::Join(Context& context, const arrow::RecordBatch& left,
                                                 const Column& vectors,
                                                 const Columns& matches) const {
  const std::vector<RawVector> addresses = VectorAddresses(*vectors);
  std::vector<size_t> match_columns(matches.size());
  std::iota(match_columns.begin(), match_columns.end(), 0);
  RowView match_values(matches, match_columns);
  std::map<std::string, std::vector<uint32_t>> groups;  // Rows that share a filter share a search.
  for (uint32_t row = 0; row < addresses.size(); ++row) {
    if (addresses[row] != nullptr && std::ranges::none_of(match_values[row], IsNull)) {
      groups[SortKey(match_values[row])].push_back(row);
    }
  }

  const Definition& definition = *version_->definition;
  const size_t dim = SearchedDimension(definition);
  std::vector<Part> parts;
  Hits all;
  for (const auto& [key, rows] : groups) {
    std::vector<float> queries(rows.size() * dim);
    for (size_t i = 0; i < rows.size(); ++i) {
      std::memcpy(&queries[i * dim], addresses[rows[i]], dim * sizeof(float));
    }
    const SearchRequest request = RequestFor(match_values[rows.front()]);
    const NearestRows nearest(context, *version_, request);
    const Hits hits = nearest.Find({queries.data(), rows.size(), dim});
    for (size_t i = 0; i < hits.size(); ++i) {
      const RowRef row{static_cast<uint32_t>(parts.size()) + hits.rows[i].source,
                       hits.rows[i].position};
      all.Add(row, hits.distances[i], rows[hits.queries[i]]);
    }
    for (const Part& part : nearest.plan().parts) parts.push_back({part.file});
  }
  all.SortByQuery();

  std::vector<RowRef> left_rows;
  std::vector<RowRef> right_rows;
  for (uint32_t row = 0, hit = 0; row < addresses.size(); ++row) {
    for (; hit < all.size() && all.queries[hit] == row; ++hit) right_rows.push_back({0, hit});
    if (request_.keep_unmatched && right_rows.size() == left_rows.size()) right_rows.emplace_back();
    left_rows.resize(right_rows.size(), {0, row});
  }
  Columns columns;
  for (const Column& column : left.columns()) columns.push_back(Repeat(column, left_rows));
  const auto right = Unwrap(hit_table_.Fetch(context, parts, all)->CombineChunksToBatch());
  for (const Column& column : GatherRows(right->columns(), right_rows)) columns.push_back(column);
  return arrow::RecordBatch::Make(schema_, std::ssize(left_rows), std::move(columns));
}

}  // namespace lakevec
