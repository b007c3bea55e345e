#include "lakevec/ingest/npy.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/iterator.h>

#include <algorithm>
#include <map>

#include "lakevec/ann/metric.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/text.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr size_t kBatchBytes = 8 << 20;

struct Layout {
  std::shared_ptr<arrow::DataType> element;
  bool big_endian = false;
  bool column_major = false;
  size_t rows = 0;
  size_t dim = 0;
};

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }
std::string_view ValueOf(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) {
    Fail(Errc::kInvalidArgument, "the .npy header lacks '{}'", key);
  }
  return Trim(header.substr(colon + 1));
}

Layout ParseHeader(std::string_view header) {
  const std::map<std::string_view, std::shared_ptr<arrow::DataType>> types = {
      {"f2", arrow::float16()}, {"f4", arrow::float32()}, {"f8", arrow::float64()},
      {"i1", arrow::int8()},    {"i2", arrow::int16()},   {"i4", arrow::int32()},
      {"i8", arrow::int64()},   {"u1", arrow::uint8()},   {"u2", arrow::uint16()},
      {"u4", arrow::uint32()},  {"u8", arrow::uint64()}};
  const std::string_view type = ValueOf(header, "descr");
  const auto found =
      type.size() > 4 && type[4] == type[0] ? types.find(type.substr(2, 2)) : types.end();
  if (found == types.end()) {
    Fail(Errc::kInvalidArgument, "the array's dtype is {}; expected a matrix of floats or integers",
         type.starts_with('[') ? "structured" : type.substr(0, type.find(',')));
  }
  Layout layout{found->second, type[1] == '>',
                ValueOf(header, "fortran_order").starts_with("True")};

  std::string_view shape = ValueOf(header, "shape");
  shape = shape.substr(0, shape.find(')') + 1);
  std::vector<int64_t> sizes;
  for (const std::string& size :
       Split(shape.size() < 2 ? "" : shape.substr(1, shape.size() - 2), ',')) {
    if (!size.empty()) sizes.push_back(ParseInt(size).value_or(-1));
  }
  if (sizes.size() == 1) sizes.insert(sizes.begin(), 1);
  if (sizes.size() != 2 || sizes[0] < 0 || sizes[1] < 1 ||
      std::cmp_greater(sizes[1], kMaxDimension)) {
    Fail(Errc::kInvalidArgument,
         "the array's shape is {}; expected (rows, dimensions), with 1 to {} dimensions", shape,
         kMaxDimension);
  }
  layout.rows = sizes[0];
  layout.dim = sizes[1];
  return layout;
}

// Rows `first` to `first + count`, row-major, little-endian and aligned.
Blob ReadRows(const Layout& layout, const Blob& data, size_t first, size_t count) {
  const size_t width = layout.element->byte_width();
  const size_t row_bytes = layout.dim * width;
  if (!layout.column_major && !layout.big_endian &&
      std::bit_cast<uintptr_t>(data.bytes.data()) % width == 0) {
    return {data.bytes.substr(first * row_bytes, count * row_bytes), data.owner};
  }
  std::string rows(count * row_bytes, '\0');
  for (size_t j = 0; j < layout.dim; ++j) {
    for (size_t i = 0; i < count; ++i) {
      const size_t from =
          layout.column_major ? j * layout.rows + first + i : (first + i) * layout.dim + j;
      char* to = &rows[i * row_bytes + j * width];
      std::memcpy(to, &data.bytes[from * width], width);
      if (layout.big_endian) std::reverse(to, to + width);
    }
  }
  return Blob::Own(std::move(rows));
}

}  // namespace

Stream OpenNpy(const Blob& file) {
  ByteReader in(file.bytes.substr(kNpyMagic.size()));
  std::string_view header;
  try {
    const auto major = in.Little<uint8_t>();
    in.Little<uint8_t>();
    header = in.Bytes(major == 1 ? in.Little<uint16_t>() : in.Little<uint32_t>());
  } catch (const Error&) {
    Fail(Errc::kInvalidArgument, "the .npy header is cut short");
  }
  const Layout layout = ParseHeader(header);
  const Blob data{in.Bytes(in.remaining()), file.owner};
  const size_t row_bytes = layout.dim * layout.element->byte_width();
  if (data.bytes.size() % row_bytes != 0 || data.bytes.size() / row_bytes != layout.rows) {
    Fail(Errc::kInvalidArgument, "the header promises {} rows of {} bytes, but {} bytes follow it",
         layout.rows, row_bytes, data.bytes.size());
  }

  const auto type = arrow::fixed_size_list(layout.element, static_cast<int32_t>(layout.dim));
  const auto schema = arrow::schema({arrow::field("vector", type)});
  auto next = [=,
               first = size_t{0}]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
    const size_t count = std::min(layout.rows - first, kBatchBytes / row_bytes);
    if (count == 0) return nullptr;
    const auto values =
        ToArrowBuffer(ReadRows(layout, data, std::exchange(first, first + count), count));
    const auto rows = static_cast<int64_t>(count);
    const auto elements = arrow::ArrayData::Make(
        layout.element, static_cast<int64_t>(count * layout.dim), {nullptr, values});
    return arrow::RecordBatch::Make(
        schema, rows,
        {std::make_shared<arrow::FixedSizeListArray>(type, rows, arrow::MakeArray(elements))});
  };
  return {Unwrap(arrow::RecordBatchReader::MakeFromIterator(
              arrow::MakeFunctionIterator(std::move(next)), schema)),
          true};
}

}  // namespace lakevec
