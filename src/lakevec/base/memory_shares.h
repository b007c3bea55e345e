// How the memory limit is divided. A step that could use any amount of memory sizes itself by one
// of these shares, so this page shows everything that scales with the limit. The shares are
// ceilings for different steps, which do not all run at once, so they need not add up to one.
#pragma once

#include <cstddef>

namespace lakevec {

// One part in `divisor` of the limit.
struct MemoryShare {
  size_t divisor;
};

namespace share {

// The cache leaves this free for what nobody reserves: small buffers, evicted values that are still
// in use, and the allocators' slack.
inline constexpr MemoryShare kHeadroom{4};
// Evictions may leave this much in holes in the heap before it is trimmed.
inline constexpr MemoryShare kHeapHoles{32};
// What one step may fetch or convert before it needs it.
inline constexpr MemoryShare kReadAhead{16};
// The decoded rows that an update or a join handles at once. It holds a few copies of them.
inline constexpr MemoryShare kRowBatch{32};
// The parsed footers of the data files that one fetch reads side by side. Beyond this, it reads one
// file after another.
inline constexpr MemoryShare kOpenFooters{4};
// Mapped data files stay resident after a pass over them only if they fit in this.
inline constexpr MemoryShare kMappedFiles{4};

// The row groups of an input Parquet file that are being decoded, over all threads.
inline constexpr MemoryShare kInputRowGroups{16};
// The input of a write that may have to start again. The rest waits in a temporary file.
inline constexpr MemoryShare kHeldInput{8};
// The list that pairs an update's input rows with stored rows. A longer one takes several passes.
inline constexpr MemoryShare kPatchList{8};
// The rows of a write, before they are sorted and flushed to level 0.
inline constexpr MemoryShare kWriteBuffer{4};
// The row groups of new data files that are being encoded, over all threads.
inline constexpr MemoryShare kOutputRowGroups{16};
// The footers of those files. A file of many columns ends early, to stay within this.
inline constexpr MemoryShare kOutputFooters{16};

// The vectors that an index's model is trained on.
inline constexpr MemoryShare kTrainingSample{4};
// The codes of the inverted lists that one pass of an index build gathers.
inline constexpr MemoryShare kEncodedLists{4};

// What building one segment of a text index takes. Longer text makes several segments.
inline constexpr MemoryShare kTextSegment{4};

// What building the value index of one file's column takes. A larger column is filtered row by row.
inline constexpr MemoryShare kValueIndex{8};

// The candidates of the queries that are searched together in one bucket.
inline constexpr MemoryShare kCandidates{4};

}  // namespace share
}  // namespace lakevec
