#include "lakevec/table/side/table_wide_index.h"

#include <algorithm>
#include <cmath>

#include "lakevec/base/bytes.h"
#include "lakevec/table/side/segment_plan.h"

namespace lakevec {
namespace {

// A smaller table is quick to search in any number of buckets.
constexpr size_t kMinRows = 32768;
// A second index doubles the work of indexing, so it must replace at least this many searches
// with one.
constexpr size_t kMinBucketsPerSegment = 3;
// Scanning this many rows, for each unit of the square root of the table's, costs about as much as
// a search of the index does.
constexpr double kUncoveredRowsPerRoot = 4;

// `slack` is the factor by which the table may be smaller or larger than the limits above.
bool HasShapeThatGains(const Version& version, size_t slack) {
  if (version.buckets.size() < kMinBucketsPerSegment) return false;
  const size_t rows = CountStoredRows(version);
  return rows * slack >= kMinRows &&
         version.buckets.size() >=
             kMinBucketsPerSegment * CeilDiv(rows, slack * kMaxSideSegmentRows);
}

}  // namespace

bool IsWhole(const ColumnCoverage& coverage) {
  return std::ranges::none_of(coverage.segments(), [](const Segment& segment) {
    return segment.payload && segment.payload->is_damaged();
  });
}

bool IsWorthStarting(const Version& version) { return HasShapeThatGains(version, 1); }

size_t CountStoredRows(const Version& version) {
  size_t rows = 0;
  for (const auto& [id, bucket] : version.buckets) {
    for (const ManifestEntry& entry : bucket->visible_files()) rows += entry.file.rows;
  }
  return rows;
}

std::optional<SideColumn> DeclareTableWideIndex(const Version& version) {
  const Definition& definition = *version.definition;
  if (!definition.owned() || !definition.index || !definition.options.table_wide_index ||
      !HasShapeThatGains(version, 2)) {
    return std::nullopt;
  }
  // A graph takes too long to build twice.
  const IndexDefinition& index = *definition.index;
  if (FindIndexType(index.type).value_or(IndexType::kDiskAnn) == IndexType::kDiskAnn)
    return std::nullopt;
  // The options of Paimon's index, such as nlist, were chosen for one bucket, and are not copied.
  return SideColumn{.field_id = index.field_id,
                    .dim = static_cast<int32_t>(index.dim),
                    .metric = std::string(MetricName(index.metric)),
                    .type = index.type,
                    .is_table_wide = true};
}

bool IsSameIndex(const SideColumn& column, const SideColumn& declared) {
  const auto settings = [](const SideColumn& c) {
    return std::tie(c.field_id, c.dim, c.metric, c.type, c.options, c.is_table_wide);
  };
  return settings(column) == settings(declared);
}

std::shared_ptr<const ColumnCoverage> FindTableWideIndex(Context& context,
                                                         const VersionPtr& version,
                                                         SideIndex& side) {
  const std::optional<SideColumn> declared = DeclareTableWideIndex(*version);
  if (!declared) return nullptr;
  // A complete index changes only after a commit, which brings a new version. So storage need not
  // be asked.
  auto coverage = side.LastCoverage(version, declared->field_id);
  if (coverage && IsSameIndex(coverage->column(), *declared) && coverage->uncovered_rows() == 0 &&
      IsWhole(*coverage)) {
    return coverage;
  }
  const auto view = side.Current(context, *version);
  const SideColumn* column = view->Find(declared->field_id);
  if (column == nullptr || !IsSameIndex(*column, *declared)) return nullptr;
  coverage = side.Cover(version, view, *column);
  const double most =
      kUncoveredRowsPerRoot * std::sqrt(static_cast<double>(CountStoredRows(*version)));
  return static_cast<double>(coverage->uncovered_rows()) <= most && IsWhole(*coverage) ? coverage
                                                                                       : nullptr;
}

// The work of a search grows as the square root of an index's rows, and as the square root of the
// ratio of all rows to live ones. So the costs are searched / sqrt(all) and sqrt(all / searched).
bool TableWideIsCheaper(size_t searched, size_t all) {
  return std::pow(static_cast<double>(searched), 1.5) > static_cast<double>(all);
}

}  // namespace lakevec
