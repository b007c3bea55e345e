#include "lakevec/table/parquet/vector_pages.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/io/memory.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include <bit>
#include <map>

#include "lakevec/base/bytes.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/io/spool.h"

namespace lakevec {

struct VectorPages::DecodedPage {
  struct Extent {
    uint32_t first;   // An element of `values`.
    uint32_t length;  // 0 if the row has no vector.
  };

  const char* values = nullptr;  // A null vector takes no space.
  Blob page;                     // Owns `values`, unless they are mapped or in `copy`.
  std::vector<float> copy;
  std::vector<Extent> rows;  // Empty if all rows are vectors of the column's dimension.
  Blob spilled;              // In a spilled page, this has the extents and then `values`.

  std::span<const Extent> extents() const {
    if (!spilled.owner) return rows;
    return {reinterpret_cast<const Extent*>(spilled.bytes.data()),
            reinterpret_cast<const Extent*>(values)};
  }

  // Returns a page with the same rows that holds none of them in memory, or null.
  std::shared_ptr<const DecodedPage> Spilled() const {
    const std::optional<Blob> blob = TrySpill({AsBytes<Extent>(rows), AsBytes<float>(copy)});
    if (!blob) return nullptr;
    return std::make_shared<DecodedPage>(
        DecodedPage{.values = blob->bytes.data() + rows.size() * sizeof(Extent), .spilled = *blob});
  }

  size_t MemoryBytes() const {
    return page.bytes.size() + copy.size() * sizeof(float) + rows.size() * sizeof(Extent);
  }
};

// What reading pages needs of the footer, which is too large to keep if the file has many columns.
struct VectorPages::Leaf {
  struct Group {
    int64_t values;
    parquet::Compression::type compression;
  };

  parquet::schema::NodePtr schema;  // Owns the parents of the column's node.
  parquet::ColumnDescriptor column;
  std::vector<Group> groups;

  size_t MemoryBytes() const {
    constexpr size_t kBytesPerField = 384;
    return static_cast<const parquet::schema::GroupNode&>(*schema).field_count() * kBytesPerField;
  }
};

struct VectorPages::History {
  std::shared_ptr<const DecodedPage> FindSpilled(size_t page) {
    const std::lock_guard lock(mutex);
    const auto found = decoded_pages.find(page);
    return found != decoded_pages.end() ? found->second : nullptr;
  }

  // Returns `decoded`, or its spilled form if the page has been decoded before.
  std::shared_ptr<const DecodedPage> Record(size_t page,
                                            std::shared_ptr<const DecodedPage> decoded) {
    const std::lock_guard lock(mutex);
    const auto [known, is_new] = decoded_pages.try_emplace(page);
    if (!is_new && !known->second) known->second = decoded->Spilled();
    return known->second ? known->second : std::move(decoded);
  }

