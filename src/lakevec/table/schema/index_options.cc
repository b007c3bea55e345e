#include "lakevec/table/schema/index_options.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/ann/graph/graph_payload.h"
#include "lakevec/ann/ivf/rq_model.h"
#include "lakevec/base/text.h"
#include "lakevec/table/schema/options.h"

namespace lakevec {
namespace {

using enum IndexType;

// Bytes that upstream allows for a row's id and for a graph node when it estimates a row's size.
constexpr int64_t kIdBytes = 10;
constexpr int64_t kNodeBytes = 30;

constexpr auto kIndexOptions = std::to_array<IndexOptionInfo>({
    {{"nlist", "About 3√n, with 96 rows or more each",
      "Lists, with at least 16 rows each. A few far outliers get extra ones."},
     "ivf-*"},
    {{"expected-vector-count", "The level's rows", "The n of nlist"}, "*"},
    {{"target-recall", "", "Chooses use-opq and build-preset"}, "*"},
    {{"max-bytes-per-vector", "", "Chooses the code size, and refuses what cannot fit"}, "*"},
    {{"deployment-profile", "auto",
      "memory, local, remote or object_store. Chooses storage-layout."},
     "*"},
    {{"train.sample-ratio", "1", "The largest share of the rows in the training sample"}, "*"},
    {{"ivf.train.max-points-per-centroid", "96", "The size of the sample for the lists"}, "ivf-*"},
    {{"pq.train.max-points-per-centroid", "64", "The size of the sample for the codes"},
     "ivf-pq, diskann"},
    {{"pq.m", "By pq.code-ratio", "Chunks of a code. For ivf-pq they divide the dimension."},
     "ivf-pq, diskann"},
    {{"pq.code-ratio", "1/16", "A code's bytes over a vector's"}, "ivf-pq, diskann"},
    {{"pq.bits", "8",
      "Or 4. Upstream reads 4-bit ivf-pq but refuses to build it, so there this is stored as "
      "lakevec.pq.bits, which Java passes over."},
     "ivf-pq, diskann"},
    {{"use-opq", "If target-recall is 0.9 or more",
      "Learns a rotation. Its time grows with the cube of the dimension."},
     "ivf-pq"},
    {{"rq.bits", "4", "From 1 to 8"}, "ivf-rq"},
    {{"build-preset", "balanced, or by target-recall",
      "Also fast_build or high_recall. It sets the next four."},
     "diskann"},
    {{"max-degree", "64", "Neighbours of a node in the Vamana graph"}, "diskann"},
    {{"build-search-list-size", "100", "Candidates for those neighbours"}, "diskann"},
    {{"alpha", "1.2", "How much pruning favours long edges"}, "diskann"},
    {{"raw-vector-encoding", "f16",
      "Or f32, which a level also gets if f16 would overflow or blur its neighbours"},
     "diskann"},
    {{"storage-layout", "compact; interleaved for a memory or local profile",
      "Whether a vector lies beside its neighbours. A level whose records do not fit a page is "
      "compact."},
     "diskann"},
    {{"seed", "42", "Of the graph's random choices"}, "diskann"},
    {{"memory-budget-bytes", "The memory limit",
      "A build holds the level's vectors and graph, and fails if they do not fit."},
     "diskann"},
    {{"ivf.coarse-assignment", "auto", "Or exact. Checked, and kept for other engines."}, "ivf-*"},
    {{"ivf.pq-encoding", "auto", "Or canonical. Checked, and kept for other engines."}, "ivf-pq"},
    {{"build-distance", "auto",
      "Or product_quantized or full_precision. Checked, and kept for other engines."},
     "diskann"},
});

std::vector<std::string> KnownNames(IndexType type) {
  const std::string_view name = IndexTypeName(type);
  const auto matches = [&](std::string_view pattern) {
    return name.starts_with(pattern.substr(0, pattern.find('*')));
  };
  std::vector<std::string> names;
  for (const IndexOptionInfo& entry : kIndexOptions) {
    if (std::ranges::any_of(SplitText(entry.types, ','), matches))
      names.emplace_back(entry.info.key);
  }
  return names;
}

class BuildOptionsParser {
 public:
  BuildOptionsParser(IndexType type, Metric metric, size_t dim, const Properties& options)
      : options_(options), dim_(static_cast<int64_t>(dim)), out_{type, metric} {}

