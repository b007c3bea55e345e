#include "lakevec/ann/ivf/ivf_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "lakevec/ann/core/stray_rows.h"
#include "lakevec/ann/core/transpose.h"
#include "lakevec/ann/ivf/flat_model.h"
#include "lakevec/ann/ivf/irregular_lists.h"
#include "lakevec/ann/ivf/pq_model.h"
#include "lakevec/ann/ivf/rq_model.h"
#include "lakevec/ann/ivf/sq_model.h"
#include "lakevec/ann/train/assigner.h"
#include "lakevec/ann/train/kmeans.h"
#include "lakevec/ann/train/rotation.h"
#include "lakevec/base/prefetch.h"
#include "lakevec/simd/kernels.h"

namespace lakevec {
namespace {

constexpr size_t kBytesPerRow = 20;
constexpr size_t kMinRowsPerList = 16;
// Starting on a list costs about as much as scanning 60 rows, so by default lists are longer.
constexpr size_t kUsualRowsPerList = 96;
constexpr size_t kEncodeGrain = 4 * kRunRows;
constexpr size_t kMeasureGrain = 64;  // Lists.
constexpr uint32_t kUnassigned = std::numeric_limits<uint32_t>::max();

// The share of rows that go to their very nearest list. Most others go to the second nearest.
constexpr double kExactShare = 0.99;

// A row is an outlier if its squared distance to its centroid is this many times the median row's.
constexpr float kOutlierError = 100;

// A model is retrained when it fits this much worse than it did when it was new.
constexpr double kMaxErrorGrowth = 1.2;
constexpr double kMaxImbalanceGrowth = 1.5;

std::vector<float> UnrotatedCentroids(Context& context, const CoarseModel& model) {
  if (model.rotation.empty()) return model.centroids;
  std::vector<float> inverse(model.rotation.size());
  Transpose<sizeof(float)>(model.rotation.data(), model.dim, model.dim, inverse.data());
  return Rotate(context, {inverse.data(), model.dim, model.dim}, model.centroid_matrix());
}

// Too few rows for a model get ivf-flat, except for ivf-pq under cosine. Upstream's reader gives
// that type twice the distances of its other types, so a flat level would crowd the ivf-pq levels
// out of another engine's results.
IndexType ChooseType(size_t rows, const BuildOptions& options) {
  const bool own_scale = options.type == IndexType::kIvfPq && options.metric == Metric::kCosine;
  return rows >= kMinRowsForModel || own_scale ? options.type : IndexType::kIvfFlat;
}

class IvfBuilder {
 public:
  IvfBuilder(Context& context, const IndexRows& rows, const BuildOptions& options)
      : context_(context),
        rows_(rows),
        options_(options),
        row_memory_(context.memory(), rows.reader().ordinals() * kBytesPerRow,
                    "building the index"),
        type_(ChooseType(rows.count(), options)),
        coarse_{options.metric, rows.dim()} {}

  IvfFindings Build(const Predecessor* predecessor, ByteSink& sink) {
    const bool inherited = predecessor != nullptr && Inherit(*predecessor);
    const ModelFit baseline = inherited ? predecessor->baseline : Train();
    std::vector<uint32_t> strays = FindStrayRows(std::move(row_errors_));
    model_ = MakeModel(inherited ? predecessor->index->payload().model() : nullptr);

    const Grouping lists(list_of_.size(), model_->lists(), [&](size_t ordinal) {
      return std::min<size_t>(list_of_[ordinal], model_->lists());
    });
    sink.Append(EncodeIvfHead(*model_, lists));
    // Each pass gathers as many lists as fit in memory.
    const size_t pass_rows = context_.memory().ShareFor(share::kEncodedLists) / model_->row_bytes();
    context_.BeginStage("encoding", rows_.count());
    for (size_t begin = 0, end = 0; begin < lists.size(); begin = end) {
      ++end;
      while (end < lists.size() && lists.start(end + 1) - lists.start(begin) <= pass_rows) ++end;
      WriteLists(lists, begin, end, sink);
    }
    return {baseline, FindIrregularLists(context_, rows_, coarse_.centroid_matrix(), lists),
            std::move(strays)};
  }

