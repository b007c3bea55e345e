// Cuts a column of a Parquet row group into chunks of whole pages, by the file's offset index, and
// opens the pages of such a chunk.
#pragma once

#include <memory>
#include <vector>

#include "lakevec/base/byte_source.h"

namespace parquet {
class ColumnChunkMetaData;
class ColumnDescriptor;
class PageReader;
}  // namespace parquet

namespace lakevec {

// A chunk is the least of a column that is decoded and cached: some pages, or else all of the
// column in one row group.
struct ChunkExtent {
  size_t group = 0;
  uint32_t rows = 0;
  uint64_t bytes = 0;    // An estimate of its size once decoded.
  ByteRange pages;       // Empty if the chunk is all of its row group.
  ByteRange dictionary;  // The dictionary page that `pages` may need, or empty.
};

// Estimates the decoded size of one leaf column in one row group.
uint64_t DecodedBytes(const parquet::ColumnChunkMetaData& leaf);

// `whole` is all of `leaf`. Returns it in smaller chunks if it is large and has an offset index,
// and otherwise as it is.
std::vector<ChunkExtent> CutIntoPages(const ByteSource& source,
                                      const parquet::ColumnChunkMetaData& leaf,
                                      const ChunkExtent& whole);

// `chunk` is one into which CutIntoPages has cut `leaf`. All arguments must outlive the result.
std::unique_ptr<parquet::PageReader> OpenChunkPages(const ByteSource& source,
                                                    const parquet::ColumnChunkMetaData& leaf,
                                                    const parquet::ColumnDescriptor& descriptor,
                                                    const ChunkExtent& chunk);

}  // namespace lakevec
