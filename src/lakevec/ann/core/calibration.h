// What was measured about one payload when it was built: how wide and deep a search must be to
// reach a recall, and how well the model fitted. It is stored beside the payload, as text.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakevec/ann/core/index.h"

namespace lakevec {

// How well centroids describe the rows. For both, lower is better.
struct ModelFit {
  double error = 0;      // The mean squared distance from a row to its centroid.
  double imbalance = 1;  // The size of the average row's list, over the mean size of a list.
};

struct Calibration {
  struct Point {
    double recall;
    size_t amount;
  };
  // By k, and then by rising recall. Empty if nothing was measured.
  using Curves = std::map<size_t, std::vector<Point>>;

  // Lists to probe or nodes to keep. More than the index has means that its codes are too coarse.
  Curves widths;
  // Candidates to rerank.
  Curves depths;
  // How much too small the index's distances are on average, as those of product codes are. Unless
  // it is added, its rows would crowd those of other levels out of a shortlist.
  float bias = 0;
  // The fit when the model was trained, against which drift is judged.
  std::optional<ModelFit> baseline;

  // Without measurements, both err on the large side.
  size_t ChooseNprobe(size_t k, double recall, const Index& index) const;
  size_t ChooseRerankCount(size_t k, double recall, IndexType type) const;

  std::map<std::string, std::string> ToProperties(IndexType type) const;
  // Passes over whatever it does not understand: the properties belong to any engine.
  static Calibration FromProperties(const std::map<std::string, std::string>& properties);
};

}  // namespace lakevec