  BuildOptions Parse() {
    out_.sample_ratio = options_.Real("train.sample-ratio", 0, 1).value_or(1);
    target_recall_ = options_.Real("target-recall", -1e-300, 1);
    max_row_bytes_ = options_.Integer("max-bytes-per-vector", 0, 1);
    profile_ = options_.OneOf("deployment-profile",
                              "auto,memory,local,local_storage,remote,remote_storage,object_store");
    const int64_t row_bytes = out_.type == kDiskAnn ? ParseGraph() : ParseIvf();
    Require(max_row_bytes_ == 0 || row_bytes <= max_row_bytes_,
            "max-bytes-per-vector is {}, but this index needs about {}; raise it", max_row_bytes_,
            row_bytes);
    return out_;
  }

 private:
  // ParseIvf and ParseGraph return the estimated index bytes for each row.
  int64_t ParseIvf() {
    if (Lower(options_.Text("nlist", "auto")) != "auto")
      out_.lists = options_.Integer("nlist", 0, 1);
    out_.expected_rows = options_.Integer("expected-vector-count", 0, 1);
    out_.samples_per_list = options_.Integer("ivf.train.max-points-per-centroid",
                                             static_cast<int64_t>(out_.samples_per_list), 1);
    // These are for other engines. Here one way of assigning and encoding serves all settings.
    options_.OneOf("ivf.coarse-assignment", "auto,exact");
    options_.OneOf("ivf.pq-encoding", "auto,canonical");
    if (out_.type == kIvfPq) return kIdBytes + ParseIvfPq();
    if (out_.type == kIvfRq) return kIdBytes + ParseIvfRq();
    return kIdBytes + dim_ * (out_.type == kIvfSq ? 1 : 4);
  }

  int64_t ParseIvfRq() {
    const auto bytes = [&](int64_t bits) {
      return static_cast<int64_t>(RqModel::RowBytes(dim_, bits));
    };
    int64_t bits = max_row_bytes_ > 0 ? 8 : 4;
    while (max_row_bytes_ > 0 && bits > 1 && kIdBytes + bytes(bits) > max_row_bytes_) --bits;
    bits = options_.Integer("rq.bits", bits, 1, 8);
    out_.rq_bits = bits;
    return bytes(bits);
  }

  // Parses the shared PQ options, and returns the ideal number of subquantizers, before rounding.
  double ParsePq(const char* default_bits, int64_t affordable_bytes) {
    const std::string key = options_.Find(kOwnPqBitsKey) ? kOwnPqBitsKey : "pq.bits";
    out_.pq.bits = (options_.Find(key) ? options_.OneOf(key, "8,4") : default_bits) == "4" ? 4 : 8;
    out_.pq.samples_per_codeword = options_.Integer(
        "pq.train.max-points-per-centroid", static_cast<int64_t>(out_.pq.samples_per_codeword), 1);
    const double most = static_cast<double>(out_.pq.bits) / 32;
    const double affordable = static_cast<double>(affordable_bytes) / 4 / static_cast<double>(dim_);
    const double ratio = options_.Real("pq.code-ratio", 0, most)
                             .value_or(max_row_bytes_ > 0 ? std::min(affordable, most) : 0.0625);
    return static_cast<double>(dim_) * ratio / most;
  }

  int64_t CodeBytes() const {
    return static_cast<int64_t>(CeilDiv(out_.pq.chunks * out_.pq.bits, 8));
  }

  int64_t ParseIvfPq() {
    const double wanted = ParsePq("8", max_row_bytes_ - kIdBytes);
    const int64_t step = out_.pq.bits == 4 ? 2 : 1;
    Require(dim_ % step == 0, "4-bit ivf-pq needs an even dimension, not {}; use pq.bits=8", dim_);
    // Upstream takes the divisor of the dimension that is nearest to `wanted`. When no option sets
    // the code size, lakevec skips divisors below half of `wanted`; otherwise a prime dimension
    // would get a single subquantizer.
    const bool free = max_row_bytes_ == 0 && !options_.Find("pq.code-ratio");
    int64_t chunks = dim_;
    for (int64_t m = dim_; m > 0; m -= step) {
      const auto off = [&](int64_t count) { return std::abs(static_cast<double>(count) - wanted); };
      if (free && static_cast<double>(2 * m) < wanted) break;
      const bool over = max_row_bytes_ > 0 && static_cast<double>(chunks) > wanted;
      if (dim_ % m == 0 && (over || off(m) < off(chunks))) chunks = m;
    }
    chunks = options_.Integer("pq.m", chunks, 1, dim_);
    Require(dim_ % chunks == 0 && chunks % step == 0,
            "pq.m is {}; it must {}divide the dimension, {}", chunks,
            step == 2 ? "be even and " : "", dim_);
    out_.pq.chunks = chunks;
    const std::string opq = options_.OneOf("use-opq", "auto,true,false");
    out_.pq.rotate = opq == "auto" ? target_recall_.value_or(0) >= 0.9 : opq == "true";
    return CodeBytes();
  }