 private:
  size_t ChooseListCount() const {
    if (rows_.count() < kMinRowsForModel) return 1;
    const size_t most = rows_.count() / kMinRowsPerList;
    if (options_.lists > 0) return std::min(options_.lists, most);
    const size_t size = options_.expected_rows > 0 ? options_.expected_rows : rows_.count();
    const auto balanced = static_cast<size_t>(kListsPerRoot * std::sqrt(static_cast<double>(size)));
    return std::clamp<size_t>(RoundUp(std::min(balanced, size / kUsualRowsPerList), kBlockRows), 1,
                              most);
  }

  // Tries the predecessor's centroids, assigning only the rows that it lacks. Returns false if a
  // new model must be trained instead.
  bool Inherit(const Predecessor& predecessor) {
    const IvfIndex& old = *predecessor.index;
    const size_t wanted = ChooseListCount();
    if (wanted == 1 || wanted >= 2 * old.lists() || old.lists() >= 2 * wanted) return false;

    coarse_.centroids = UnrotatedCentroids(context_, *old.payload().model());
    list_of_.assign(rows_.reader().ordinals(), kUnassigned);
    old.ForEachList(context_, [&](uint32_t list, std::span<const uint32_t> old_ordinals) {
      for (const uint32_t old_ordinal : old_ordinals) {
        const uint32_t ordinal = predecessor.new_ordinals[old_ordinal];
        if (ordinal != Predecessor::kGone && rows_.Has(ordinal)) list_of_[ordinal] = list;
      }
    });
    AssignAndMeasure();
    const ModelFit fit = Fit();
    return fit.error <= predecessor.baseline.error * kMaxErrorGrowth &&
           fit.imbalance <= predecessor.baseline.imbalance * kMaxImbalanceGrowth;
  }

  ModelFit Train() {
    const size_t lists = ChooseListCount();
    coarse_.centroids = TrainKMeans(
        context_, rows_.DrawSample(lists * options_.samples_per_list, lists).matrix(), lists);
    const std::vector<float> unseen = rows_.Fetch(rows_.held_out());
    list_of_.assign(rows_.reader().ordinals(), kUnassigned);
    AssignAndMeasure({unseen.data(), rows_.held_out().size(), coarse_.dim});
    IsolateOutliers();
    return Fit();
  }

  // Assigns each row that has no list yet, and measures all rows in the same pass. `sample` lets
  // the Assigner skip groups of centroids; without it, every assignment is exact.
  void AssignAndMeasure(Matrix sample = {}) {
    const size_t dim = coarse_.dim;
    const Assigner assigner(context_, coarse_.centroid_matrix(), sample, rows_.count(),
                            kExactShare);
    // The centroid itself is taken to be in bounds, which also gives empty lists valid ones.
    bounds_.assign(type_ == IndexType::kIvfSq ? 2 * coarse_.lists() * dim : 0, 0);
    errors_.assign(coarse_.lists(), 0);
    sizes_.assign(coarse_.lists(), 0);
    row_errors_.clear();
    row_errors_.reserve(rows_.count());
    context_.BeginStage("assigning", rows_.count());
    rows_.ForEachBatch(nullptr, [&](std::span<const uint32_t> ordinals, Matrix batch) {
      std::vector<uint32_t> lacking;  // The rows of the batch that have no list.
      for (uint32_t i = 0; i < batch.rows; ++i) {
        if (list_of_[ordinals[i]] == kUnassigned) lacking.push_back(i);
      }
      std::vector<float> copies;
      for (size_t i = 0; i < lacking.size() && lacking.size() < batch.rows; ++i) {
        copies.insert(copies.end(), batch.row(lacking[i]), batch.row(lacking[i] + 1));
      }
      const std::vector<Candidate> nearest = assigner.Assign(
          context_, {copies.empty() ? batch.data : copies.data(), lacking.size(), dim});
      for (size_t i = 0; i < lacking.size(); ++i) list_of_[ordinals[lacking[i]]] = nearest[i].row();
      Measure(batch, ordinals);
      context_.Advance(batch.rows);
    });
  }

