// What was measured about one payload when it was built: the nprobe and the rerank count that a
// search needs to reach a recall, and how well the model fitted the rows. It is stored beside the
// payload, as text properties.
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
  double error = 0;  // The mean squared distance from a row to its centroid.
  // The size of a random row's list, divided by the mean list size. It is 1 if all lists are equal.
  double imbalance = 1;
};

struct Calibration {
  struct Point {
    double recall;
    size_t amount;
  };
  // For each measured k, the amount needed for each recall, by rising recall. Empty if nothing was
  // measured.
  using Curves = std::map<size_t, std::vector<Point>>;

  // The number of lists to probe or, for a graph, the beam width. An amount above
  // Index::max_nprobe() means that the index cannot reach that recall.
  Curves nprobes;
  // The number of candidates to rerank with exact distances.
  Curves rerank_counts;
  // The typical amount by which the index underestimates distances; zero except for ivf-pq. Search
  // adds it, or this level's rows would crowd those of other levels out of a shared shortlist.
  float bias = 0;
  // The fit when the model was trained, against which drift is judged.
  std::optional<ModelFit> baseline;

  // Both interpolate between the measured values of k and recall, and extrapolate beyond them.
  // Without measurements they return generous defaults.
  size_t ChooseNprobe(size_t k, double recall, const Index& index) const;
  size_t ChooseRerankCount(size_t k, double recall, IndexType type) const;

  std::map<std::string, std::string> ToProperties(IndexType type) const;
  // Ignores unknown keys and malformed values, since any engine may have written the properties.
  static Calibration FromProperties(const std::map<std::string, std::string>& properties);
};

}  // namespace lakevec
