// The C interface's arguments, checked and in the engine's types.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "lakevec/c/handles.h"
#include "lakevec/ingest/create.h"

namespace lakevec::c {

// A struct from a program that was built against any version of the header. Null gives defaults.
template <typename Struct>
Struct Current(const Struct* given, const char* name) {
  Struct current{};
  if (given == nullptr) return current;
  constexpr size_t kMaxSize = 4096;
  const size_t size = given->struct_size;
  Require(size >= sizeof(size_t) && size <= kMaxSize && size % alignof(Struct) == 0,
          "{}: struct_size is {}; set it to the struct's sizeof", name, size);
  const std::string_view bytes(reinterpret_cast<const char*>(given), size);
  if (bytes.find_first_not_of('\0', sizeof(Struct)) != bytes.npos) {
    Fail(Errc::kUnsupported, "{} sets a member that needs a later version of lakevec", name);
  }
  std::memcpy(&current, given, std::min(size, sizeof(Struct)));
  return current;
}

template <typename T>
std::span<const T> Items(const T* items, size_t count, const char* name) {
  Require(items != nullptr || count == 0, "{} is NULL, but its count is {}", name, count);
  return {items, count};
}

struct Site {
  // Takes over the host's file system before anything can fail, so that it is always released.
  explicit Site(const lakevec_place* place);

  std::shared_ptr<FileSystem> files;
  std::shared_ptr<Runtime> runtime;
  std::string location;
  std::chrono::milliseconds max_staleness;
};

inline std::optional<std::string> UnlessNull(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

std::string_view ToView(const lakevec_bytes& bytes);
std::optional<std::vector<std::string>> ToNames(const lakevec_names* names);
std::optional<Where> ToWhere(const lakevec_filter* filter);
Matrix ToMatrix(const lakevec_vectors* vectors);
PointInTime ToPointInTime(const lakevec_point_in_time* at);
CreateRequest ToCreateRequest(const lakevec_create_options* options);
SearchRequest ToSearchRequest(const lakevec_search_options* search);

}  // namespace lakevec::c
