#include "lakevec/ann/ivf_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "lakevec/ann/kmeans.h"
#include "lakevec/base/bytes.h"

namespace lakevec {
namespace {

constexpr size_t kBytesPerRow = 20;
constexpr size_t kMinRowsPerList = 16;
constexpr size_t kSamplesPerList = 64;
constexpr size_t kCalibrationQueries = 512;
constexpr size_t kRowGrain = 256;

// An outlier lies ten times as far from its centroid as the median row does.
constexpr float kOutlierError = 100;

// A model is retrained when it fits this much worse than it did when it was new.
constexpr double kMaxErrorGrowth = 1.2;
constexpr double kMaxImbalanceGrowth = 1.5;

}  // namespace

IvfBuilder::IvfBuilder(Context& context, const VectorReader& reader, IvfOptions options)
    : context_(context),
      reader_(reader),
      options_(options),
      row_memory_(context.memory(), reader.ordinals() * kBytesPerRow, "building the index"),
      usable_(reader.ordinals()) {
  const size_t dim = reader.dim();
  reader.Read(context, [&](uint32_t first, std::span<const RawVector> rows) {
    std::vector<char> usable(rows.size());
    context.ParallelRanges(rows.size(), kRowGrain, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        usable[i] =
            static_cast<char>(rows[i] != nullptr && FindUnusableElement(rows[i], dim) == dim);
      }
    });
    for (size_t i = 0; i < rows.size(); ++i) {
      if (usable[i] != 0) usable_.Set(first + i);
    }
  });
  model_ = {.type = rows() < kMinRowsForModel ? IndexType::kIvfFlat : options.type,
            .metric = options.metric,
            .dim = dim};
}

size_t IvfBuilder::ChooseListCount() const {
  if (rows() < kMinRowsForModel) return 1;
  if (options_.lists > 0) return std::min<size_t>(options_.lists, rows() / kMinRowsPerList);
  // Ranking the centroids then costs about as much as scanning a few lists.
  const auto balanced = static_cast<size_t>(2 * std::sqrt(static_cast<double>(rows())));
  return RoundUp(std::min<size_t>(balanced, rows() / 128), kBlockRows);
}

// Distinct usable ordinals in a random order, the same each time: a longer draw extends a shorter.
std::vector<uint32_t> IvfBuilder::Draw(size_t count) const {
  std::vector<uint32_t> ordinals;
  ordinals.reserve(rows());
  usable_.ForEach([&](size_t ordinal) { ordinals.push_back(ordinal); });
  std::mt19937_64 random(rows());
  for (size_t i = 0; i < count; ++i) {
    std::swap(ordinals[i], ordinals[i + random() % (ordinals.size() - i)]);
  }
  return {ordinals.begin(), ordinals.begin() + static_cast<ptrdiff_t>(count)};
}

std::vector<float> IvfBuilder::Fetch(std::span<const uint32_t> ordinals) const {
  Bitmap wanted(reader_.ordinals());
  for (const uint32_t ordinal : ordinals) wanted.Set(ordinal);
  std::vector<uint32_t> places(ordinals.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::sort(places, {}, [&](uint32_t place) { return ordinals[place]; });

  const size_t dim = model_.dim;
  std::vector<float> vectors(ordinals.size() * dim);
  auto place = places.begin();
  ForEachBatch([&](uint32_t ordinal) { return wanted.Test(ordinal); },
               [&](std::span<const uint32_t> /*ordinals*/, Matrix batch) {
                 for (size_t i = 0; i < batch.rows; ++i) {
                   std::copy_n(batch.row(i), dim, &vectors[*place++ * dim]);
                 }
               });
  return vectors;
}

void IvfBuilder::ForEachBatch(const std::function<bool(uint32_t)>& wanted,
                              const BatchVisit& visit) const {
  const size_t dim = model_.dim;
  std::vector<uint32_t> ordinals;
  std::vector<float> vectors;
  reader_.Read(context_, [&](uint32_t first, std::span<const RawVector> rows) {
    ordinals.clear();
    for (uint32_t ordinal = first; ordinal < first + rows.size(); ++ordinal) {
      if (usable_.Test(ordinal) && wanted(ordinal)) ordinals.push_back(ordinal);
    }
    if (vectors.size() < ordinals.size() * dim) vectors.resize(ordinals.size() * dim);
    context_.ParallelRanges(ordinals.size(), kRowGrain, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        std::memcpy(&vectors[i * dim], rows[ordinals[i] - first], dim * sizeof(float));
        if (model_.metric == Metric::kCosine) Normalize(&vectors[i * dim], dim);
      }
    });
    visit(ordinals, {vectors.data(), ordinals.size(), dim});
  });
}

