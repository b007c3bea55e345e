// partition.expiration-time. A partition's age is read from its values, or under the strategy
// update-time from its newest file. As in Java, one whose values spell no time never expires.
#pragma once

#include "lakevec/table/commit/write_turn.h"

namespace lakevec {

void CheckPartitionExpiryOptions(const Definition& definition);

// Drops the partitions that are too old, in one OVERWRITE, and counts them.
int64_t ExpirePartitions(Context& context, WriteTurn& turn);

}  // namespace lakevec
