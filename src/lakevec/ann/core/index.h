// The interface through which search, upkeep and verification use an index of any type.
//
// A *payload* is one index file. It covers the data files of one level, and identifies a row by its
// *ordinal*: the row's position in those files, taken end to end. index_type.h lists the steps for
// adding an index type. An Index is immutable apart from its caches, and thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/ann/core/shortlists.h"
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

// The parameters of one Index::Search. An implementation must honour all of them, except as noted.
struct IndexSearch {
  // The number of lists to probe or, for a graph, the beam width. An index raises it for a query
  // whose shortlist could not otherwise be filled.
  size_t nprobe = 1;
  // Ordinals that are deleted or filtered out, and so must not enter the results. May be null.
  const Bitmap* excluded = nullptr;
  // If not null, receives the excluded rows that were near enough to enter the results. From them
  // the caller estimates how much further it must search.
  Shortlists* rejected = nullptr;
  uint32_t first_row = 0;  // Added to each ordinal that is offered.
  // Added to each distance that is offered: see Calibration::bias. It is zero except for ivf-pq, so
  // a graph ignores it.
  float bias = 0;
  // The ordinal of each query, set only by calibration, whose queries are indexed rows. A graph
  // must not walk through the query's own node, which would make the search too easy. An IVF index
  // ignores this field.
  std::span<const uint32_t> own_ordinals;
  // If true, `rejected` receives only a deterministic sample of one excluded row in kSampleOneIn,
  // so the other excluded rows need not be scored.
  bool sampled = false;

  static constexpr size_t kSampleOneIn = 4;
};

// Counts of the work that a search did, summed over its queries.
struct SearchWork {
  uint64_t lists_probed = 0;
  uint64_t nodes_expanded = 0;
  uint64_t rows_scanned = 0;

  void operator+=(const SearchWork& more) {
    lists_probed += more.lists_probed;
    nodes_expanded += more.nodes_expanded;
    rows_scanned += more.rows_scanned;
  }
};

struct SearchOutcome {
  SearchWork work;
  // The queries that the index gave up on, and offered no rows. The caller must answer them with an
  // exact scan.
  std::vector<uint32_t> declined;
};

class Index {
 public:
  // Returns the table's vectors for `ordinals`, row-major and normalized for cosine. May throw.
  using Fetch = std::function<std::vector<float>(std::span<const uint32_t> ordinals)>;

  virtual ~Index() = default;

  virtual IndexFacts facts() const = 0;
  // The bytes that the open index holds, apart from Cached values, which are charged separately.
  virtual size_t MemoryBytes() const = 0;

  // The nprobe at which a search visits every row.
  virtual size_t max_nprobe() const = 0;
  // Estimates the time for one query, as the number of rows that an exact scan would score in that
  // time. `live_share` is the fraction of rows that are not excluded. The planner uses the estimate
  // to choose between the index and a scan.
  virtual double Cost(size_t nprobe, double live_share) const = 0;

  // Offers the rows found for query i to list i of `out`, with approximate distances on the scale
  // of metric.h. For cosine the queries must be normalized. Results must not depend on the number
  // of threads or on which other queries share the batch.
  virtual SearchOutcome Search(Context& context, Matrix queries, const IndexSearch& search,
                               Shortlists& out) const = 0;

  // Optional. For a remote file, fetches in one round trip what a search with this `nprobe`, and
  // shortlists of this `capacity`, would read first.
  virtual void Preload(Context& /*context*/, Matrix /*queries*/, size_t /*nprobe*/,
                       size_t /*capacity*/) const {}
  // Loads what searches read, while the cache has room.
  virtual void Warm(Context& context) const = 0;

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
