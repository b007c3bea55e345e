// Reading rows: all of them, those that pass a filter, or those of given keys.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "lakevec/table/version/version.h"

namespace lakevec {

// `filter` may be null.
size_t CountRows(Context& context, const Version& version, const Filter* filter = nullptr);

// Yields a version's rows a batch at a time, in no particular order. For one thread at a time.
class TableScanner {
 public:
  TableScanner(std::shared_ptr<const Version> version, std::vector<size_t> columns,
               const std::optional<Where>& where = std::nullopt);

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  // Null at the end.
  std::shared_ptr<arrow::RecordBatch> Next(Context& context);
  // The same rows, in the engine's own types. Empty at the end.
  Columns NextColumns(Context& context);

 private:
  struct Range {
    Part part;
    uint32_t begin;
    uint32_t end;
  };

  bool QueueNextPart(Context& context);
  // Returns the number of rows that it has put in `batch`, or 0 at the end.
  size_t Read(Context& context, bool as_results, Columns& batch);

  std::shared_ptr<const Version> version_;
  std::vector<size_t> columns_;
  std::shared_ptr<const Filter> filter_;
  std::shared_ptr<arrow::Schema> schema_;
  decltype(Version::buckets)::const_iterator next_bucket_;
  std::deque<Part> parts_;
  std::deque<Range> ranges_;
};

// The result of a lookup by key. `rows` refer to `parts`.
struct FoundRows {
  std::vector<Part> parts;
  std::vector<RowRef> rows;
  std::vector<RowRef> inputs;  // inputs[i].position is the input row whose key found rows[i].
};

// Looks up each row of `keys`, a batch of which only the primary-key columns need be present. The
// result is in the order of the input, and leaves out the keys that are absent.
FoundRows FindRows(Context& context, const Version& version, const Columns& keys);
FoundRows FindRows(Context& context, const Definition& definition,
                   std::span<const BucketReader* const> buckets, const Columns& keys);

// Fetches rows in parallel, in as many batches as keep each of a modest size.
std::shared_ptr<arrow::Table> FetchRows(Context& context, const Definition& definition,
                                        std::span<const Part> parts, std::span<const RowRef> rows,
                                        std::span<const size_t> columns);

}  // namespace lakevec
