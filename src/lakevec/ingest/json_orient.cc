#include "lakevec/ingest/json_orient.h"

#include <algorithm>
#include <set>
#include <vector>

#include "lakevec/base/text.h"
#include "lakevec/ingest/json_text.h"
#include "lakevec/ingest/key_choice.h"
#include "lakevec/ingest/pandas_index.h"
#include "lakevec/ingest/records.h"

namespace lakevec {
namespace {

// The first members of an object: all of them, if it has few enough for them to be columns.
struct Members {
  explicit Members(std::string_view object) {
    for (JsonItems items(object); names.size() <= kMaxColumns && items.Next();) {
      names.push_back(items.key());
      values.push_back(items.value());
    }
  }

  std::vector<std::string> names;
  std::vector<std::string_view> values;
};

bool IsJsonArray(std::string_view value) { return value.starts_with('['); }
bool IsJsonObject(std::string_view value) { return value.starts_with('{'); }
bool IsArrayOfNumbers(std::string_view value) {
  return IsDigit(FirstInside(value)) || FirstInside(value) == '-';
}

bool HasKeyOrVectorName(const Members& members) {
  return std::ranges::any_of(members.names, [](const std::string& name) {
    return SoundsLikeKey(name) || Lower(name) == "embedding" || Lower(name) == "vector";
  });
}

bool IsSplit(const Members& members) {
  const std::set<std::string> names(members.names.begin(), members.names.end());
  using Names = std::set<std::string>;
  const bool is_series = names == Names{"name", "index", "data"} || names == Names{"name", "data"};
  if (!is_series && names != Names{"columns", "index", "data"} && names != Names{"columns", "data"})
    return false;
  for (size_t i = 0; i < members.names.size(); ++i) {
    const std::string_view value = members.values[i];
    if (IsJsonArray(value) == (members.names[i] == "name")) return false;
    if (members.names[i] == "data" && FirstInside(value) == '{') return false;
  }
  return true;
}

// The values of a row have different JSON types, and those of a column have one.
bool HasMixedTypes(const Members& members) {
  std::set<char> types;
  for (const std::string_view value : members.values) {
    if (IsJsonNull(value)) continue;
    types.insert(IsJsonArray(value) || IsJsonObject(value) || IsJsonString(value) ? value[0] : '0');
  }
  return types.size() > 1;
}

// For an object of objects: whether the outer names are the rows' labels, and not the columns.
bool HasLabelsOutside(const Members& outer) {
  const Members inner(outer.values[0]);
  if (outer.names.size() > kMaxColumns) return true;
  if (inner.names.size() > kMaxColumns) return false;
  const bool has_arrays = std::ranges::any_of(inner.values, IsJsonArray);
  if (has_arrays && HasMixedTypes(inner)) return true;
  if (HasKeyOrVectorName(outer) != HasKeyOrVectorName(inner)) return HasKeyOrVectorName(inner);
  if (CountFromZero(inner.names)) {
    Require(!CountFromZero(outer.names) || outer.names.size() == 1 || inner.names.size() == 1,
            "both the rows and the columns are numbered from 0, so either may be the vectors; save "
            "the matrix with orient=\"split\" or \"values\"");
    // The rows of a matrix have only floats. So might a frame's columns, but it would have no key.
    return !CountFromZero(outer.names) &&
           std::ranges::all_of(outer.values, [](std::string_view value) {
             return std::ranges::all_of(Members(value).values, [](std::string_view number) {
               return ParseDouble(number) && !ParseInt(number);
             });
           });
  }
  if (has_arrays) return outer.names.size() > inner.names.size();
  if (HasMixedTypes(inner)) return true;
  const auto is_integer = [](const std::string& name) { return ParseInt(name).has_value(); };
  return !CountFromZero(outer.names) && std::ranges::all_of(outer.names, is_integer);
}

// Columns of nothing but floats have no key, so these are vectors under their labels.
bool AreLabelledVectors(const Members& members) {
  return !HasKeyOrVectorName(members) &&
         std::ranges::all_of(members.values, [](std::string_view value) {
           return IsArrayOfNumbers(value) && value.find('.') != value.npos;
         });
}

}  // namespace

char FirstInside(std::string_view value) {
  const std::string_view inside = Trim(value.substr(1));
  return value.front() == '[' && !inside.empty() ? inside.front() : '\0';
}

JsonOrient FindOrient(std::string_view object) {
  const Members members(object);
  const std::vector<std::string_view>& values = members.values;
  if (values.empty()) return JsonOrient::kRow;
  if (IsSplit(members)) return JsonOrient::kSplit;
  if (std::ranges::all_of(values, IsJsonObject) ? HasLabelsOutside(members)
                                                : AreLabelledVectors(members)) {
    return JsonOrient::kIndex;
  }
  Require(values.size() <= kMaxColumns, "the object has more than {} members", kMaxColumns);
  if (std::ranges::count(values, '{', FirstInside) == 1 &&
      std::ranges::none_of(values, IsArrayOfNumbers)) {
    return JsonOrient::kWrapped;
  }
  const auto nested = [](std::string_view value) {
    return IsJsonArray(value) || IsJsonObject(value);
  };
  return std::ranges::all_of(values, nested) ? JsonOrient::kColumns : JsonOrient::kRow;
}

}  // namespace lakevec