  void ParsePreset() {
    const double recall = target_recall_.value_or(0.9);
    const std::string preset =
        options_.Find("build-preset")
            ? options_.OneOf("build-preset", "fast_build,balanced,high_recall")
        : recall >= 0.97 ? "high_recall"
        : recall <= 0.85 ? "fast_build"
                         : "balanced";
    if (preset == "fast_build") out_.graph = {.max_degree = 48, .build_width = 64, .alpha = 1.15F};
    if (preset == "high_recall")
      out_.graph = {.max_degree = 96, .build_width = 200, .halves = false};
  }

  int64_t ParseGraph() {
    Require(std::cmp_less_equal(dim_, kMaxGraphDimension),
            "diskann takes at most {} dimensions, but the column has {}; use an IVF index",
            kMaxGraphDimension, dim_);
    ParsePreset();
    GraphOptions& graph = out_.graph;
    const int64_t degree =
        options_.Integer("max-degree", static_cast<int64_t>(graph.max_degree), 1, kMaxGraphDegree);
    graph.max_degree = degree;
    graph.build_width =
        options_.Integer("build-search-list-size",
                         std::max(degree, static_cast<int64_t>(graph.build_width)), degree);
    graph.alpha = static_cast<float>(options_.Real("alpha", 1 - 1e-9, 1e6).value_or(graph.alpha));
    graph.seed = options_.Integer("seed", 42, 0, std::numeric_limits<int64_t>::max());
    if (options_.Find("memory-budget-bytes")) {
      graph.memory_budget = options_.Bytes("memory-budget-bytes", 0);
    }
    // This option is only validated: a graph build always uses full-precision distances.
    options_.OneOf("build-distance", "auto,product_quantized,full_precision");

    const std::string encoding = options_.OneOf("raw-vector-encoding", "auto,f16,f32");
    const bool tight = max_row_bytes_ > 0 && max_row_bytes_ < 4 * (dim_ + degree);
    graph.halves = encoding == "auto" ? graph.halves || tight : encoding == "f16";
    const GraphHeader header{.dim = static_cast<size_t>(dim_), .options = graph};
    const std::string layout = options_.OneOf("storage-layout", "auto,compact,interleaved");
    Require(
        layout != "interleaved" || header.CanInterleave(),
        "storage-layout is interleaved, but a vector of {} bytes and {} neighbours do not fit a "
        "page; use compact",
        header.vector_bytes(), degree);
    graph.interleaved = layout == "auto" ? profile_ == "memory" || profile_.starts_with("local")
                                         : layout == "interleaved";

    const int64_t fixed = static_cast<int64_t>(header.vector_bytes()) + 4 * degree + kNodeBytes;
    const double wanted = ParsePq(max_row_bytes_ > 0 && max_row_bytes_ < 4 * dim_ + 256 ? "4" : "8",
                                  max_row_bytes_ - fixed);
    out_.pq.chunks =
        options_.Integer("pq.m", std::clamp<int64_t>(std::llround(wanted), 1, dim_), 1, dim_);
    return fixed + CodeBytes();
  }

  Options options_;
  int64_t dim_;
  BuildOptions out_;
  std::optional<double> target_recall_;
  int64_t max_row_bytes_ = 0;  // From max-bytes-per-vector. Zero if there is no limit.
  std::string profile_;
};

}  // namespace

std::span<const IndexOptionInfo> IndexOptionTable() { return kIndexOptions; }

std::string CanonicalOptionName(const std::string& key) {
  constexpr std::string_view kGraphPrefix = "diskann.";
  if (key == "distance.metric") return "metric";
  if (key == "index.dimension") return "dimension";
  if (key == "pq.use-opq") return "use-opq";
  return key.starts_with(kGraphPrefix) ? key.substr(kGraphPrefix.size()) : key;
}

void CheckOptionName(IndexType type, const std::string& key) {
  const std::vector<std::string> known = KnownNames(type);
  const std::string prefix = fmt::format("{}.", IndexTypeName(type));
  const std::string name =
      CanonicalOptionName(key.substr(key.starts_with(prefix) ? prefix.size() : 0));
  Require(std::ranges::count(known, name) > 0, "unknown index option '{}' for {}; {}", key,
          IndexTypeName(type), Suggest(name, known));
}

BuildOptions ParseBuildOptions(IndexType type, Metric metric, size_t dim,
                               const Properties& options) {
  return BuildOptionsParser(type, metric, dim, options).Parse();
}

}  // namespace lakevec
