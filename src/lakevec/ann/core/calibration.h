// What was measured about one payload when it was built: how sure a search must be, and how deeply
// it must rerank, to reach a recall, and how well the model fitted the rows. It is stored beside
// the payload, as text properties.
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
    double amount;
  };
  // For each measured k, the amount needed for each recall, by rising recall. Empty if nothing was
  // measured.
  using Curves = std::map<size_t, std::vector<Point>>;

  // The confidence at which a query may stop: see stopping_rule.h.
  Curves confidences;
  // The fixed width that would serve queries like the rows. It sizes the first wave, and estimates
  // a search's cost. An amount above Index::max_width() means that the index cannot reach that
  // recall.
  Curves usual_widths;
  // The least number of candidates to rerank with exact distances.
  Curves rerank_counts;
  // More are reranked if they crowd this close behind the k-th: see StoppingRule::ScaleMargin.
  Curves rerank_margins;
  // The codes for which all the rest was measured: see IvfIndex::ChooseCodes.
  ScanCodes codes = ScanCodes::kBytes;
  // The typical amount by which the index underestimates distances; zero except for ivf-pq. Search
  // adds it, or this level's rows would crowd those of other levels out of a shared shortlist.
  float bias = 0;
  // Ascending: see ann/ivf/irregular_lists.h.
  std::vector<uint32_t> irregular_lists;
  // Ordinals, ascending: see stray_rows.h.
  std::vector<uint32_t> stray_rows;
  // The fit when the model was trained, against which drift is judged.
  std::optional<ModelFit> baseline;

  // The rows' mean squared distance to their centroids, or zero if that is unknown.
  float spread() const { return baseline ? static_cast<float>(baseline->error) : 0; }

  // These interpolate between the measured values of k and recall. Beyond those, and without
  // measurements, they err towards more work.
  double ChooseConfidence(size_t k, double recall, const IndexFacts& index) const;
  size_t ChooseUsualWidth(size_t k, double recall, const Index& index) const;
  size_t ChooseRerankCount(size_t k, double recall, IndexType type) const;
  float ChooseRerankMargin(double recall, const IndexFacts& index) const;

  std::map<std::string, std::string> ToProperties(IndexType type) const;
  // Ignores unknown keys and malformed values, since any engine may have written the properties.
  static Calibration FromProperties(const std::map<std::string, std::string>& properties);
};

// A calibrator never asks for less confidence than this, whatever its sample suggests. Any table
// may hold a minority of rows, or meet queries, that are harder than all that it tried.
double LeastConfidence(double recall, IndexType type);

// The IndexSearch::sign_deviations that lose a negligible part of the misses that `recall` allows.
float SignDeviations(double recall);

}  // namespace lakevec
