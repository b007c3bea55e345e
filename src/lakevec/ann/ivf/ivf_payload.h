// The frame that Paimon's four IVF payloads share, version 1. All is little-endian and packed:
//
//   header (64 bytes) | model | list table | lists
//
// The table gives each list's offset (u64), its rows, and the length of its varints. A list is its
// first id (i64), that length again, the ids as ascending varint deltas, and then its rows. ivf-sq
// has the rows first, and ivf-rq gives the length of its codes before the varints.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "lakevec/ann/core/grouping.h"
#include "lakevec/ann/ivf/ivf_model.h"

namespace lakevec {

// Encodes the header, the model and the list table. `ids` groups the row ids by list.
std::string EncodeIvfHead(const IvfModel& model, const Grouping& ids);

// Encodes one list. `rows` is the output of IvfModel::Encode for `ids`, in the same order.
std::string EncodeIvfList(const IvfModel& model, std::span<const uint32_t> ids, const char* rows);

// An open payload. Lists are read when asked for. Thread-safe.
class IvfPayload {
 public:
  struct DecodedList {
    std::vector<int64_t> ids;
    DecodedRows rows;
  };

  explicit IvfPayload(std::shared_ptr<const ByteSource> source);

  const std::string& name() const { return source_->name(); }
  const ByteSource& source() const { return *source_; }
  const std::shared_ptr<const IvfModel>& model() const { return model_; }
  uint64_t rows() const { return rows_; }
  size_t list_rows(size_t list) const { return extents_[list].rows; }
  size_t MemoryBytes() const {
    return model_->MemoryBytes() + extents_.size() * sizeof(ListExtent);
  }

  // ListRange is where a list lies in the file, and IdRange where only its ids do. DecodeList and
  // DecodeIds parse the bytes of those ranges, so that a caller can read many lists in one batch.
  ByteRange ListRange(size_t list) const;
  ByteRange IdRange(size_t list) const;
  DecodedList DecodeList(size_t list, std::string_view bytes) const;
  std::vector<int64_t> DecodeIds(size_t list, std::string_view block) const;

  DecodedList ReadList(size_t list) const;

 private:
  struct ListExtent {
    uint64_t offset;
    uint32_t rows;
    uint32_t id_bytes;
  };

  void ReadHead();

  std::shared_ptr<const ByteSource> source_;
  std::shared_ptr<const IvfModel> model_;
  uint64_t rows_ = 0;
  std::vector<ListExtent> extents_;
};

}  // namespace lakevec
