#include "lakevec/search/hit_table.h"

#include <arrow/array/array_primitive.h>
#include <arrow/chunked_array.h>

#include <algorithm>

namespace lakevec {
namespace {

template <typename Array, typename T>
ResultColumn ColumnOfVector(const char* name, std::vector<T> values) {
  const auto length = std::ssize(values);
  Column array = std::make_shared<Array>(length, arrow::Buffer::FromVector(std::move(values)));
  return {name, /*nullable=*/false, std::make_shared<arrow::ChunkedArray>(std::move(array))};
}

}  // namespace

ResultColumn MakeResultColumn(const char* name, std::vector<float> values) {
  return ColumnOfVector<arrow::FloatArray>(name, std::move(values));
}

ResultColumn MakeResultColumn(const char* name, std::vector<int64_t> values) {
  return ColumnOfVector<arrow::Int64Array>(name, std::move(values));
}

void InsertColumn(std::vector<ResultColumn>& columns, size_t position, ResultColumn column) {
  Require(std::ranges::count(columns, column.name, &ResultColumn::name) == 0,
          "the table has a column '{}' of its own; leave it out of the columns", column.name);
  columns.insert(columns.begin() + static_cast<ptrdiff_t>(position), std::move(column));
}

HitTable::HitTable(const Definition& definition, std::optional<Metric> metric,
                   const SearchRequest& request)
    : definition_(definition), metric_(metric), number_queries_(request.number_queries) {
  if (!request.columns) {
    columns_ = definition_.Select(std::nullopt);
    std::erase_if(columns_, [&](size_t column) {
      const DataType& type = definition_.stored[column].type;
      return type.is_searchable() || type.is_blob();
    });
    return;
  }
  const auto is_added = [&](const std::string& name) {
    return name == kQueryColumn || name == (metric ? kDistanceColumn : kScoreColumn);
  };
  for (const std::string& name : *request.columns) {
    const size_t position = columns_.size() + computed_.size();
    if (name == kPaimonScoreColumn) {
      computed_.emplace_back(position, kPaimonScoreColumn);
    } else if (name == kPositionColumn && !definition_.schema.Find(name)) {
      computed_.emplace_back(position, kPositionColumn);
    } else if (!is_added(name) || definition_.schema.Find(name)) {
      columns_.push_back(definition_.schema.IndexOf(name));
    }
  }
}

std::vector<ResultColumn> HitTable::FetchAndCompute(Context& context, std::span<const Part> parts,
                                                    std::span<const RowRef> rows,
                                                    std::vector<float> distances) const {
  std::vector<ResultColumn> result = FetchColumns(context, definition_, parts, rows, columns_);
  const auto to_scores = [&](std::vector<float> values) {
    for (float& value : values) value = metric_ ? DistanceToScore(*metric_, value) : -value;
    return values;
  };
  for (const auto& [position, name] : computed_) {
    if (std::string_view(name) == kPaimonScoreColumn) {
      InsertColumn(result, position, MakeResultColumn(name, to_scores(distances)));
    } else {
      std::vector<int64_t> positions;
      for (const RowRef row : rows) {
        positions.push_back(parts[row.source].file->first_row_id() + row.position);
      }
      InsertColumn(result, position, MakeResultColumn(name, std::move(positions)));
    }
  }
  if (!metric_) distances = to_scores(std::move(distances));
  InsertColumn(result, result.size(),
               MakeResultColumn(metric_ ? kDistanceColumn : kScoreColumn, std::move(distances)));
  return result;
}

std::shared_ptr<arrow::Table> HitTable::Fetch(Context& context, std::span<const Part> parts,
                                              Hits hits) const {
  return MakeResultTable(FetchAndCompute(context, parts, hits.rows, std::move(hits.distances)),
                         hits.rows.size());
}

std::shared_ptr<arrow::Table> HitTable::Finish(Context& context, std::span<const Part> parts,
                                               Hits hits, Explanation* explanation,
                                               std::vector<ResultColumn> more) const {
  StepMeter fetching(explanation, "fetch");
  if (explanation != nullptr) explanation->hits = hits.size();
  auto result = FetchAndCompute(context, parts, hits.rows, std::move(hits.distances));
  if (number_queries_)
    InsertColumn(result, 0, MakeResultColumn(kQueryColumn, std::move(hits.queries)));
  for (ResultColumn& column : more) InsertColumn(result, result.size(), std::move(column));
  fetching.Finish();
  return MakeResultTable(std::move(result), hits.rows.size());
}

}  // namespace lakevec
