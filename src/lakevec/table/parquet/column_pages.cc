#include "lakevec/table/parquet/column_pages.h"

#include <arrow/io/memory.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/size_statistics.h>

#include <algorithm>
#include <functional>

#include "lakevec/base/error.h"
#include "lakevec/io/arrow_files.h"

namespace lakevec {
namespace {

// The decoded size at which a chunk ends. A remote chunk costs a round trip, and so is larger.
constexpr uint64_t kLocalChunkBytes = 128 << 10;
constexpr uint64_t kRemoteChunkBytes = 2 << 20;
// A column that would make fewer chunks than this stays whole.
constexpr uint64_t kLeastChunks = 4;

// Bounds a size that a file claims, so that sums and small multiples of it cannot overflow.
uint64_t Plausible(int64_t size) { return std::clamp<int64_t>(size, 0, int64_t{1} << 40); }

bool NeedsDictionary(const parquet::Page& page) {
  if (page.type() == parquet::PageType::DICTIONARY_PAGE) return false;
  const auto encoding = static_cast<const parquet::DataPage&>(page).encoding();
  return encoding == parquet::Encoding::RLE_DICTIONARY ||
         encoding == parquet::Encoding::PLAIN_DICTIONARY;
}

// Yields a chunk's pages, with the dictionary before the first one that needs it. Writers give up
// on the dictionary of a wide column after a page or two, so most chunks never read it.
class ChunkPageReader final : public parquet::PageReader {
 public:
  using Opener = std::function<std::unique_ptr<parquet::PageReader>(ByteRange)>;

  ChunkPageReader(Opener open, const ChunkExtent& chunk)
      : open_(std::move(open)), dictionary_range_(chunk.dictionary), pages_(open_(chunk.pages)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    if (held_back_) return std::exchange(held_back_, nullptr);
    std::shared_ptr<parquet::Page> page = pages_->NextPage();
    if (!page || dictionary_ || !NeedsDictionary(*page)) return page;
    held_back_ = std::move(page);
    dictionary_ = open_(dictionary_range_);
    return dictionary_->NextPage();
  }

  void set_max_page_header_size(uint32_t size) override { pages_->set_max_page_header_size(size); }

 private:
  Opener open_;
  ByteRange dictionary_range_;
  std::unique_ptr<parquet::PageReader> pages_;
  std::unique_ptr<parquet::PageReader> dictionary_;  // Null until it is needed.
  std::shared_ptr<parquet::Page> held_back_;
};

// Returns each page as a chunk.
std::vector<ChunkExtent> ListPages(const parquet::OffsetIndex& index,
                                   const parquet::ColumnChunkMetaData& leaf,
                                   const ChunkExtent& whole) {
  const std::vector<parquet::PageLocation>& locations = index.page_locations();
  const std::vector<int64_t>& text_bytes = index.unencoded_byte_array_data_bytes();
  const bool dictionary_first = leaf.has_dictionary_page() && leaf.dictionary_page_offset() > 0;
  const uint64_t start = dictionary_first ? leaf.dictionary_page_offset() : leaf.data_page_offset();
  const auto stored_bytes = static_cast<double>(Plausible(leaf.total_compressed_size()) + 1);
  std::vector<ChunkExtent> pages;
  int64_t row = 0;
  for (size_t p = 0; p < locations.size(); ++p) {
    const int64_t end = p + 1 < locations.size() ? locations[p + 1].first_row_index : whole.rows;
    const ByteRange range{Plausible(locations[p].offset),
                          Plausible(locations[p].compressed_page_size)};
    if (end < row || end > whole.rows || range.size == 0 ||
        range.offset < (p > 0 ? pages.back().pages.end() : start)) {
      Fail(Errc::kCorrupt, "the offset index of row group {} is out of order", whole.group);
    }
    const auto rows = static_cast<uint32_t>(end - std::exchange(row, end));
    // Without a recorded size, a page counts for its share of the rows or of the stored bytes.
    const double share = std::clamp(static_cast<double>(range.size) / stored_bytes,
                                    static_cast<double>(rows) / whole.rows, 1.0);
    const uint64_t bytes = text_bytes.size() == locations.size()
                               ? Plausible(text_bytes[p]) + rows * sizeof(int32_t)
                               : static_cast<uint64_t>(share * static_cast<double>(whole.bytes));
    pages.push_back({whole.group, rows, bytes, range, {start, locations[0].offset - start}});
  }
  return pages;
}

}  // namespace

uint64_t DecodedBytes(const parquet::ColumnChunkMetaData& leaf) {
  const uint64_t values = Plausible(leaf.num_values());
  uint64_t bytes = values * parquet::GetTypeByteSize(leaf.type());
  if (leaf.type() == parquet::Type::BYTE_ARRAY) {
    const auto sizes = leaf.size_statistics();
    bytes = values * sizeof(int32_t) +
            Plausible(sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0);
  }
  return std::max(bytes, Plausible(leaf.total_uncompressed_size()));
}

std::vector<ChunkExtent> CutIntoPages(const ByteSource& source,
                                      const parquet::ColumnChunkMetaData& leaf,
                                      const ChunkExtent& whole) {
  const uint64_t chunk_bytes = source.remote() ? kRemoteChunkBytes : kLocalChunkBytes;
  const auto location = leaf.GetOffsetIndexLocation();
  if (!location || whole.bytes <= kLeastChunks * chunk_bytes) return {whole};
  const auto index =
      parquet::OffsetIndex::Make(source.Read(location->offset, location->length).bytes.data(),
                                 location->length, parquet::default_reader_properties());
  std::vector<ChunkExtent> chunks;
  for (const ChunkExtent& page : ListPages(*index, leaf, whole)) {
    // Every chunk may have to decode the dictionary, and so is no smaller than that.
    if (chunks.empty() || chunks.back().bytes >= std::max(chunk_bytes, page.dictionary.size)) {
      chunks.push_back(page);
      continue;
    }
    ChunkExtent& chunk = chunks.back();
    chunk.rows += page.rows;
    chunk.bytes += page.bytes;
    chunk.pages.size = page.pages.end() - chunk.pages.offset;
  }
  return chunks.size() > 1 ? chunks : std::vector{whole};
}

std::unique_ptr<parquet::PageReader> OpenChunkPages(const ByteSource& source,
                                                    const parquet::ColumnChunkMetaData& leaf,
                                                    const parquet::ColumnDescriptor& descriptor,
                                                    const ChunkExtent& chunk) {
  const auto open = [&](ByteRange range) {
    const auto bytes = ToArrowBuffer(source.Read(range.offset, range.size));
    return parquet::PageReader::Open(std::make_shared<arrow::io::BufferReader>(bytes),
                                     leaf.num_values(), leaf.compression(), CheckingPages(),
                                     descriptor);
  };
  return std::make_unique<ChunkPageReader>(open, chunk);
}

}  // namespace lakevec
