// What a write leaves to the background, so that its own time is bounded: large merges, and large
// refreshes of the side index.
//
// A merge that is due by the size ratio makes searches faster, but rewrites a level for the sake of
// far fewer new rows. So it waits for lakevec.merge-delay, and then takes all that was written
// meanwhile. A second task keeps the levels few until then, by merging piles (picker.h), which is
// cheap. It may take some inputs of the first task, whose merge is then carried over it (rebase.h).
//
// Closing a handle or ending the process cancels this work. So that short-lived processes do not
// let it pile up, a handle's first write itself does whatever was already due.
#pragma once

#include <chrono>

#include "lakevec/table/compact/compactor.h"

namespace lakevec {

// How much a write may merge in the buckets of `written`, whose files it is adding to `base`.
MergeScope MergesOfWrite(Context& context, Table& table, const Version& base,
                         std::span<const ManifestEntry> written);

// Brings the side index up to date after a change that wrote `rows` rows, or starts doing so.
void RefreshOrDefer(Context& context, Table& table, size_t rows);

// Starts the merges that `compactor` has left due, and warns of earlier ones that have failed.
// Returns whether they are falling behind the writes.
bool DeferMerges(Context& context, Table& table, const Compactor& compactor);

// Back-pressure: lets the merges gain on a write that took `duration`.
void AwaitMerges(Table& table, std::chrono::steady_clock::duration duration);

}  // namespace lakevec