  // Gives outliers extra lists of their own. One distant row that training missed would stretch the
  // quantization bounds of an ordinary list, and leave its other rows with almost no precision.
  void IsolateOutliers() {
    const auto median = row_errors_.begin() + std::ssize(row_errors_) / 2;
    std::ranges::nth_element(row_errors_, median, std::less());
    const float limit = median->distance() * kOutlierError;
    std::vector<uint32_t> outliers;
    for (const Candidate row : row_errors_) {
      if (row.distance() > limit) outliers.push_back(row.row());
    }
    const size_t count = std::min(outliers.size(), CeilDiv(coarse_.lists(), 4));
    if (count == 0 || outliers.size() * 100 > rows_.count() || rows_.count() < kMinRowsForModel) {
      return;  // If over 1% of the rows are that far out, they are ordinary data.
    }

    for (const uint32_t ordinal : outliers) list_of_[ordinal] = kUnassigned;
    std::ranges::sort(outliers);
    outliers.resize(std::min(outliers.size(), count * options_.samples_per_list));
    const std::vector<float> sample = rows_.Fetch(outliers);
    const std::vector<float> centroids =
        TrainKMeans(context_, {sample.data(), outliers.size(), coarse_.dim}, count);
    coarse_.centroids.insert(coarse_.centroids.end(), centroids.begin(), centroids.end());
    AssignAndMeasure();
  }

  // Adds each row to the measures of its list. It goes list by list, so that threads share no list,
  // and a list's centroid and bounds are brought into the CPU's cache only once.
  void Measure(Matrix rows, std::span<const uint32_t> ordinals) {
    const size_t dim = coarse_.dim;
    const std::vector<uint32_t> lists = ListsOf(ordinals);
    const Grouping by_list(rows.rows, coarse_.lists(), [&](size_t i) { return lists[i]; });
    const size_t first = row_errors_.size();
    row_errors_.resize(first + rows.rows);
    const auto add_row = [&](size_t at) {
      const size_t i = by_list.members()[at];
      const size_t list = lists[i];
      const float* row = rows.row(i);
      const float* centroid = coarse_.centroid(list);
      const float error = SquaredL2(row, centroid, dim);
      row_errors_[first + at] = {error, ordinals[i]};
      errors_[list] += error;
      sizes_[list] += 1;
      if (bounds_.empty()) return;
      float* __restrict low = &bounds_[2 * list * dim];
      float* __restrict high = low + dim;
      for (size_t j = 0; j < dim; ++j) {
        const float residual = row[j] - centroid[j];
        low[j] = residual < low[j] ? residual : low[j];
        high[j] = residual > high[j] ? residual : high[j];
      }
    };
    context_.ParallelRanges(by_list.size(), kMeasureGrain, [&](size_t begin, size_t end) {
      for (size_t at = by_list.start(begin); at < by_list.start(end); ++at) {
        const std::span<const uint32_t> order = by_list.members();
        if (at + 2 < order.size()) Prefetch(rows.row(order[at + 2]), dim * sizeof(float));
        add_row(at);
      }
    });
  }

  // How well the centroids fit the rows that were measured.
  ModelFit Fit() const {
    const auto total = static_cast<double>(rows_.count());
    const double squares = std::inner_product(sizes_.begin(), sizes_.end(), sizes_.begin(), 0.0);
    return {.error = std::accumulate(errors_.begin(), errors_.end(), 0.0) / total,
            .imbalance = static_cast<double>(sizes_.size()) * squares / (total * total)};
  }

  std::vector<uint32_t> ListsOf(std::span<const uint32_t> ordinals) const {
    std::vector<uint32_t> lists;
    for (const uint32_t ordinal : ordinals) lists.push_back(list_of_[ordinal]);
    return lists;
  }

