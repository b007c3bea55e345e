// A payload is one vector index file. It is opened on first use, checked against what it should
// be, and cached. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "lakevec/ann/core/calibration.h"
#include "lakevec/table/files/part.h"

namespace lakevec {

struct PayloadSpec {
  size_t dim;
  Metric metric;
  std::string type;  // As declared. A payload of few rows may be of another.
};

class Payload {
 public:
  // `ordinals` is the total row count of the data files that the index was built from.
  Payload(DataFile::Opener open, PayloadSpec spec, uint32_t ordinals)
      : open_(std::move(open)), spec_(std::move(spec)), ordinals_(ordinals) {}

  // Refuses a file whose metric or dimension is not the table's: its ranking would be wrong.
  std::shared_ptr<const Index> Open(Context& context) const;

  // Whether the payload was built before the table's metric changed. Such payloads exist between
  // storing the new schema and replacing them, and searches scan their levels exactly meanwhile.
  bool HasFormerMetric(Context& context) const;

  // Every version of a bucket needs each payload's calibration, so `parse` runs only the first
  // time.
  const Calibration& CalibrationOnce(const std::function<Calibration()>& parse) const {
    std::call_once(calibrated_, [&] { calibration_ = parse(); });
    return calibration_;
  }

  // The payload of a side or global index is marked once a read of it has failed for good. Its rows
  // are then scanned.
  bool is_damaged() const { return is_damaged_; }
  void MarkDamaged() const { is_damaged_ = true; }

 private:
  std::shared_ptr<const Index> Load(Context& context) const;

  DataFile::Opener open_;
  PayloadSpec spec_;
  uint32_t ordinals_;
  Cached<Index> index_;
  mutable std::once_flag calibrated_;
  mutable Calibration calibration_;
  mutable std::atomic<bool> has_table_metric_ = false;  // Also false before the first Load.
  mutable std::atomic<bool> is_damaged_ = false;
};

}  // namespace lakevec
