// The last step of a search: hits become rows.
#pragma once

#include <memory>
#include <optional>

#include "lakevec/search/nearest.h"

namespace lakevec {

// The columns that a request asks for, followed by kDistanceColumn.
class HitTable {
 public:
  // `definition` must outlive it.
  HitTable(const Definition& definition, const SearchRequest& request);

  std::shared_ptr<arrow::Table> Fetch(Context& context, std::span<const Part> parts,
                                      const Hits& hits) const;
  // The same as the result of a search: with kQueryColumn if that was asked for, and explained.
  std::shared_ptr<arrow::Table> Finish(Context& context, std::span<const Part> parts, Hits hits,
                                       Explanation* explanation) const;

 private:
  const Definition& definition_;
  VectorField field_;
  bool number_queries_;
  std::vector<size_t> columns_;
  std::vector<std::pair<int, const char*>> computed_;  // Each with its place.
};

// These throw if the table already has a column of that name.
void InsertColumn(std::shared_ptr<arrow::Table>& table, int place, const char* name,
                  std::vector<float> values);
void InsertColumn(std::shared_ptr<arrow::Table>& table, int place, const char* name,
                  std::vector<int64_t> values);

}  // namespace lakevec