  // `inherited` is the predecessor's model if its centroids were kept, and otherwise null.
  std::shared_ptr<const IvfModel> MakeModel(const std::shared_ptr<const IvfModel>& inherited) {
    if (type_ == IndexType::kIvfFlat) return std::make_shared<FlatModel>(coarse_);
    if (type_ == IndexType::kIvfSq) return std::make_shared<SqModel>(coarse_, std::move(bounds_));
    if (type_ == IndexType::kIvfRq) return std::make_shared<RqModel>(coarse_, options_.rq_bits);
    const auto old = std::dynamic_pointer_cast<const PqModel>(inherited);
    if (old && old->Follows(options_.pq)) return old;
    context_.BeginStage("training");
    PqOptions pq = options_.pq;
    pq.rotate &= rows_.count() >= kMinRowsForModel;
    const IndexRows::Sample sample = rows_.DrawSample(pq.samples());
    const Matrix rows = sample.matrix();
    return PqModel::Train(context_, coarse_, {rows.data, rows.row(rows.rows)},
                          ListsOf(sample.ordinals), pq);
  }

  void WriteLists(const Grouping& lists, size_t begin, size_t end, ByteSink& sink) const {
    const size_t row_bytes = model_->row_bytes();
    const size_t bytes = (lists.start(end) - lists.start(begin)) * row_bytes;
    const WorkArray<char> encoded(context_.memory(), bytes, "encoding the index");
    const auto start_of = [&](size_t list) {
      return encoded.data() + (lists.start(list) - lists.start(begin)) * row_bytes;
    };

    std::vector<char*> ends(end);
    for (size_t list = begin; list < end; ++list) ends[list] = start_of(list);
    std::vector<char*> places;
    rows_.ForEachBatch(
        [&](uint32_t ordinal) { return list_of_[ordinal] >= begin && list_of_[ordinal] < end; },
        [&](std::span<const uint32_t> ordinals, Matrix batch) {
          places.clear();
          for (const uint32_t ordinal : ordinals) {
            char*& next = ends[list_of_[ordinal]];
            places.push_back(std::exchange(next, next + row_bytes));
          }
          context_.ParallelRanges(batch.rows, kEncodeGrain, [&](size_t from, size_t to) {
            std::vector<float> rotated;
            std::string some((to - from) * row_bytes, '\0');
            model_->Encode(model_->ToModelSpace(batch.Slice(from, to), rotated),
                           ListsOf(ordinals.subspan(from, to - from)), some.data());
            for (size_t i = from; i < to; ++i) {
              std::memcpy(places[i], &some[(i - from) * row_bytes], row_bytes);
            }
          });
          context_.Advance(batch.rows);
        });

    std::vector<std::string> bodies(8 * context_.threads());
    for (size_t first = begin; first < end; first += bodies.size()) {
      const size_t count = std::min(bodies.size(), end - first);
      context_.ParallelFor(count, [&](size_t i) {
        bodies[i] = EncodeIvfList(*model_, lists[first + i], start_of(first + i));
      });
      for (size_t i = 0; i < count; ++i) sink.Append(bodies[i]);
    }
  }

  Context& context_;
  const IndexRows& rows_;
  const BuildOptions& options_;
  Reservation row_memory_;
  IndexType type_;
  CoarseModel coarse_;                 // Never rotated.
  std::vector<float> bounds_;          // For ivf-sq only, in SqModel's order.
  std::vector<double> errors_;         // By list: the sum of its rows' squared distances.
  std::vector<double> sizes_;          // By list.
  std::vector<uint32_t> list_of_;      // By ordinal.
  std::vector<Candidate> row_errors_;  // Each row's ordinal and squared distance, in any order.
  std::shared_ptr<const IvfModel> model_;
};

}  // namespace

IvfFindings BuildIvf(Context& context, const IndexRows& rows, const BuildOptions& options,
                     const Predecessor* predecessor, ByteSink& sink) {
  return IvfBuilder(context, rows, options).Build(predecessor, sink);
}

}  // namespace lakevec
