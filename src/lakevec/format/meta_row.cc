#include "lakevec/format/meta_row.h"

#include "lakevec/base/bytes.h"
#include "lakevec/base/error.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/format/java_string.h"
#include "lakevec/format/meta_fields.h"

namespace lakevec {
namespace {

constexpr size_t kWordBytes = 8;

// The fixed part of a row or of an array: null bits, and then a slot for each value.
struct SlotLayout {
  size_t first_null_bit;
  size_t first_slot;
  size_t slot_bytes;
  size_t count;

  static SlotLayout OfRow(const RecordType auto& record, std::string_view first_absent) {
    const size_t fields = ForEachFieldBefore(first_absent, record, [](auto&&...) {});
    return {8, CeilDiv(8 + fields, 64) * kWordBytes, kWordBytes, fields};
  }
  template <typename Item>
  static SlotLayout OfArray(size_t items) {
    return {32, 4 + 4 * CeilDiv(items, 32), std::same_as<Item, int32_t> ? 4 : kWordBytes, items};
  }

  size_t slot(size_t i) const { return first_slot + i * slot_bytes; }
  size_t size() const { return RoundUp(slot(count), kWordBytes); }
};

class MetaRowWriter {
 public:
  template <RecordType Record>
  static std::string Encode(const Record& record, std::string_view first_absent) {
    MetaRowWriter row(SlotLayout::OfRow(record, first_absent), first_absent);
    size_t i = 0;
    ForEachFieldBefore(first_absent, record, [&](const char*, const auto& value, Form form) {
      row.Put(i++, value, form);
    });
    return std::move(row.bytes_);
  }

  template <typename Item>
  static std::string Encode(const std::vector<Item>& items, std::string_view first_absent) {
    MetaRowWriter array(SlotLayout::OfArray<Item>(items.size()), first_absent);
    array.Store(0, static_cast<int32_t>(items.size()));
    for (size_t i = 0; i < items.size(); ++i) array.Put(i, items[i], Form::kPlain);
    return std::move(array.bytes_);
  }

 private:
  MetaRowWriter(SlotLayout layout, std::string_view first_absent)
      : layout_(layout), first_absent_(first_absent), bytes_(layout.size(), '\0') {}

  template <typename T>
  void Store(size_t at, T value) {
    std::memcpy(&bytes_[at], &value, sizeof(T));
  }

  template <typename T>
  void Put(size_t i, const T& value, Form form) {
    const size_t at = layout_.slot(i);
    if constexpr (OptionalType<T>) {
      if (value) return Put(i, *value, form);
      const size_t bit = layout_.first_null_bit + i;
      bytes_[bit / 8] = static_cast<char>(bytes_[bit / 8] | 1 << bit % 8);
    } else if constexpr (std::integral<T>) {
      form == Form::kByte ? Store(at, static_cast<int8_t>(value)) : Store(at, value);
    } else if constexpr (std::same_as<T, std::string>) {
      if (value.size() >= kWordBytes) return PutLong(at, value);
      Store(at, (kInlineMark | value.size()) << 56);
      std::ranges::copy(value, &bytes_[at]);
    } else {
      PutLong(at, Encode(value, first_absent_));
    }
  }

  void PutLong(size_t at, std::string_view value) {
    Store(at, uint64_t{bytes_.size()} << 32 | value.size());
    bytes_ += value;
    bytes_.resize(RoundUp(bytes_.size(), kWordBytes));
  }

  SlotLayout layout_;
  std::string_view first_absent_;
  std::string bytes_;
};

class MetaRowReader {
 public:
  template <RecordType Record>
  static void Decode(std::string_view bytes, Record& record, std::string_view first_absent) {
    MetaRowReader row(bytes, SlotLayout::OfRow(record, first_absent), first_absent);
    size_t i = 0;
    ForEachFieldBefore(first_absent, record, [&](const char* name, auto& value, Form form) {
      WithErrorContext(name, [&] { row.Get(i++, value, form); });
    });
  }

  template <typename Item>
  static void Decode(std::string_view bytes, std::vector<Item>& items,
                     std::string_view first_absent) {
    MetaRowReader array(bytes, SlotLayout::OfArray<Item>(ByteReader(bytes).Little<uint32_t>()),
                        first_absent);
    for (size_t i = 0; i < array.layout_.count; ++i) {
      array.Get(i, items.emplace_back(), Form::kPlain);
    }
  }

 private:
  MetaRowReader(std::string_view bytes, SlotLayout layout, std::string_view first_absent)
      : bytes_(bytes),
        layout_(layout),
        first_absent_(first_absent),
        used_(layout.slot(layout.count)) {
    if (used_ > bytes.size()) {
      Fail(Errc::kCorrupt, "{} values need {} bytes, but there are {}", layout.count, used_,
           bytes.size());
    }
  }

  template <typename T>
  void Get(size_t i, T& value, Form form) {
    const size_t bit = layout_.first_null_bit + i;
    const bool null = (bytes_[bit / 8] >> bit % 8 & 1) != 0;
    const size_t at = layout_.slot(i);
    if constexpr (OptionalType<T>) {
      if (!null) Get(i, value.emplace(), form);
    } else if (null) {
      Fail(Errc::kCorrupt, "a required value is null");
    } else if constexpr (std::integral<T>) {
      value = form == Form::kByte ? T{Load<int8_t>(&bytes_[at])} : Load<T>(&bytes_[at]);
    } else if constexpr (std::same_as<T, std::string>) {
      value = GetBytes(at);
      if (form != Form::kBytes && !IsUtf8(value)) Fail(Errc::kCorrupt, "the text is not UTF-8");
    } else {
      Decode(GetLong(at), value, first_absent_);
    }
  }

  std::string_view GetBytes(size_t at) {
    const uint64_t mark = Load<uint64_t>(&bytes_[at]) >> 56;
    if (mark < kInlineMark) return GetLong(at);
    const size_t size = mark - kInlineMark;
    if (size >= kWordBytes) Fail(Errc::kCorrupt, "a slot claims to hold {} bytes", size);
    return bytes_.substr(at, size);
  }

  // Returns the bytes that the slot at offset `at` points to. Values must come in order and not
  // overlap; otherwise every slot could point to the same bytes, and a small row could decode to
  // the square of its size.
  std::string_view GetLong(size_t at) {
    const auto slot = Load<uint64_t>(&bytes_[at]);
    const size_t offset = slot >> 32;
    const size_t size = static_cast<uint32_t>(slot);
    if (offset < used_ || offset + size > bytes_.size()) {
      Fail(Errc::kCorrupt, "a value lies at {} to {}, expected within {} to {}", offset,
           offset + size, used_, bytes_.size());
    }
    used_ = offset + size;
    return bytes_.substr(offset, size);
  }

  std::string_view bytes_;
  SlotLayout layout_;
  std::string_view first_absent_;
  size_t used_;  // The end of the slots, or of the last value that GetLong returned.
};

}  // namespace

template <typename Meta>
std::string EncodeMetaRow(const Meta& meta, std::string_view first_absent) {
  return MetaRowWriter::Encode(meta, first_absent);
}

template <typename Meta>
Meta DecodeMetaRow(std::string_view row, std::string_view first_absent) {
  Meta meta;
  MetaRowReader::Decode(row, meta, first_absent);
  return meta;
}

template std::string EncodeMetaRow(const DataFileMeta&, std::string_view);
template std::string EncodeMetaRow(const IndexFileMeta&, std::string_view);
template DataFileMeta DecodeMetaRow(std::string_view, std::string_view);
template IndexFileMeta DecodeMetaRow(std::string_view, std::string_view);

}  // namespace lakevec
