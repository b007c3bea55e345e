// One LSM tree as one snapshot has it. A bucket is its layout of files, together with the two
// things that are derived from that: which files the index covers, and which rows a read sees.
//
// Immutable and thread-safe. Versions share a bucket, and so its caches, until a commit changes it.
#pragma once

#include "lakevec/table/version/bucket_reader.h"

namespace lakevec {

class Bucket : public BucketLayout {
 public:
  // `split_rows` is set if the layout comes from a split, and has that split's row ranges.
  // `earlier`, which may be null, is the same bucket under the same definition at another snapshot.
  explicit Bucket(BucketLayout layout, std::optional<RowRanges> split_rows = std::nullopt,
                  const Bucket* earlier = nullptr);

  const IndexCoverage& coverage() const { return coverage_; }
  const BucketReader& reader() const { return reader_; }

  // Returns a bucket with the same id and definition, but with the given files.
  std::shared_ptr<const Bucket> With(std::vector<ManifestEntry> files,
                                     std::vector<IndexFileMeta> index_files) const;
  // Returns this bucket as it would be after a later commit added `entries`.
  std::shared_ptr<const Bucket> Appending(std::span<const ManifestEntry> entries) const;

 private:
  IndexCoverage coverage_;
  BucketReader reader_;
};

}  // namespace lakevec
