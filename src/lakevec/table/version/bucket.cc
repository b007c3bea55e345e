#include "lakevec/table/version/bucket.h"

namespace lakevec {

Bucket::Bucket(BucketLayout layout, std::optional<RowRanges> split_rows, const Bucket* earlier)
    : BucketLayout(std::move(layout)),
      coverage_(*this, /*may_be_pruned=*/split_rows.has_value()),
      reader_(*this,
              split_rows ? std::optional(RowMask{std::move(*split_rows), coverage_.pruned_files()})
                         : std::nullopt,
              earlier != nullptr ? &earlier->reader_ : nullptr) {}

std::shared_ptr<const Bucket> Bucket::With(std::vector<ManifestEntry> files,
                                           std::vector<IndexFileMeta> index_files) const {
  return std::make_shared<Bucket>(
      BucketLayout(shared_store(), definition(), id(), std::move(files), std::move(index_files)),
      std::nullopt, this);
}

std::shared_ptr<const Bucket> Bucket::Appending(std::span<const ManifestEntry> entries) const {
  std::vector<ManifestEntry> all = files();
  all.insert(all.end(), entries.begin(), entries.end());
  return With(std::move(all), index_files());
}

}  // namespace lakevec
