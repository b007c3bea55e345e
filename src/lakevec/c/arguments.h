// Checks the C interface's arguments, and copies them into the engine's types. Every function here
// throws kInvalidArgument, naming the argument, for a null pointer that the header does not allow.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "lakevec/c/handles.h"

namespace lakevec::c {

// Throws if `given` is not null and its struct_size cannot be that of any version of Struct.
template <typename Struct>
void CheckStructSize(const Struct* given, const char* name) {
  if (given == nullptr) return;
  constexpr size_t kMaxSize = 4096;
  const size_t size = given->struct_size;
  Require(size >= sizeof(size_t) && size <= kMaxSize && size % alignof(Struct) == 0,
          "{}: struct_size is {}; set it to the struct's sizeof", name, size);
}

// Copies a struct that the caller may have compiled against an older or a newer header. Members
// that the caller's version lacks are zero, as all are if `given` is null. Members that this
// library lacks must be zero, since ignoring them would silently do something else.
template <typename Struct>
Struct ReadSizedStruct(const Struct* given, const char* name) {
  Struct copy{};
  if (given == nullptr) return copy;
  CheckStructSize(given, name);
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->struct_size);
  if (bytes.find_first_not_of('\0', sizeof(Struct)) != bytes.npos) {
    Fail(Errc::kUnsupported, "{} sets a member that needs a later version of lakevec", name);
  }
  std::memcpy(&copy, given, std::min(bytes.size(), sizeof(Struct)));
  return copy;
}

// Copies the members of `value` that the caller's version of the struct has room for, and leaves
// its struct_size as it is. Does nothing if `out` is null.
template <typename Struct>
void WriteSizedStruct(Struct value, Struct* out) {
  if (out == nullptr) return;
  value.struct_size = out->struct_size;
  std::memcpy(out, &value, std::min(sizeof(value), value.struct_size));
}

template <typename T>
std::span<const T> Items(const T* items, size_t count, const char* name) {
  Require(items != nullptr || count == 0, "{} is NULL, but its count is {}", name, count);
  return {items, count};
}

// A lakevec_place in the engine's types.
struct PlaceArgument {
  Environment environment;
  engine::Place place;
  std::chrono::milliseconds max_staleness{0};
};

// Takes ownership of the place's warning handler and file system, so that their release callbacks
// run even if this or a later step fails. An entry point must call it before any other check.
PlaceArgument TakePlace(const lakevec_place* place);

inline std::string NeedText(const char* text, const char* name) { return &Need(text, name); }

inline std::optional<std::string> UnlessNull(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

template <typename T>
std::optional<T> UnlessZero(T value) {
  return value != 0 ? std::optional(value) : std::nullopt;
}

std::string_view ToView(const lakevec_bytes& bytes);
std::optional<std::vector<std::string>> ToNames(const lakevec_names* names);
Properties ToProperties(const lakevec_options& options);
std::optional<Where> ToWhere(const lakevec_filter* filter);
// The matrix borrows the caller's floats.
Matrix ToMatrix(const lakevec_vectors* vectors);
PointInTime ToPointInTime(const lakevec_point_in_time* at);
CreateRequest ToCreateRequest(const lakevec_create_options* options);
engine::CopyRequest ToCopyRequest(engine::Place destination, const lakevec_copy_options* options);
engine::AddIndexRequest ToAddIndexRequest(const lakevec_index_options* options);
TextIndexRequest ToTextIndexRequest(const lakevec_names* columns,
                                    const lakevec_text_index_options* options);
engine::UpdateWhereRequest ToUpdateWhereRequest(const lakevec_options* set,
                                                const lakevec_filter* where, const char* commit_id);
ExpireRequest ToExpireRequest(const lakevec_expire_options* options);
SearchRequest ToSearchRequest(const lakevec_search_options* search);
// The same, but the hits get the column "_query", which C's searches have even for one query.
SearchRequest ToNumberedSearchRequest(const lakevec_search_options* search);
// `counts` is null, or has an element for each of the `queries`.
engine::ExcludeRequest ToExcludeRequest(engine::Data keys, const int64_t* counts, size_t queries);
JoinRequest ToJoinRequest(const lakevec_join_options* join, const lakevec_search_options* search);

}  // namespace lakevec::c