  std::mutex mutex;  // Guards `decoded_pages`, whose values are null unless they were spilled.
  std::map<size_t, std::shared_ptr<const DecodedPage>> decoded_pages;
};

VectorPages::VectorPages(std::shared_ptr<const ByteSource> source,
                         const parquet::FileMetaData& footer, int leaf, size_t dim)
    : source_(std::move(source)),
      name_(source_->name()),
      mapped_(source_->Map()),
      row_bytes_(dim * sizeof(float)) {
  const parquet::ColumnDescriptor& column = *footer.schema()->Column(leaf);
  const auto kept = std::make_shared<Leaf>(Leaf{footer.schema()->schema_root(), column});
  leaf_ = kept;
  const bool has_doubles = dim == 0 && column.physical_type() == parquet::Type::DOUBLE;
  if ((column.physical_type() != parquet::Type::FLOAT && !has_doubles) ||
      column.max_repetition_level() != 1) {
    Fail(Errc::kCorrupt, "{}: the vector column is not a list of floats", name_);
  }
  for (int g = 0; g < footer.num_row_groups(); ++g) {
    const auto group = footer.RowGroup(g);
    const auto chunk = group->ColumnChunk(leaf);
    kept->groups.push_back({chunk->num_values(), chunk->compression()});
    const auto location = chunk->GetOffsetIndexLocation();
    const bool dictionary = std::ranges::any_of(chunk->encodings(), [](auto encoding) {
      return encoding == parquet::Encoding::RLE_DICTIONARY ||
             encoding == parquet::Encoding::PLAIN_DICTIONARY;
    });
    if (!location || dictionary) {
      const bool dictionary_first =
          chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0;
      const int64_t start =
          dictionary_first ? chunk->dictionary_page_offset() : chunk->data_page_offset();
      AddPage({static_cast<uint64_t>(start), static_cast<uint64_t>(chunk->total_compressed_size()),
               g, /*whole_chunk=*/true},
              group->num_rows());
      continue;
    }
    const auto index =
        parquet::OffsetIndex::Make(Read(location->offset, location->length).bytes.data(),
                                   location->length, parquet::default_reader_properties());
    const std::vector<parquet::PageLocation>& pages = index->page_locations();
    for (size_t p = 0; p < pages.size(); ++p) {
      const int64_t end = p + 1 < pages.size() ? pages[p + 1].first_row_index : group->num_rows();
      AddPage({static_cast<uint64_t>(pages[p].offset),
               static_cast<uint64_t>(pages[p].compressed_page_size), g, /*whole_chunk=*/false},
              end - pages[p].first_row_index);
    }
  }
  if (first_rows_.back() != footer.num_rows()) {
    Fail(Errc::kCorrupt, "{}: its pages do not add up to its rows", name_);
  }
  IndexPages();
}

VectorPages::VectorPages(std::shared_ptr<const ByteSource> source,
                         std::span<const int64_t> chunk_rows, std::function<Column(size_t)> read,
                         size_t dim)
    : source_(std::move(source)),
      name_(source_->name()),
      read_chunk_(std::move(read)),
      row_bytes_(dim * sizeof(float)) {
  for (const int64_t rows : chunk_rows) {
    AddPage({.size = source_->size() / chunk_rows.size()}, rows);
  }
  IndexPages();
}

void VectorPages::IndexPages() {
  const uint32_t rows = first_rows_.back();
  directory_shift_ = static_cast<int>(std::bit_width(rows / (2 * page_ranges_.size() + 1)));
  for (uint32_t page = 0; page < page_ranges_.size(); ++page) {
    directory_.resize(CeilDiv(first_rows_[page + 1], size_t{1} << directory_shift_), page);
  }
  dense_values_ = std::vector<std::atomic<const char*>>(page_ranges_.size());
  decoded_ = std::vector<Cached<DecodedPage>>(page_ranges_.size());
  history_ = std::make_shared<History>();
}

void VectorPages::KeepHistoryIn(std::shared_ptr<History>& kept) {
  if (!kept) kept = history_;
  history_ = kept;
}

void VectorPages::AddPage(PageRange range, int64_t rows) {
  if (rows < 0 || rows > int64_t{INT32_MAX} - first_rows_.back()) {
    Fail(Errc::kCorrupt, "{}: a page claims {} rows", name_, rows);
  }
  page_ranges_.push_back(range);
  first_rows_.push_back(first_rows_.back() + rows);
}

size_t VectorPages::MemoryBytes() const {
  return (leaf_ ? leaf_->MemoryBytes() : 0) +
         page_ranges_.size() *
             (sizeof(PageRange) + sizeof(Cached<DecodedPage>) + 3 * sizeof(void*));
}

Blob VectorPages::Read(uint64_t offset, uint64_t size) const {
  if (mapped_.bytes.empty()) return source_->Read(offset, size);
  ByteReader in(mapped_.bytes);
  in.Bytes(offset);
  return {in.Bytes(size)};
}

std::unique_ptr<parquet::PageReader> VectorPages::OpenPage(size_t page, const Blob& bytes) const {
  const Leaf::Group& group = leaf_->groups[page_ranges_[page].row_group];
  return parquet::PageReader::Open(std::make_shared<arrow::io::BufferReader>(ToArrowBuffer(bytes)),
                                   group.values, group.compression, CheckingPages(), leaf_->column);
}

// Returns the page's floats within `bytes`, or an empty view unless they are plain and
// uncompressed.
std::string_view VectorPages::PlainValues(size_t page, const Blob& bytes) const {
  const PageRange& range = page_ranges_[page];
  if (range.whole_chunk) return {};
  if (leaf_->groups[range.row_group].compression != parquet::Compression::UNCOMPRESSED) {
    return {};
  }
  const auto reader = OpenPage(page, bytes);
  const std::shared_ptr<parquet::Page> any = reader->NextPage();
  if (!any || any->type() == parquet::PageType::DICTIONARY_PAGE ||
      static_cast<const parquet::DataPage&>(*any).encoding() != parquet::Encoding::PLAIN) {
    return {};
  }
  // The repetition levels and the definition levels come first.
  ByteReader in({reinterpret_cast<const char*>(any->data()), static_cast<size_t>(any->size())});
  if (any->type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& data = static_cast<const parquet::DataPageV2&>(*any);
    in.Bytes(data.repetition_levels_byte_length());
    in.Bytes(data.definition_levels_byte_length());
  } else {
    const auto& data = static_cast<const parquet::DataPageV1&>(*any);
    for (const auto encoding :
         {data.repetition_level_encoding(), data.definition_level_encoding()}) {
      if (encoding != parquet::Encoding::RLE) return {};
      in.Bytes(in.Little<uint32_t>());
    }
  }
  const std::string_view values = in.Bytes(in.remaining());
  return values.end() == bytes.bytes.end() ? values : std::string_view();
}

template <typename Reader>
void VectorPages::ReadRows(size_t page, Reader& reader, DecodedPage& out) const {
  const parquet::ColumnDescriptor& column = *reader.descr();
  const int has_element = column.max_definition_level();
  // The least definition level of a row that is not null.
  const int has_row = has_element - (column.schema_node()->is_optional() ? 2 : 1);
  const size_t dim = row_bytes_ / sizeof(float);

  size_t elements = 0;
  bool is_null = true;
  bool lacks_element = false;
  const auto end_row = [&] {
    if (is_null) return;
    const size_t length = elements - out.rows.back().first;
    if (dim > 0 && length != dim) {
      Fail(Errc::kCorrupt, "the vector in row {} has {} numbers, expected {}",
           first_rows_[page] + out.rows.size() - 1, length, dim);
    }
    out.rows.back().length = lacks_element ? 0 : length;
  };
  constexpr int64_t kStep = 8192;
  std::vector<int16_t> definitions(kStep);
  std::vector<int16_t> repetitions(kStep);
  std::vector<typename Reader::T> values(kStep);
  while (reader.HasNext()) {
    int64_t read = 0;
    const int64_t levels =
        reader.ReadBatch(kStep, definitions.data(), repetitions.data(), values.data(), &read);
    if (levels == 0) break;
    out.copy.insert(out.copy.end(), values.begin(), values.begin() + read);
    if (!std::in_range<uint32_t>(out.copy.size())) {
      Fail(Errc::kUnsupported, "the page at row {} has over 2^32 numbers", first_rows_[page]);
    }
    for (int64_t i = 0; i < levels; ++i) {
      if (repetitions[i] == 0) {
        end_row();
        out.rows.push_back({static_cast<uint32_t>(elements), 0});
        is_null = definitions[i] < has_row;
        lacks_element = false;
      }
      elements += definitions[i] == has_element ? 1 : 0;
      lacks_element |= definitions[i] != has_element;
    }
  }
  end_row();
}

std::shared_ptr<VectorPages::DecodedPage> VectorPages::Decode(size_t page,
                                                              const Blob& bytes) const {
  const auto reader = parquet::ColumnReader::Make(&leaf_->column, OpenPage(page, bytes));
  const bool has_floats = reader->type() == parquet::Type::FLOAT;
  auto decoded = std::make_shared<DecodedPage>();
  if (has_floats) {
    ReadRows(page, static_cast<parquet::FloatReader&>(*reader), *decoded);
  } else {
    ReadRows(page, static_cast<parquet::DoubleReader&>(*reader), *decoded);
  }
  if (decoded->rows.size() != first_rows_[page + 1] - first_rows_[page]) {
    Fail(Errc::kCorrupt, "the page at row {} has the wrong number of rows", first_rows_[page]);
  }

  std::vector<float>& values = decoded->copy;
  const std::string_view plain = PlainValues(page, bytes);
  const bool in_file = has_floats && plain.size() == values.size() * sizeof(float);
  if (in_file) values.clear();
  values.shrink_to_fit();
  decoded->values = in_file ? plain.data() : reinterpret_cast<const char*>(values.data());
  if (in_file && bytes.owner) decoded->page = bytes;
  return decoded;
}

std::shared_ptr<VectorPages::DecodedPage> VectorPages::FromLists(size_t page,
                                                                 const Column& lists) const {
  const auto* rows = dynamic_cast<const arrow::ListArray*>(lists.get());
  const auto* floats =
      rows ? dynamic_cast<const arrow::FloatArray*>(rows->values().get()) : nullptr;
  const auto* doubles =
      rows ? dynamic_cast<const arrow::DoubleArray*>(rows->values().get()) : nullptr;
  if ((floats == nullptr && doubles == nullptr) ||
      rows->length() != first_rows_[page + 1] - first_rows_[page]) {
    Fail(Errc::kCorrupt, "the rows from {} on are not lists of floats", first_rows_[page]);
  }
  const arrow::Array& elements = *rows->values();
  auto decoded = std::make_shared<DecodedPage>();
  if (floats != nullptr) {
    decoded->copy.assign(floats->raw_values(), floats->raw_values() + elements.length());
  } else {
    decoded->copy.assign(doubles->raw_values(), doubles->raw_values() + elements.length());
  }
  decoded->values = reinterpret_cast<const char*>(decoded->copy.data());
  for (int64_t row = 0; row < rows->length(); ++row) {
    const uint32_t first = rows->value_offset(row);
    uint32_t length = rows->IsNull(row) ? 0 : rows->value_length(row);
    for (uint32_t i = 0; elements.null_count() > 0 && i < length; ++i) {
      if (elements.IsNull(first + i)) length = 0;
    }
    decoded->rows.push_back({first, length});
  }
  return decoded;
}

std::shared_ptr<VectorPages::DecodedPage> VectorPages::Parse(size_t page, const Blob& bytes) const {
  if (row_bytes_ == 0) return Decode(page, bytes);
  const std::string_view plain = PlainValues(page, bytes);
  if (plain.size() != (first_rows_[page + 1] - first_rows_[page]) * row_bytes_) {
    return Decode(page, bytes);
  }
  auto decoded = std::make_shared<DecodedPage>();
  decoded->values = plain.data();
  if (bytes.owner) {
    decoded->page = bytes;
  } else {
    dense_values_[page] = decoded->values;
  }
  return decoded;
}

std::shared_ptr<const VectorPages::DecodedPage> VectorPages::LoadPage(Context& context, size_t page,
                                                                      const Blob* bytes) const {
  const auto load = [&]() -> std::shared_ptr<const DecodedPage> {
    if (auto spilled = history_->FindSpilled(page)) return spilled;
    const PageRange& range = page_ranges_[page];
    // Only a page that is taken from the mapping can later be read without the cache.
    const bool was_fetched = bytes != nullptr && mapped_.bytes.empty();
    auto decoded = read_chunk_ ? FromLists(page, read_chunk_(page))
                               : Parse(page, was_fetched ? *bytes : Read(range.offset, range.size));
    return decoded->copy.empty() ? decoded : history_->Record(page, decoded);
  };
  return decoded_[page].Get(context.memory(), [&] {
    return WithErrorContext(name_, [&] { return CatchForeign(name_, Errc::kCorrupt, load); });
  });
}

uint32_t VectorPages::Load(Context& context, uint32_t first,
                           const std::function<uint32_t(uint32_t)>& next, size_t bytes) const {
  ReadBatch missing;
  uint32_t row = next(first);
  for (size_t total = 0; row < first_rows_.back() && total <= bytes;) {
    const size_t page = PageOf(row);
    row = next(first_rows_[page + 1]);
    total += page_ranges_[page].size;
    if (IsLoaded(page) || history_->FindSpilled(page)) continue;
    if (read_chunk_) {
      LoadPage(context, page);
    } else {
      missing.Add(page, {page_ranges_[page].offset, page_ranges_[page].size});
    }
  }
  missing.Run(context, *source_,
              [&](size_t page, const Blob& stored) { LoadPage(context, page, &stored); });
  return std::min(row, first_rows_.back());
}

RawVector VectorPages::RowThroughCache(Context& context, size_t page, size_t index, size_t dim,
                                       Pins& pins) const {
  const auto decoded = LoadPage(context, page);
  const auto extents = decoded->extents();
  const bool is_dense = extents.empty();
  if (!is_dense && (extents[index].length != dim || dim == 0)) return nullptr;
  if (pins.empty() || pins.back() != decoded) pins.push_back(decoded);
  return decoded->values + (is_dense ? index * dim : extents[index].first) * sizeof(float);
}

size_t VectorPages::Length(Context& context, uint32_t row) const {
  const size_t page = PageOf(row);
  return LoadPage(context, page)->extents()[row - first_rows_[page]].length;
}

size_t VectorPages::UsualLength(Context& context) const {
  constexpr size_t kSampleRows = 256;
  if (usual_length_ >= 0) return usual_length_;
  std::map<size_t, size_t> rows_by_length = {{0, 0}};
  for (size_t page = 0, seen = 0; page < page_ranges_.size() && seen < kSampleRows; ++page) {
    context.Check();
    const auto decoded = LoadPage(context, page);
    for (const DecodedPage::Extent row : decoded->extents()) {
      if (row.length == 0) continue;
      ++rows_by_length[row.length];
      ++seen;
    }
  }
  const auto rows = [](const auto& entry) { return entry.second; };
  usual_length_ = static_cast<int64_t>(std::ranges::max_element(rows_by_length, {}, rows)->first);
  return usual_length_;
}

}  // namespace lakevec
