// Builds a payload of any type, in two steps. Write produces the file. The caller then finishes the
// file, opens it with OpenIndex, and passes the index to Measure for the calibration that is stored
// beside it. A builder is for one thread, and runs its own work on the context's pool.
#pragma once

#include "lakevec/ann/calibrator.h"
#include "lakevec/ann/graph/graph_builder.h"
#include "lakevec/ann/ivf/ivf_builder.h"

namespace lakevec {

// `context` and `reader` must outlive the builder.
class IndexBuilder {
 public:
  IndexBuilder(Context& context, const VectorReader& reader, const BuildOptions& options)
      : context_(context), options_(options), rows_(context, reader, options) {}

  // The number of rows that have a usable vector, and so are indexed.
  uint64_t rows() const { return rows_.count(); }

  // Writes the payload, without finishing `sink`. With no rows it writes no bytes, as Paimon's Java
  // writer does. `predecessor`, which may be null, offers an IVF model to reuse; a graph ignores
  // it.
  void Write(const Predecessor* predecessor, ByteSink& sink) {
    if (rows() == 0) return;
    if (options_.type == IndexType::kDiskAnn) {
      graph_strays_ = BuildGraph(context_, rows_, options_, sink);
    } else {
      ivf_ = BuildIvf(context_, rows_, options_, predecessor, sink);
    }
  }

  // Calibrates the payload that Write produced. The result is empty below kMinRowsForModel rows.
  // Unless `is_wanted`, that is left out where the cautious defaults cost little: coarse codes
  // would need a very deep rerank, and a graph a very wide beam.
  Calibration Measure(const Index& written, bool is_wanted = true) const {
    if (rows_.held_out().empty()) return {};
    if (!ivf_) {
      Calibration calibration = Calibrate(context_, written, rows_, std::nullopt);
      calibration.stray_rows = graph_strays_;
      return calibration;
    }
    Calibration calibration{.baseline = ivf_->baseline};
    if (is_wanted || HasCoarseCodes(options_.type))
      calibration = Calibrate(context_, written, rows_, ivf_->baseline);
    calibration.irregular_lists = ivf_->irregular_lists;
    calibration.stray_rows = ivf_->stray_rows;
    return calibration;
  }

 private:
  Context& context_;
  BuildOptions options_;
  IndexRows rows_;
  std::optional<IvfFindings> ivf_;
  std::vector<uint32_t> graph_strays_;
};

}  // namespace lakevec
