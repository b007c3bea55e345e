// Builds a payload of any type, and then measures it.
#pragma once

#include "lakevec/ann/calibrator.h"
#include "lakevec/ann/graph/graph_builder.h"
#include "lakevec/ann/ivf/ivf_builder.h"

namespace lakevec {

// `context` and `reader` must outlive it.
class IndexBuilder {
 public:
  IndexBuilder(Context& context, const VectorReader& reader, const BuildOptions& options)
      : context_(context), options_(options), rows_(context, reader, options) {}

  uint64_t rows() const { return rows_.count(); }

  // Writes the payload, without finishing `sink`. With no rows it is empty, as Java's is. A graph
  // owes nothing to a predecessor.
  void Write(const Predecessor* predecessor, ByteSink& sink) {
    if (rows() == 0) return;
    if (options_.type == IndexType::kDiskAnn) {
      BuildGraph(context_, rows_, options_, sink);
    } else {
      baseline_ = BuildIvf(context_, rows_, options_, predecessor, sink);
    }
  }

  // Measures the payload that was written.
  Calibration Measure(const Index& written) const {
    if (rows_.held_out().empty()) return {};
    Calibration calibration = Calibrate(context_, written, rows_);
    calibration.baseline = baseline_;
    return calibration;
  }

 private:
  Context& context_;
  BuildOptions options_;
  IndexRows rows_;
  std::optional<ModelFit> baseline_;
};

}  // namespace lakevec
