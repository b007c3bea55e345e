// The interface through which search, upkeep and verification use an index of any type.
//
// A *payload* is one index file. It covers the data files of one level, and identifies a row by its
// *ordinal*: the row's position in those files, taken end to end. index_type.h lists the steps for
// adding an index type. An Index is immutable apart from its caches, and thread-safe.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/ann/core/shortlists.h"
#include "lakevec/ann/core/stopping_rule.h"
#include "lakevec/base/bitmap.h"
#include "lakevec/base/byte_source.h"
#include "lakevec/base/context.h"

namespace lakevec {

// What a payload's header says. `name` is the file's name, for error messages.
struct IndexFacts {
  std::string name;
  IndexType type;
  Metric metric;
  size_t dim;
  uint64_t rows;
  size_t lists;  // Zero for a graph.
};

// The form in which an IVF index holds its lists in memory. Its value is the width, in bits, of the
// codes that a scan reads.
enum class ScanCodes {
  kSigns = 1,  // See scan/signed_rows.h.
  kBytes = 8,  // See scan/packed_rows.h.
};

// How far a row's floor lies below its estimate, if no hit is to be lost to the signs.
inline constexpr float kSafeSignDeviations = 6;

// The parameters of one Index::Search. A search's *width* is the number of lists that it probes or,
// for a graph, the size of its beam.
struct IndexSearch {
  // Without a `confidence`, the width of every query, which grows only until the query has k rows.
  // With one, the width that a typical query needs, which sizes the first wave.
  size_t width = 1;
  // Ordinals that are deleted or filtered out, and so must not enter the results. May be null.
  const Bitmap* excluded = nullptr;
  uint32_t first_row = 0;  // Added to each ordinal that is offered.
  size_t k = 1;            // The hits wanted: rows or, if the shortlists are grouped, groups.
  // Each query goes on until it has this confidence: see stopping_rule.h.
  std::optional<double> confidence;
  // Rows beyond this distance are of no use, so a query need not go on for their sake.
  float max_distance = std::numeric_limits<float>::infinity();
  ScanCodes codes = ScanCodes::kBytes;
  float sign_deviations = kSafeSignDeviations;
  std::span<const uint32_t> irregular_lists;  // From Calibration. Used only with a `confidence`.
  bool declines_irregular = false;  // Whether a query whose hits are in those is left to a scan.
  // These correct for the error of IVF codes: see Calibration. A graph offers exact distances.
  float bias = 0;
  float rerank_margin = 0;
  // The margin grows with the spread of a query's nearest list, which may be far tighter than the
  // lists that hold the hits. So that spread is taken to be at least this.
  float least_spread = 0;
};

// Why a query's search of an index ended.
enum class StopReason {
  kConfident,   // The stopping rule was met.
  kGivenWidth,  // It had reached the width that the caller gave, and had k rows.
  kExhausted,   // It had seen every row.
  kDeclined,    // An exact scan of the live rows costs less than going on, or alone is sure enough.
};
inline constexpr size_t kStopReasons = 4;

// Counts of the work that a search did, summed over its queries.
struct SearchWork {
  uint64_t lists_probed = 0;
  uint64_t nodes_expanded = 0;
  uint64_t rows_scanned = 0;
  uint64_t widest = 0;                            // The largest width of any query.
  std::array<uint64_t, kStopReasons> stops = {};  // The number of queries, by StopReason.

  void operator+=(const SearchWork& more);
};

struct SearchOutcome {
  SearchWork work;
  // The queries that the index gave up on. It has withdrawn their rows, and the caller must answer
  // them with an exact scan.
  std::vector<uint32_t> declined;

  // Records that `query` ended at `width`, and settles or withdraws the rows that it offered.
  void Stop(uint32_t query, size_t width, StopReason reason, Shortlists& out);
};

// What calibration asks about one query: how its search would unfold if it never stopped.
struct SearchTrace {
  static constexpr uint32_t kNever = std::numeric_limits<uint32_t>::max();

  // Given: the row that the query is, if it is one. A graph must not walk through it, which would
  // make the search too easy.
  uint32_t own_ordinal = 0;
  std::vector<uint32_t> wanted;  // Given: the ordinals of the query's true neighbours.

  // For each of `wanted`, its Shortlists::Entry::found_at, or kNever if the trace ended first.
  std::vector<uint32_t> found_at;
  // One for each width of the ladder, until all of `wanted` are found or an exact scan is cheaper.
  std::vector<Frontier> frontiers;
  // For IVF, the distances to the centroids of the lists within those widths, in their order.
  std::vector<float> centroid_distances;
  // For a graph, every row that was among the nearest few hundred at some width, with its exact
  // distance. A walk that is stuck far from `wanted` is judged by these.
  std::vector<Shortlists::Entry> hits;
};

class Index {
 public:
  // Returns the table's vectors for `ordinals`, row-major and normalized for cosine. May throw.
  using Fetch = std::function<std::vector<float>(std::span<const uint32_t> ordinals)>;

  virtual ~Index() = default;

  virtual IndexFacts facts() const = 0;
  // The bytes that the open index holds, apart from Cached values, which are charged separately.
  virtual size_t MemoryBytes() const = 0;

  // The width at which a search visits every row.
  virtual size_t max_width() const = 0;
  // Estimates the time for one query, as the number of rows that an exact scan would score in that
  // time. `live_share` is the fraction of rows that are not excluded. The planner uses the estimate
  // to choose between the index and a scan.
  virtual double Cost(size_t width, double live_share) const = 0;
  // Whether the rows are of a kind that some builders leave almost unreachable, at any practical
  // width. In a graph by inner product, that is rows of uneven length: see graph/vamana.cc.
  virtual bool MayHaveUnreachableRows() const { return false; }

  // Offers the rows found for query i to list i of `out`, with approximate distances on the scale
  // of metric.h. Rows that are already there count as found. For cosine the queries must be
  // normalized. Results must not depend on the number of threads or on which other queries share
  // the batch.
  virtual SearchOutcome Search(Context& context, Matrix queries, const IndexSearch& search,
                               Shortlists& out) const = 0;
  // Completes traces[i] for query i. It may load the lists in the form of `codes`.
  virtual void Trace(Context& context, Matrix queries, ScanCodes codes,
                     std::span<SearchTrace> traces) const = 0;

  // Optional. For a remote file, fetches in one round trip what this search would read first.
  virtual void Preload(Context& /*context*/, Matrix /*queries*/,
                       const IndexSearch& /*search*/) const {}
  // Loads what searches with these codes read, while the cache has room.
  virtual void Warm(Context& context, ScanCodes codes) const = 0;

  // Reads the structure that leads to the rows, such as id lists or edges, and throws kCorrupt if
  // it is damaged.
  virtual void CheckStructure(Context& context) const = 0;
  // Fetches each indexed row's vector once, and throws kCorrupt unless the payload's code for the
  // row matches it.
  virtual void CheckRows(Context& context, const Fetch& fetch) const = 0;

 protected:
  // A helper for CheckRows. `found` is the decoded form of the stored code, and `expected` that of
  // a fresh encoding of `row`. Writers may round differently, so this throws kCorrupt only if
  // `found` is clearly farther from `row`. `slack` is extra tolerance, as a squared distance.
  void CheckRow(uint32_t ordinal, std::span<const float> row, const float* found,
                const float* expected, float slack) const;
};

// Converts the row ids of the payload `name` to ordinals. Throws kCorrupt unless each id is from 0
// to `ordinals` - 1.
std::vector<uint32_t> ToOrdinals(const std::string& name, std::span<const int64_t> ids,
                                 uint32_t ordinals);

}  // namespace lakevec