bool IvfBuilder::Inherit(const Predecessor& predecessor) {
  const IvfIndex& old = *predecessor.index;
  const size_t wanted = ChooseListCount();
  if (wanted == 1 || wanted >= 2 * old.lists() || old.lists() >= 2 * wanted) return false;

  model_.centroids = old.payload().model().centroids;
  list_of_.assign(reader_.ordinals(), kUnassigned);
  for (uint32_t list = 0; list < old.lists(); ++list) {
    for (const uint32_t old_ordinal : old.ReadOrdinals(list)) {
      const uint32_t ordinal = predecessor.new_ordinals[old_ordinal];
      if (ordinal != Predecessor::kGone && usable_.Test(ordinal)) list_of_[ordinal] = list;
    }
  }
  baseline_ = predecessor.baseline;
  Assign();
  const ModelFit fit = MeasureLists();
  return fit.error <= baseline_.error * kMaxErrorGrowth &&
         fit.imbalance <= baseline_.imbalance * kMaxImbalanceGrowth;
}

void IvfBuilder::Train() {
  const size_t lists = ChooseListCount();
  const size_t dim = model_.dim;
  const size_t affordable = context_.memory().limit() / 4 / (dim * sizeof(float));
  const size_t count = std::min<size_t>(rows() - held_out_.size(),
                                        std::clamp(affordable, lists, lists * kSamplesPerList));
  const Reservation memory(context_.memory(), count * dim * sizeof(float), "training the index");
  const std::vector<uint32_t> drawn = Draw(held_out_.size() + count);
  const std::vector<float> sample = Fetch(std::span(drawn).last(count));
  model_.centroids = TrainKMeans(context_, {sample.data(), count, dim}, lists);
  list_of_.assign(reader_.ordinals(), kUnassigned);
  IsolateOutliers(Assign());
  baseline_ = MeasureLists();
}

// Gives a list to each row that has none. Returns those rows, with their distances to it.
std::vector<Candidate> IvfBuilder::Assign() {
  const CentroidIndex index(Metric::kL2, model_.centroid_matrix());
  std::vector<Candidate> assigned;
  context_.BeginStage("assigning", rows());
  ForEachBatch([&](uint32_t ordinal) { return list_of_[ordinal] == kUnassigned; },
               [&](std::span<const uint32_t> ordinals, Matrix batch) {
                 const std::vector<Candidate> nearest = index.Assign(context_, batch);
                 for (size_t i = 0; i < batch.rows; ++i) {
                   list_of_[ordinals[i]] = nearest[i].row();
                   assigned.emplace_back(nearest[i].distance(), ordinals[i]);
                 }
                 context_.Advance(batch.rows);
               });
  return assigned;
}

// One far row that training missed would stretch the bounds of an ordinary list, and leave the
// others there with next to no precision. Such rows get extra lists of their own.
void IvfBuilder::IsolateOutliers(std::vector<Candidate> assigned) {
  const auto median = assigned.begin() + std::ssize(assigned) / 2;
  std::ranges::nth_element(assigned, median, std::less());
  const float limit = median->distance() * kOutlierError;
  std::vector<uint32_t> outliers;
  for (const Candidate row : assigned) {
    if (row.distance() > limit) outliers.push_back(row.row());
  }
  const size_t count = std::min(outliers.size(), CeilDiv(model_.lists(), 4));
  if (count == 0 || outliers.size() * 100 > rows() || rows() < kMinRowsForModel) {
    return;  // That many are no exception.
  }

  for (const uint32_t ordinal : outliers) list_of_[ordinal] = kUnassigned;
  std::ranges::sort(outliers);
  outliers.resize(std::min(outliers.size(), count * kSamplesPerList));
  const size_t dim = model_.dim;
  const std::vector<float> sample = Fetch(outliers);
  const std::vector<float> centroids =
      TrainKMeans(context_, {sample.data(), outliers.size(), dim}, count);
  model_.centroids.insert(model_.centroids.end(), centroids.begin(), centroids.end());
  Assign();
}

