// Scans IVF lists for the queries that probe them. The work is done list by list, so that one pass
// over a list serves all of its queries, and threads divide the lists among them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lakevec/ann/core/index.h"
#include "lakevec/ann/ivf/list_cache.h"

namespace lakevec {

// One query's need to scan one non-empty list.
struct ListProbe {
  uint32_t list;
  uint32_t query;
  uint32_t rank;  // The list's place among the query's lists, from 1 for the nearest.
};

// Sorts `probes` by list, except that each query's first `seeding` come before all those. They stay
// together, ordered by that query's nearest list. A query's probes must be consecutive, by rank.
void SortByList(std::vector<ListProbe>& probes, size_t lists, size_t seeding);

// Loads the lists of `probes`, which are sorted by list, as far as the memory lookahead allows.
void LoadProbed(Context& context, const ListCache& lists, std::span<const ListProbe> probes);

// Offers the live rows of each probe's list to its query. Consecutive probes of a list share one
// pass over it. Returns the rows scanned, over all probes. A list with no live row is not scanned.
size_t ScanLists(Context& context, const ListCache& lists, const ListQueries& queries,
                 std::span<const ListProbe> probes, const IndexSearch& search, Shortlists& out);

}  // namespace lakevec
