#include "lakevec/ann/ivf/ivf_payload.h"

#include <algorithm>
#include <string>

#include "lakevec/ann/ivf/flat_model.h"
#include "lakevec/ann/ivf/pq_model.h"
#include "lakevec/ann/ivf/rq_model.h"
#include "lakevec/ann/ivf/sq_model.h"
#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr size_t kExtentBytes = 16;

// The positions of the id block and of the rows within a non-empty list, in bytes.
struct ListLayout {
  ListLayout(const IvfModel& model, size_t rows, size_t varint_bytes)
      : code_bytes(model.type() == IndexType::kIvfRq
                       ? rows * static_cast<const RqModel&>(model).code_bytes()
                       : 0),
        id_bytes((code_bytes > 0 ? 16 : 12) + varint_bytes),
        size(id_bytes + rows * model.row_bytes()),
        ids_at(model.type() == IndexType::kIvfSq ? size - id_bytes : 0),
        rows_at(ids_at == 0 ? id_bytes : 0) {}

  size_t code_bytes;  // The length of the codes, which only ivf-rq stores. Otherwise zero.
  size_t id_bytes;
  size_t size;
  size_t ids_at;
  size_t rows_at;
};

std::string IdVarints(std::span<const uint32_t> ids) {
  std::string varints;
  for (size_t i = 0; i < ids.size(); ++i) PutVarint(varints, i == 0 ? 0 : ids[i] - ids[i - 1]);
  return varints;
}

std::shared_ptr<const IvfModel> ReadModel(HeadReader& in) {
  switch (in.type()) {
    case IndexType::kIvfFlat:
      return FlatModel::Read(in);
    case IndexType::kIvfSq:
      return SqModel::Read(in);
    case IndexType::kIvfPq:
      return PqModel::Read(in);
    case IndexType::kIvfRq:
      return RqModel::Read(in);
    default:
      Fail(Errc::kCorrupt, "not an IVF index");
  }
}

}  // namespace

std::string EncodeIvfHead(const IvfModel& model, const Grouping& ids) {
  std::string head = model.Head(ids.members().size());
  uint64_t offset = head.size() + model.lists() * kExtentBytes;
  for (size_t list = 0; list < model.lists(); ++list) {
    const size_t id_bytes = IdVarints(ids[list]).size();
    PutAllLittle<uint64_t, uint32_t, uint32_t>(head, offset, ids[list].size(), id_bytes);
    if (id_bytes > 0) offset += ListLayout(model, ids[list].size(), id_bytes).size;
  }
  return head;
}

std::string EncodeIvfList(const IvfModel& model, std::span<const uint32_t> ids, const char* rows) {
  if (ids.empty()) return {};
  const std::string varints = IdVarints(ids);
  const ListLayout layout(model, ids.size(), varints.size());
  std::string list(layout.ids_at, '\0');
  PutAllLittle<int64_t, uint32_t>(list, ids.front(), varints.size());
  if (layout.code_bytes > 0) PutLittle<uint32_t>(list, layout.code_bytes);
  list += varints;
  list.resize(layout.size);
  model.Arrange(rows, ids.size(), &list[layout.rows_at]);
  return list;
}

IvfPayload::IvfPayload(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {
  WithErrorContext(name(), [&] { ReadHead(); });
}

void IvfPayload::ReadHead() {
  HeadReader head(*source_);
  model_ = ReadModel(head);
  const Blob table = source_->Read(head.offset(), model_->lists() * kExtentBytes);
  ByteReader in(table.bytes);
  for (size_t list = 0; list < model_->lists(); ++list) {
    const ListExtent extent{in.Little<uint64_t>(), in.Little<uint32_t>(), in.Little<uint32_t>()};
    const size_t bytes = ListLayout(*model_, extent.rows, extent.id_bytes).size;
    if (extent.rows > 0 &&
        (extent.offset > source_->size() || bytes > source_->size() - extent.offset)) {
      Fail(Errc::kCorrupt, "list {} lies outside the file", list);
    }
    rows_ += extent.rows;
    extents_.push_back(extent);
  }
  ExpectField("the sum of the lists' sizes", rows_, head.rows());
}

std::vector<int64_t> IvfPayload::DecodeIds(size_t list, std::string_view block) const {
  const ListExtent& extent = extents_[list];
  std::vector<int64_t> ids(extent.rows);
  if (ids.empty()) return ids;
  WithErrorContext(name(), [&] {
    ByteReader in(block);
    auto id = in.Little<uint64_t>();
    ExpectField("the length of a list's ids", in.Little<uint32_t>(), extent.id_bytes);
    if (const size_t bytes = ListLayout(*model_, extent.rows, 0).code_bytes; bytes > 0) {
      ExpectField("the length of a list's codes", in.Little<uint32_t>(), bytes);
    }
    for (int64_t& out : ids) out = static_cast<int64_t>(id += in.Varint());
    if (!std::ranges::is_sorted(ids)) Fail(Errc::kCorrupt, "list {} has ids out of order", list);
  });
  return ids;
}

ByteRange IvfPayload::ListRange(size_t list) const {
  const ListExtent& extent = extents_[list];
  if (extent.rows == 0) return {};
  return {extent.offset, ListLayout(*model_, extent.rows, extent.id_bytes).size};
}

ByteRange IvfPayload::IdRange(size_t list) const {
  const ListExtent& extent = extents_[list];
  if (extent.rows == 0) return {};
  const ListLayout layout(*model_, extent.rows, extent.id_bytes);
  return {extent.offset + layout.ids_at, layout.id_bytes};
}

IvfPayload::DecodedList IvfPayload::DecodeList(size_t list, std::string_view bytes) const {
  const ListExtent& extent = extents_[list];
  if (extent.rows == 0) return {};
  const ListLayout layout(*model_, extent.rows, extent.id_bytes);
  return {DecodeIds(list, bytes.substr(layout.ids_at, layout.id_bytes)),
          model_->Decode(list, &bytes[layout.rows_at], extent.rows)};
}

IvfPayload::DecodedList IvfPayload::ReadList(size_t list) const {
  const ByteRange range = ListRange(list);
  return DecodeList(list, source_->Read(range.offset, range.size).bytes);
}

}  // namespace lakevec
