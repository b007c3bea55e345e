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

 private:
  const Definition& definition_;
  std::vector<size_t> columns_;
  std::optional<int> score_place_;
};

// These throw if the table already has a column of that name.
void InsertColumn(std::shared_ptr<arrow::Table>& table, int place, const char* name,
                  std::vector<float> values);
void InsertColumn(std::shared_ptr<arrow::Table>& table, int place, const char* name,
                  std::vector<int64_t> values);

}  // namespace lakevec
