#include "lakevec/ann/sample_queries.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "lakevec/ann/scan/exact_scan.h"

namespace lakevec {
namespace {

// One in this many queries is a mixture.
constexpr size_t kQueriesPerMixture = 3;

// How far a mixture lies from the rows' mean, as a share of how far a row does. A query is the
// harder the nearer it is to that mean, where all clusters are about equally far.
constexpr float kMixtureRadius = 0.55F;

// A row's near duplicates are far easier to find than the neighbours of a real query, which has no
// duplicates in the table. So a neighbour is left out as a copy if its distance from the row is
// below this fraction of the last neighbour's.
constexpr float kCopyDistance = 0.3F;
constexpr size_t kMaxCopies = 50;

// Fills in all but the neighbours.
SampleQueries DrawQueries(const IndexRows& rows, const IndexFacts& index) {
  const Metric metric = index.metric;
  SampleQueries sample{.dim = rows.dim()};
  const auto add = [&](float* query, uint32_t own_ordinal) {
    if (metric == Metric::kCosine) Normalize(query, sample.dim);
    // Under inner product and cosine, all rows are equally near to a zero query, so skip it.
    if (metric != Metric::kL2 && SquaredNorm(query, sample.dim) == 0) return;
    sample.values.insert(sample.values.end(), query, query + sample.dim);
    sample.own_ordinals.push_back(own_ordinal);
  };
  const std::span<const uint32_t> ordinals = rows.held_out();
  std::vector<float> fetched = rows.Fetch(ordinals);
  const size_t mixtures = ordinals.size() / kQueriesPerMixture;
  const Matrix held_out{fetched.data(), ordinals.size(), sample.dim};
  std::vector<float> mixed = MixRows(held_out, mixtures);
  for (size_t i = 0; i < ordinals.size() - mixtures; ++i)
    add(&fetched[i * sample.dim], ordinals[i]);
  sample.row_queries = sample.own_ordinals.size();
  for (size_t i = 0; i < mixtures; ++i) add(&mixed[i * sample.dim], SampleQueries::kNoRow);
  sample.mixtures = sample.own_ordinals.size() - sample.row_queries;
  // A midpoint's hits lie in two distant places. IVF ranks the centroids of both, but a walk of a
  // graph may settle in one.
  if (index.type != IndexType::kDiskAnn) return sample;
  for (size_t i = 0; i + 1 < held_out.rows; i += 2) {
    add(Mean(held_out.Slice(i, i + 2)).data(), SampleQueries::kNoRow);
  }
  sample.midpoints = sample.own_ordinals.size() - sample.row_queries - sample.mixtures;
  // Where only its direction counts, a difference cancels what all rows share. Its hits are then
  // outlying rows, which are the hardest for a walk to reach.
  if (metric == Metric::kL2) return sample;
  std::vector<float> difference(sample.dim);
  for (size_t i = 0; i + 1 < held_out.rows; i += 2) {
    for (size_t j = 0; j < sample.dim; ++j)
      difference[j] = (held_out.row(i)[j] - held_out.row(i + 1)[j]) / 2;
    add(difference.data(), SampleQueries::kNoRow);
  }
  return sample;
}

void ScanRows(Context& context, const IndexRows& rows, Metric metric, Matrix queries,
              Shortlists& out) {
  context.BeginStage("calibrating", rows.reader().ordinals(), "rows", queries.rows);
  rows.reader().Read(context, [&](uint32_t first, std::span<const RawVector> batch) {
    const auto gather = [&](size_t at, size_t end, size_t limit, GatheredRows& gathered) {
      for (; at < end && gathered.vectors.size() < limit; ++at) {
        if (batch[at] == nullptr) continue;
        gathered.vectors.push_back(batch[at]);
        gathered.numbers.push_back(first + at);
      }
      return at;
    };
    ScanExactly(context, metric, queries, {batch.size(), batch.size(), gather}, out);
  });
}

size_t CountCopies(Metric metric, std::span<const float> query,
                   std::span<const Candidate> nearest) {
  const float own = metric == Metric::kInnerProduct ? -SquaredNorm(query.data(), query.size()) : 0;
  const auto gap = [&](Candidate row) { return std::abs(row.distance() - own); };
  size_t copies = 0;
  while (copies < kMaxCopies && gap(nearest[copies]) < kCopyDistance * gap(nearest.back())) {
    ++copies;
  }
  return copies;
}

}  // namespace

std::vector<float> MixRows(Matrix rows, size_t count) {
  std::vector<float> mixed;
  if (rows.rows == 0) return mixed;
  const std::vector<float> mean = Mean(rows);
  const float weight = kMixtureRadius / std::sqrt(static_cast<float>(rows.rows));
  std::mt19937 random(1);
  for (size_t q = 0; q < count; ++q) {
    mixed.insert(mixed.end(), mean.begin(), mean.end());
    float* query = &mixed[q * rows.dim];
    for (size_t i = 0; i < rows.rows; ++i) {
      const float share = random() % 2 == 0 ? weight : -weight;
      for (size_t j = 0; j < rows.dim; ++j) query[j] += share * (rows.row(i)[j] - mean[j]);
    }
    for (size_t j = 0; j < rows.dim; ++j)
      query[j] = std::clamp(query[j], -kMaxMagnitude, kMaxMagnitude);
  }
  return mixed;
}

SampleQueries MakeSampleQueries(Context& context, const IndexRows& rows, const IndexFacts& index,
                                size_t depth) {
  const Metric metric = index.metric;
  SampleQueries sample = DrawQueries(rows, index);
  const size_t count = sample.own_ordinals.size();
  sample.neighbors.resize(count);
  sample.left_out.resize(count);
  Shortlists found(count, depth + 1);
  ScanRows(context, rows, metric, sample.matrix(), found);
  for (size_t q = 0; q < count; ++q) {
    std::vector<Candidate>& nearest = sample.neighbors[q] = found.Take(q);
    std::erase_if(nearest, [&](Candidate row) { return row.row() == sample.own_ordinals[q]; });
    nearest.resize(depth);
    if (q >= sample.row_queries) continue;
    const auto copies = std::span(nearest).first(
        CountCopies(metric, {sample.matrix().row(q), sample.dim}, nearest));
    std::vector<uint32_t>& left_out = sample.left_out[q] = {sample.own_ordinals[q]};
    for (const Candidate copy : copies) left_out.push_back(copy.row());
    std::ranges::sort(left_out);
    nearest.erase(nearest.begin(), nearest.begin() + std::ssize(copies));
  }
  return sample;
}

}  // namespace lakevec
