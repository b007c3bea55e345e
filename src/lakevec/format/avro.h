// Avro object container files, as far as Paimon's manifests need them.
//
// Reading follows the schema inside the file and finds fields by name, so it takes every layout
// that Paimon has had. Writing is direct: the caller emits values in the order of its schema.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace lakevec {

struct AvroType;

// A decoded value. A union appears as its chosen branch. Asking for the wrong type throws kCorrupt.
class AvroValue {
 public:
  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }

  // A record's field; null if the writer's schema lacks it.
  const AvroValue& operator[](std::string_view name) const;

  // T is int32_t, int64_t or std::string.
  template <typename T>
  T As() const {
    T out{};
    Read(out);
    return out;
  }
  const std::vector<AvroValue>& items() const;

 private:
  friend class AvroDecoder;

  void Read(int64_t& out) const;
  void Read(int32_t& out) const;
  void Read(std::string& out) const;

  const AvroType* type_ = nullptr;
  std::variant<std::monostate, int64_t, std::string_view, std::vector<AvroValue>> value_;
};

// Calls `visit` for each record, which is valid during the call. Takes the codecs null, deflate,
// snappy and zstandard.
void ReadAvroFile(std::string_view bytes, const std::function<void(const AvroValue&)>& visit);

// Writes a file with the zstandard codec.
class AvroWriter {
 public:
  explicit AvroWriter(std::string_view schema_json);

  void Put(int64_t value);
  void Put(std::string_view bytes);
  template <typename... Values>
  void PutAll(const Values&... values) {
    (Put(values), ...);
  }

  // Writes the branch index of a ["null", T] union, and returns `present`.
  bool PutPresence(bool present);
  template <typename T, typename PutItem>
  void PutArray(const std::vector<T>& items, PutItem put_item) {
    if (!items.empty()) Put(static_cast<int64_t>(items.size()));
    for (const T& item : items) put_item(item);
    Put(0);
  }

  void EndRecord();
  std::string Finish();

 private:
  void FlushBlock();

  std::string file_;
  std::string marker_;
  std::string block_;
  int64_t block_records_ = 0;
};

}  // namespace lakevec
