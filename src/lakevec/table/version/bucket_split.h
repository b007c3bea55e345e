// A bucket as one of Paimon's splits, and a split opened as a bucket, which reads no manifest.
#pragma once

#include <span>

#include "lakevec/table/version/bucket.h"

namespace lakevec {

// Describes `files`, which belong to `bucket`, and their deletion vectors as a DataSplit.
DataSplit ToDataSplit(const BucketLayout& bucket, int64_t snapshot_id,
                      std::span<const ManifestEntry> files);

// `earlier` is as for Bucket.
std::shared_ptr<const Bucket> OpenSplitAsBucket(const std::shared_ptr<Store>& store,
                                                const std::shared_ptr<const Definition>& definition,
                                                const VectorSplit& split, const Bucket* earlier);

}  // namespace lakevec
