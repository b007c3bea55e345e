#include "lakevec/table/side/source_coverage.h"

#include <map>

#include "lakevec/base/parallel_io.h"
#include "lakevec/table/files/stitched_file.h"

namespace lakevec {
namespace {

// One row of a data file. Ordered by file, and then by position.
struct StoredRow {
  std::string_view path;
  int64_t bytes;
  int64_t position;

  static StoredRow Of(const SideSource& source, int64_t offset) {
    return {source.path, source.bytes, source.first + offset};
  }
  bool InSameFile(const StoredRow& other) const {
    return path == other.path && bytes == other.bytes;
  }
  // How many of the `most` rows from this one on lie before the next key of `map`.
  template <typename T>
  int64_t RowsBeforeNext(const std::map<StoredRow, T>& map, int64_t most) const {
    const auto next = map.upper_bound(*this);
    if (next == map.end() || !InSameFile(next->first)) return most;
    return std::min(most, next->first.position - position);
  }

  std::strong_ordering operator<=>(const StoredRow&) const = default;
};

}  // namespace

std::vector<SideSource> SourcesOfParts(const Bucket& bucket, size_t column) {
  const std::string partition = Store::PartitionPath(*bucket.definition(), bucket.id().partition);
  const std::string folder =
      fmt::format("{}{}bucket-{}/", partition, partition.empty() ? "" : "/", bucket.id().bucket);
  std::vector<SideSource> sources;
  for (const Part& part : bucket.visible_parts()) {
    const PartOrigin origin = bucket.OriginOf(sources.size(), column);
    const DataFileMeta& file = bucket.files()[origin.file].file;
    sources.push_back({folder + file.name, part.file->rows(), file.size, origin.first});
  }
  return sources;
}

std::optional<size_t> FindSideColumn(const Definition& definition, const SideColumn& column) {
  const std::vector<Field>& fields = definition.schema.fields;
  const auto field = std::ranges::find(fields, column.field_id, &Field::id);
  if (field == fields.end()) return std::nullopt;
  const DataType& type = field->type;
  const bool fits = column.is_text() ? type.is_text()
                                     : type.is_searchable() &&
                                           (!type.is_float_vector() || type.size == column.dim);
  return fits ? std::optional<size_t>(field - fields.begin()) : std::nullopt;
}

SourceCoverage::SourceCoverage(VersionPtr version, SideColumn column, CoveredRows rows)
    : version_(std::move(version)),
      column_(std::move(column)),
      position_(FindSideColumn(*version_->definition, column_).value()),
      rows_(rows) {
  AddPresentParts();
  AddSegmentSources();
}

void SourceCoverage::AddPresentParts() {
  // Each row at which a listed source begins (true), or that follows one (false).
  std::map<StoredRow, bool> edges;
  for (const SideSegment& segment : column_.segments) {
    for (const SideSource& source : segment.sources) {
      edges[StoredRow::Of(source, 0)] = true;
      edges.try_emplace(StoredRow::Of(source, source.rows), false);
    }
  }
  const auto is_listed = [&](const StoredRow& row) {
    const auto next = edges.upper_bound(row);
    return next != edges.begin() && std::prev(next)->second &&
           row.InSameFile(std::prev(next)->first);
  };
  for (const auto& [id, bucket] : version_->buckets) {
    const std::vector<SideSource> whole = SourcesOfParts(*bucket, position_);
    for (uint32_t part = 0; part < whole.size(); ++part) {
      const SideSource& source = whole[part];
      for (uint32_t first = 0, count = 0; first < source.rows; first += count) {
        const StoredRow row = StoredRow::Of(source, first);
        count = row.RowsBeforeNext(edges, source.rows - first);
        if (rows_ == CoveredRows::kOnlyListed && !is_listed(row)) continue;
        sources_.push_back({source.path, count, source.bytes, row.position});
        origins_.push_back({bucket.get(), part, first});
        files_.parts.push_back({SliceFile(bucket->parts()[part].file, first, count)});
      }
    }
  }
}

void SourceCoverage::AddSegmentSources() {
  std::map<StoredRow, uint32_t> uncovered;  // The parts, by their first rows.
  for (uint32_t part = 0; IsPresent(part); ++part) {
    uncovered[StoredRow::Of(sources_[part], 0)] = part;
  }
  // Returns the part that has the source's rows from `offset` on, or as many of them as it can.
  const auto take_part = [&](const SideSource& source, int64_t offset) -> uint32_t {
    const StoredRow row = StoredRow::Of(source, offset);
    if (const auto present = uncovered.extract(row)) return present.mapped();
    const uint32_t absent = row.RowsBeforeNext(uncovered, source.rows - offset);
    files_.parts.push_back(
        AllHidden(std::make_shared<DataFile>(source.path, absent, version_->definition)));
    return files_.parts.size() - 1;
  };

  for (const SideSegment& stored : column_.segments) {
    if (rows_ == CoveredRows::kOnlyListed && stored.name.empty()) continue;
    IndexSources own{{.level = static_cast<int32_t>(segment_sources_.size())}};
    for (const SideSource& source : stored.sources) {
      for (int64_t offset = 0; offset < source.rows; offset += own.meta.files.back().rows) {
        own.parts.push_back(take_part(source, offset));
        own.meta.files.push_back({source.path, files_.parts[own.parts.back()].file->rows()});
      }
    }
    segment_sources_.push_back(std::move(own));
  }

  std::vector<bool> is_covered(files_.parts.size());
  for (const IndexSources& segment : segment_sources_) {
    for (const uint32_t part : segment.parts) is_covered[part] = true;
  }
  for (uint32_t part = 0; IsPresent(part); ++part) {
    if (is_covered[part]) continue;
    uncovered_parts_.push_back(part);
    uncovered_rows_ += sources_[part].rows;
  }
}

size_t SourceCoverage::PresentRows(const IndexSources& segment) const {
  size_t rows = 0;
  for (const uint32_t part : segment.parts) rows += IsPresent(part) ? sources_[part].rows : 0;
  return rows;
}

void SourceCoverage::AddMergedParts(Context& context, const Bucket& bucket, const LsmTree& selected,
                                    LsmTree& all) const {
  const size_t stored = bucket.visible_parts().size();
  for (size_t i = stored; i < selected.parts.size(); ++i) all.parts.push_back(selected.parts[i]);
  all.own_bytes += selected.own_bytes;
  // A split's rows must have the same numbers under any filter, since candidates are fetched by
  // those. So the merged rows of a partition that fails the filter still take their places.
  if (!selected.parts.empty() || rows_ == CoveredRows::kAll ||
      !bucket.definition()->merges_on_read())
    return;
  const auto visible = bucket.reader().Visible(context);
  for (size_t i = stored; i < visible->parts.size(); ++i)
    all.parts.push_back(AllHidden(visible->parts[i].file));
  all.own_bytes += visible->own_bytes;
}

LsmTree SourceCoverage::SelectRows(Context& context, const Filter* filter) const {
  std::vector<const Bucket*> buckets;
  for (const Origin& origin : origins_) {
    if (buckets.empty() || buckets.back() != origin.bucket) buckets.push_back(origin.bucket);
  }
  std::vector<std::shared_ptr<const LsmTree>> trees(buckets.size());
  ParallelReads(context, version_->store->remote(), buckets.size(),
                [&](size_t b) { trees[b] = buckets[b]->reader().Select(context, filter)->tree(); });

  LsmTree all = files_;
  for (size_t i = 0, b = 0; i < origins_.size(); ++i) {
    const auto [bucket, part, first] = origins_[i];
    if (bucket != buckets[b]) ++b;
    const std::vector<Part>& own = trees[b]->parts;
    const uint32_t rows = all.parts[i].file->rows();
    // A bucket whose partition fails the filter has no parts.
    all.parts[i] = own.empty()
                       ? AllHidden(all.parts[i].file)
                       : Part{all.parts[i].file, SliceHidden(own[part].hidden, first, rows)};
    // Rows that were merged in memory go with their bucket's last stored row, so that exactly one
    // of the splits of a plan has them.
    const auto rest = bucket->visible_parts().subspan(part);
    const auto is_empty = [](const Part& other) { return other.file->rows() == 0; };
    if (first + rows == rest.front().file->rows() &&
        std::ranges::all_of(rest.subspan(1), is_empty)) {
      AddMergedParts(context, *bucket, *trees[b], all);
    }
  }
  return all;
}

std::shared_ptr<const Selection> SourceCoverage::Select(Context& context,
                                                        const Filter* filter) const {
  return selections_.Get(context, filter,
                         [&] { return std::make_shared<LsmTree>(SelectRows(context, filter)); });
}

}  // namespace lakevec
