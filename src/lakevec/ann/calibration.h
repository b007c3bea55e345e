// What was measured about one payload when it was built: how wide a search must be to reach a
// recall, and how well the model fitted. It is stored beside the payload, as text.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakevec/ann/ivf_index.h"
#include "lakevec/ann/vector_reader.h"

namespace lakevec {

// How well centroids describe the rows. For both, lower is better.
struct ModelFit {
  double error = 0;      // The mean squared distance from a row to its centroid.
  double imbalance = 1;  // The size of the average row's list, over the mean size of a list.
};

struct Calibration {
  struct Width {
    double recall;
    size_t nprobe;
  };

  // By k, and then by rising recall. Empty if nothing was measured.
  std::map<size_t, std::vector<Width>> widths;
  // How many times k candidates must be reranked for int8 rounding to cost no recall.
  size_t refine = 2;
  // The fit when the model was trained, against which drift is judged.
  std::optional<ModelFit> baseline;

  // The lists to probe. Without measurements the answer errs on the wide side.
  size_t ChooseProbes(size_t k, double recall, size_t lists) const;

  std::map<std::string, std::string> ToProperties() const;
  // Passes over whatever it does not understand: the properties belong to any engine.
  static Calibration FromProperties(const std::map<std::string, std::string>& properties);
};

// Measures `index` with some of its own rows as queries, each leaving itself out. They must not
// have been trained on. `list_of` gives each ordinal's list.
Calibration Calibrate(Context& context, const IvfIndex& index, const VectorReader& reader,
                      std::span<const uint32_t> list_of, Matrix queries,
                      std::span<const uint32_t> query_ordinals);

}  // namespace lakevec