// Also finds the bounds of every list.
ModelFit IvfBuilder::MeasureLists() {
  const size_t dim = model_.dim;
  const size_t lists = model_.lists();
  const Matrix centroids = model_.centroid_matrix();
  context_.BeginStage("measuring", rows());

  // The centroid itself is taken to be in bounds, which also gives empty lists valid ones.
  model_.lows.assign(lists * dim, 0);
  model_.highs.assign(lists * dim, 0);
  std::vector<double> errors(lists);
  std::vector<double> sizes(lists);
  const auto add_row = [&](size_t list, const float* row) {
    float* __restrict low = &model_.lows[list * dim];
    float* __restrict high = &model_.highs[list * dim];
    const float* centroid = centroids.row(list);
    for (size_t j = 0; j < dim; ++j) {
      const float residual = row[j] - centroid[j];
      low[j] = residual < low[j] ? residual : low[j];
      high[j] = residual > high[j] ? residual : high[j];
    }
    const RawVector center = centroid;
    float error = 0;
    BestKernels().squared_l2(row, 1, &center, 1, dim, &error);
    errors[list] += error;
    sizes[list] += 1;
  };
  ForEachBatch([](uint32_t /*ordinal*/) { return true; },
               [&](std::span<const uint32_t> ordinals, Matrix batch) {
                 const size_t share = CeilDiv(lists, context_.threads());
                 context_.ParallelRanges(lists, share, [&](size_t begin, size_t end) {
                   for (size_t i = 0; i < batch.rows; ++i) {
                     const size_t list = list_of_[ordinals[i]];
                     if (list >= begin && list < end) add_row(list, batch.row(i));
                   }
                 });
                 context_.Advance(batch.rows);
               });

  const auto total = static_cast<double>(rows());
  const double squared_sizes = std::inner_product(sizes.begin(), sizes.end(), sizes.begin(), 0.0);
  return {.error = std::accumulate(errors.begin(), errors.end(), 0.0) / total,
          .imbalance = static_cast<double>(lists) * squared_sizes / (total * total)};
}

void IvfBuilder::WriteLists(const Grouping& lists, size_t begin, size_t end, ByteSink& sink) const {
  const size_t row_bytes = model_.row_bytes();
  const size_t bytes = (lists.start(end) - lists.start(begin)) * row_bytes;
  const Reservation memory(context_.memory(), bytes, "encoding the index");
  const auto encoded = std::make_unique_for_overwrite<char[]>(bytes);  // NOLINT(*-c-arrays)
  const auto start_of = [&](size_t list) {
    return encoded.get() + (lists.start(list) - lists.start(begin)) * row_bytes;
  };

  std::vector<char*> ends(end);
  for (size_t list = begin; list < end; ++list) ends[list] = start_of(list);
  std::vector<char*> places;
  ForEachBatch(
      [&](uint32_t ordinal) { return list_of_[ordinal] >= begin && list_of_[ordinal] < end; },
      [&](std::span<const uint32_t> ordinals, Matrix batch) {
        places.clear();
        for (const uint32_t ordinal : ordinals) {
          char*& next = ends[list_of_[ordinal]];
          places.push_back(std::exchange(next, next + row_bytes));
        }
        context_.ParallelRanges(batch.rows, kRowGrain, [&](size_t from, size_t to) {
          for (size_t i = from; i < to; ++i) {
            model_.EncodeRow(list_of_[ordinals[i]], batch.row(i), places[i]);
          }
        });
      });
  for (size_t list = begin; list < end; ++list) {
    context_.Check();
    WriteIvfList(model_, lists[list], {start_of(list), start_of(list + 1)}, sink);
    context_.Advance(lists[list].size());
  }
}

void IvfBuilder::Write(const Predecessor* predecessor, ByteSink& sink) {
  if (rows() == 0) return;
  if (rows() >= kMinRowsForModel) {
    held_out_ = Draw(std::min<size_t>(kCalibrationQueries, rows() / 8));
  }
  if (predecessor == nullptr || !Inherit(*predecessor)) Train();

  const Grouping lists(list_of_.size(), model_.lists(), [&](size_t ordinal) {
    return std::min<size_t>(list_of_[ordinal], model_.lists());
  });
  WriteIvfHead(model_, lists, sink);

  // Each pass gathers as many lists as fit in memory.
  const size_t pass_rows = context_.memory().limit() / 4 / model_.row_bytes();
  context_.BeginStage("encoding", rows());
  for (size_t begin = 0, end = 0; begin < lists.size(); begin = end) {
    ++end;
    while (end < lists.size() && lists.start(end + 1) - lists.start(begin) <= pass_rows) ++end;
    WriteLists(lists, begin, end, sink);
  }
}

Calibration IvfBuilder::Measure(const IvfIndex& written) {
  if (held_out_.empty()) return {};
  const std::vector<float> queries = Fetch(held_out_);
  Calibration calibration = Calibrate(context_, written, reader_, list_of_,
                                      {queries.data(), held_out_.size(), model_.dim}, held_out_);
  calibration.baseline = baseline_;
  return calibration;
}

}  // namespace lakevec
