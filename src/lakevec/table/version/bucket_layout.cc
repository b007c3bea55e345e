#include "lakevec/table/version/bucket_layout.h"

#include <algorithm>

#include "lakevec/table/files/stitched_file.h"

namespace lakevec {

BucketLayout::BucketLayout(std::shared_ptr<Store> store,
                           std::shared_ptr<const Definition> definition, BucketId id,
                           std::vector<ManifestEntry> files, std::vector<IndexFileMeta> index_files)
    : store_(std::move(store)),
      definition_(std::move(definition)),
      id_(std::move(id)),
      files_(std::move(files)),
      index_files_(std::move(index_files)) {
  if (definition_->evolves) {
    ArrangeSlices();
  } else {
    ArrangeRuns();
  }
}

void BucketLayout::ArrangeSlices() {
  const std::vector<Field>& fields = definition_->schema.fields;
  std::vector<EvolvedFile> evolved;
  for (const ManifestEntry& entry : files_) {
    evolved.push_back({&entry.file});
    for (const Field& written :
         WrittenFields(*store_->SchemaOf(definition_, entry.file), entry.file)) {
      const auto field = std::ranges::find(fields, written.id, &Field::id);
      if (field != fields.end()) evolved.back().columns.push_back(field - fields.begin());
    }
  }
  slices_ = SliceByRowId(evolved, definition_->stored.size());

  std::vector<std::shared_ptr<const DataFile>> opened(files_.size());
  const auto open = [&](PartOrigin origin) {
    auto& file = opened[origin.file];
    if (!file) file = store_->OpenDataFile(definition_, id_, files_[origin.file].file);
    return StitchedFile::ColumnSource{file, origin.first};
  };
  for (uint32_t i = 0; i < slices_.size(); ++i) {
    const RowIdSlice& slice = slices_[i];
    std::vector<StitchedFile::ColumnSource> columns(slice.suppliers.size());
    for (size_t c = 0; c < columns.size(); ++c) {
      if (slice.suppliers[c]) columns[c] = open(OriginOf(i, c));
    }
    const auto [anchor, first] = open(OriginOf(i));
    parts_.push_back({std::make_shared<StitchedFile>(*anchor, first, slice.rows, slice.first_id,
                                                     std::move(columns))});
    runs_.push_back({0, i, i + 1});
  }
}

PartOrigin BucketLayout::OriginOf(size_t part, std::optional<size_t> column) const {
  if (!definition_->evolves) return {static_cast<uint32_t>(part), 0};
  const RowIdSlice& slice = slices_[part];
  const uint32_t file = column ? slice.suppliers[*column].value_or(slice.anchor) : slice.anchor;
  return {file, static_cast<uint32_t>(slice.first_id - files_[file].file.first_row_id.value())};
}

void BucketLayout::ArrangeRuns() {
  std::vector<std::pair<ManifestEntry, Part>> files;
  for (ManifestEntry& entry : files_) {
    Part part{store_->OpenDataFile(definition_, id_, entry.file)};
    files.emplace_back(std::move(entry), std::move(part));
  }
  std::ranges::stable_sort(files, [](const auto& a, const auto& b) {
    const int32_t level = a.first.file.level;
    if (level != b.first.file.level) return level > b.first.file.level;
    return level > 0 && a.second.file->min_key() < b.second.file->min_key();
  });
  for (uint32_t i = 0; i < files.size(); ++i) {
    files_[i] = std::move(files[i].first);
    parts_.push_back(std::move(files[i].second));
    const int32_t level = files_[i].file.level;
    if (level == 0 || definition_->is_append() || runs_.empty() || runs_.back().level != level) {
      runs_.push_back({level, i, i, level == 0 && definition_->owned()});
      upper_runs_ += level > 0 ? 1 : 0;
    } else if (parts_[i].file->min_key() <= parts_[i - 1].file->max_key()) {
      Fail(Errc::kCorrupt, "{} and {} are both at level {}, but their keys overlap",
           parts_[i - 1].file->path(), parts_[i].file->path(), level);
    }
    ++runs_.back().end;
  }
}

std::span<const ManifestEntry> BucketLayout::level0_files() const {
  return std::span(files_).subspan(upper_runs_ == 0 ? 0 : runs_[upper_runs_ - 1].end);
}

std::span<const ManifestEntry> BucketLayout::visible_files() const {
  if (id_.bucket < 0) return {};  // Postponed rows are not yet in a real bucket.
  const bool all = !has_level0() || !definition_->unique_above_level0;
  return std::span(files_).first(all ? files_.size() : runs_[upper_runs_].begin);
}

std::span<const Part> BucketLayout::visible_parts() const {
  return definition_->evolves ? parts_ : std::span(parts_).first(visible_files().size());
}

int64_t BucketLayout::next_sequence() const {
  int64_t next = 0;
  for (const ManifestEntry& entry : files_) next = std::max(next, entry.file.max_sequence + 1);
  return next;
}

bool BucketLayout::SameContents(const BucketLayout& other) const {
  return definition_ == other.definition_ && files_ == other.files_ &&
         index_files_ == other.index_files_;
}

}  // namespace lakevec
