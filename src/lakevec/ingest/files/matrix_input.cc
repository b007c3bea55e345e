#include "lakevec/ingest/files/matrix_input.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/iterator.h>

#include <algorithm>
#include <map>

#include "lakevec/ann/core/metric.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/text.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr size_t kMatrixBatchBytes = 8 << 20;

struct MatrixLayout {
  std::shared_ptr<arrow::DataType> element;
  bool big_endian = false;
  bool column_major = false;
  size_t rows = 0;
  size_t dim = 0;
  uint64_t start = 0;  // The offset of the first row, in bytes.
  size_t prefix = 0;   // The size of the length field before each row, in bytes.

  size_t row_bytes() const { return dim * element->byte_width(); }
};

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }
std::string_view NpyHeaderValue(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) {
    Fail(Errc::kInvalidArgument, "the .npy header lacks '{}'", key);
  }
  return Trim(header.substr(colon + 1));
}

MatrixLayout ParseNpyHeader(std::string_view header) {
  const std::map<std::string_view, std::shared_ptr<arrow::DataType>> types = {
      {"f2", arrow::float16()}, {"f4", arrow::float32()}, {"f8", arrow::float64()},
      {"i1", arrow::int8()},    {"i2", arrow::int16()},   {"i4", arrow::int32()},
      {"i8", arrow::int64()},   {"u1", arrow::uint8()},   {"u2", arrow::uint16()},
      {"u4", arrow::uint32()},  {"u8", arrow::uint64()}};
  const std::string_view type = NpyHeaderValue(header, "descr");
  const auto found =
      type.size() > 4 && type[4] == type[0] ? types.find(type.substr(2, 2)) : types.end();
  if (found == types.end()) {
    Fail(Errc::kInvalidArgument, "the array's dtype is {}; expected a matrix of floats or integers",
         type.starts_with('[') ? "structured" : type.substr(0, type.find(',')));
  }
  MatrixLayout layout{found->second, type[1] == '>',
                      NpyHeaderValue(header, "fortran_order").starts_with("True")};

  std::string_view shape = NpyHeaderValue(header, "shape");
  shape = shape.substr(0, shape.find(')') + 1);
  std::vector<int64_t> sizes;
  for (const std::string& size :
       SplitText(shape.size() < 2 ? "" : shape.substr(1, shape.size() - 2), ',')) {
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
Blob ReadRows(const MatrixLayout& layout, const ByteSource& file, size_t first, size_t count) {
  const size_t width = layout.element->byte_width();
  const size_t row_bytes = layout.row_bytes();
  const size_t stride = layout.prefix + row_bytes;
  std::string rows;
  if (layout.column_major) {
    rows.resize(count * row_bytes);
    for (size_t j = 0; j < layout.dim; ++j) {
      const Blob column =
          file.Read(layout.start + (j * layout.rows + first) * width, count * width);
      for (size_t i = 0; i < count; ++i) {
        std::memcpy(&rows[i * row_bytes + j * width], &column.bytes[i * width], width);
      }
    }
  } else {
    Blob stored = file.Read(layout.start + first * stride, count * stride);
    if (layout.prefix == 0 && !layout.big_endian &&
        std::bit_cast<uintptr_t>(stored.bytes.data()) % width == 0) {
      return stored;
    }
    rows.reserve(count * row_bytes);
    for (size_t i = 0; i < count; ++i) {
      const std::string_view row = stored.bytes.substr(i * stride, stride);
      Require(layout.prefix == 0 || Load<uint32_t>(row.data()) == layout.dim,
              "row {} has another length than the first, {}", first + i, layout.dim);
      rows += row.substr(layout.prefix);
    }
  }
  for (size_t at = 0; layout.big_endian && at < rows.size(); at += width)
    std::reverse(&rows[at], &rows[at] + width);
  return Blob::Own(std::move(rows));
}

InputBatches OpenMatrix(const ByteSourcePtr& file, const MatrixLayout& layout) {
  const auto type = arrow::fixed_size_list(layout.element, static_cast<int32_t>(layout.dim));
  const auto schema = arrow::schema({arrow::field("vector", type)});
  auto next = [=,
               first = size_t{0}]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
    const size_t count = std::min(layout.rows - first, kMatrixBatchBytes / layout.row_bytes());
    if (count == 0) return nullptr;
    file->ReleasePages({0, layout.column_major ? file->size() : first * layout.row_bytes()});
    const auto values =
        ToArrowBuffer(ReadRows(layout, *file, std::exchange(first, first + count), count));
    const auto rows = static_cast<int64_t>(count);
    const auto elements = arrow::ArrayData::Make(
        layout.element, static_cast<int64_t>(count * layout.dim), {nullptr, values});
    return arrow::RecordBatch::Make(
        schema, rows,
        {std::make_shared<arrow::FixedSizeListArray>(type, rows, arrow::MakeArray(elements))});
  };
  return {Unwrap(arrow::RecordBatchReader::MakeFromIterator(
              arrow::MakeFunctionIterator(std::move(next)), schema)),
          true, layout.rows};
}

// The row length stored at `offset`, or zero if that is not a plausible dimension.
size_t VecsLengthAt(const ByteSource& file, uint64_t offset) {
  const size_t length =
      offset + 4 <= file.size() ? Load<uint32_t>(file.Read(offset, 4).bytes.data()) : 0;
  return length <= kMaxDimension ? length : 0;
}

}  // namespace

InputBatches OpenNpy(const ByteSourcePtr& file) {
  constexpr uint64_t kMaxHeaderBytes = 1 << 16;
  const Blob head = file->Read(0, std::min(file->size(), kMaxHeaderBytes));
  ByteReader in(head.bytes);
  std::string_view header;
  try {
    in.Bytes(kNpyMagic.size());
    const auto major = in.Little<uint8_t>();
    in.Little<uint8_t>();
    header = in.Bytes(major == 1 ? in.Little<uint16_t>() : in.Little<uint32_t>());
  } catch (const Error&) {
    Fail(Errc::kInvalidArgument, "the .npy header is cut short");
  }
  MatrixLayout layout = ParseNpyHeader(header);
  layout.start = in.offset();
  const uint64_t size = file->size() - layout.start;
  Require(size % layout.row_bytes() == 0 && size / layout.row_bytes() == layout.rows,
          "the header promises {} rows of {} bytes, but {} bytes follow it", layout.rows,
          layout.row_bytes(), size);
  return OpenMatrix(file, layout);
}

InputBatches OpenVecs(const ByteSourcePtr& file, std::string_view format) {
  MatrixLayout layout{.element = format == "fvecs"   ? arrow::float32()
                                 : format == "bvecs" ? arrow::uint8()
                                                     : arrow::int32(),
                      .dim = VecsLengthAt(*file, 0),
                      .prefix = sizeof(int32_t)};
  Require(layout.dim > 0, "an .{} file starts with a length of 1 to {}, and this does not", format,
          kMaxDimension);
  const size_t stride = layout.prefix + layout.row_bytes();
  layout.rows = file->size() / stride;
  Require(file->size() % stride == 0, "the file ends within row {}, of {} dimensions", layout.rows,
          layout.dim);
  return OpenMatrix(file, layout);
}

std::string_view GuessVecs(const ByteSource& file) {
  const size_t dim = VecsLengthAt(file, 0);
  for (const size_t width : {1, 4}) {
    const size_t stride = 4 + dim * width;
    if (dim > 0 && file.size() % stride == 0 &&
        (file.size() == stride || VecsLengthAt(file, stride) == dim)) {
      return width == 1 ? "bvecs" : "fvecs";
    }
  }
  return "";
}

}  // namespace lakevec
