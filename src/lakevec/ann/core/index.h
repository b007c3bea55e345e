// An open payload of any type, as search, upkeep and verification see it.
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

struct IndexFacts {
  std::string name;
  IndexType type;
  Metric metric;
  size_t dim;
  uint64_t rows;
  size_t lists;  // Zero for a graph.
};

struct IndexSearch {
  // Lists to probe, or nodes to keep. A query gets more if that could not fill its shortlist.
  size_t width = 1;
  const Bitmap* excluded = nullptr;   // By ordinal.
  Shortlists* rejected = nullptr;  // Is offered the excluded rows that would have had a place.
  uint32_t first_row = 0;             // Added to each ordinal that is offered.
  float bias = 0;                     // Added to each distance that is offered.
  // Empty, or for each query its own ordinal, through which a graph must not be walked.
  std::span<const uint32_t> own_ordinals;
  // Offers `rejected` a fixed sample, of one row in kSampleOneIn. The rest need not be scored.
  bool sampled = false;

  static constexpr size_t kSampleOneIn = 4;
};

// Summed over the queries.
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
  // Queries that were offered nothing, because scanning the rows that are left serves them better.
  std::vector<uint32_t> declined;
};

// Thread-safe. Its ids are ordinals: one that is out of range makes it throw kCorrupt.
class Index {
 public:
  // Copies the vectors of some ordinals, normalized for cosine. May throw.
  using Fetch = std::function<std::vector<float>(std::span<const uint32_t> ordinals)>;

  static std::shared_ptr<Index> Open(std::shared_ptr<const ByteSource> source, uint32_t ordinals);
  virtual ~Index() = default;

  virtual IndexFacts facts() const = 0;
  virtual size_t MemoryBytes() const = 0;

  // The width that finds every row.
  virtual size_t max_nprobe() const = 0;
  // About how many stored vectors could be scored in the time of one search, if `share` of the
  // rows are left.
  virtual double Cost(size_t width, double share) const = 0;

  // Offers rows with approximate distances. For cosine the queries must be normalized.
  virtual SearchOutcome Search(Context& context, Matrix queries, const IndexSearch& search,
                               Shortlists& out) const = 0;

  // For a remote file: loads at once what such a search would read first, for shortlists of
  // `depth`.
  virtual void Preload(Context& /*context*/, Matrix /*queries*/, size_t /*width*/,
                       size_t /*depth*/) const {}
  // Loads what searches read, while the cache has room.
  virtual void Warm(Context& context) const = 0;

  // Throws kCorrupt unless all that leads to the rows can be read.
  virtual void CheckStructure(Context& context) const = 0;
  // Fetches every row once, and throws kCorrupt unless what is stored for it stands for its vector.
  virtual void CheckRows(Context& context, const Fetch& fetch) const = 0;

 protected:
  // Throws kCorrupt unless each id is below `ordinals`.
  static std::vector<uint32_t> ToOrdinals(const std::string& name, std::span<const int64_t> ids,
                                          uint32_t ordinals);
  // Throws kCorrupt if `found` is clearly a worse form of `row` than `expected`, our own, is.
  // Writers may round differently. `slack` is a squared distance.
  void CheckRow(uint32_t ordinal, std::span<const float> row, const float* found,
                const float* expected, float slack) const;
};

}  // namespace lakevec
