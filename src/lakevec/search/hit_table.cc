#include "lakevec/search/hit_table.h"

#include <arrow/array/array_primitive.h>
#include <arrow/table.h>

#include "lakevec/io/arrow_status.h"
#include "lakevec/table/read/scan.h"

namespace lakevec {
namespace {

template <typename Array, typename T>
Column ToColumn(std::vector<T> values) {
  const auto length = std::ssize(values);
  return std::make_shared<Array>(length, arrow::Buffer::FromVector(std::move(values)));
}

}  // namespace

void InsertColumn(std::shared_ptr<arrow::Table>& table, int position, const std::string& name,
                  const Column& column, bool nullable) {
  if (table->schema()->GetFieldIndex(name) >= 0) {
    Fail(Errc::kInvalidArgument,
         "the table has a column '{}' of its own; leave it out of the columns", name);
  }
  table = Unwrap(table->AddColumn(position, arrow::field(name, column->type(), nullable),
                                  std::make_shared<arrow::ChunkedArray>(column)));
}

void InsertColumn(std::shared_ptr<arrow::Table>& table, int position, const char* name,
                  std::vector<float> values) {
  InsertColumn(table, position, name, ToColumn<arrow::FloatArray>(std::move(values)));
}

void InsertColumn(std::shared_ptr<arrow::Table>& table, int position, const char* name,
                  std::vector<int64_t> values) {
  InsertColumn(table, position, name, ToColumn<arrow::Int64Array>(std::move(values)));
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
    const int position = static_cast<int>(columns_.size() + computed_.size());
    if (name == kPaimonScoreColumn) {
      computed_.emplace_back(position, kPaimonScoreColumn);
    } else if (name == kPositionColumn && !definition_.schema.Find(name)) {
      computed_.emplace_back(position, kPositionColumn);
    } else if (!is_added(name) || definition_.schema.Find(name)) {
      columns_.push_back(definition_.schema.IndexOf(name));
    }
  }
}

std::shared_ptr<arrow::Table> HitTable::Fetch(Context& context, std::span<const Part> parts,
                                              const Hits& hits) const {
  auto table = FetchRows(context, definition_, parts, hits.rows, columns_);
  const auto scores = [&] {
    std::vector<float> values = hits.distances;
    for (float& value : values) value = metric_ ? DistanceToScore(*metric_, value) : -value;
    return values;
  };
  for (const auto& [position, name] : computed_) {
    if (std::string_view(name) == kPaimonScoreColumn) {
      InsertColumn(table, position, name, scores());
    } else {
      std::vector<int64_t> positions;
      for (const RowRef row : hits.rows) {
        positions.push_back(parts[row.source].file->first_row_id() + row.position);
      }
      InsertColumn(table, position, name, std::move(positions));
    }
  }
  InsertColumn(table, table->num_columns(), metric_ ? kDistanceColumn : kScoreColumn,
               metric_ ? hits.distances : scores());
  return table;
}

std::shared_ptr<arrow::Table> HitTable::Finish(Context& context, std::span<const Part> parts,
                                               Hits hits, Explanation* explanation) const {
  StepMeter fetching(explanation, "fetch");
  auto table = Fetch(context, parts, hits);
  if (explanation != nullptr) explanation->hits = hits.size();
  if (number_queries_) InsertColumn(table, 0, kQueryColumn, std::move(hits.queries));
  fetching.Finish();
  return table;
}

}  // namespace lakevec
