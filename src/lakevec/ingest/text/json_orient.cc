#include "lakevec/ingest/text/json_orient.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/column_names.h"
#include "lakevec/ingest/text/records.h"

namespace lakevec {
namespace {

using JsonMembers = std::vector<JsonItem>;

bool IsArrayOfNumbers(std::string_view value) {
  return IsDigit(FirstInside(value)) || FirstInside(value) == '-';
}

bool AllValues(const JsonMembers& members, bool (*test)(std::string_view)) {
  return std::ranges::all_of(members, test, &JsonItem::value);
}

bool KeysCountFromZero(const JsonMembers& members) {
  std::vector<std::string> keys;
  for (const JsonItem& member : members) keys.push_back(member.key);
  return CountFromZero(keys);
}

bool HasKeyOrVectorName(const JsonMembers& members) {
  return std::ranges::any_of(members, [](const JsonItem& member) {
    const std::string lower = Lower(member.key);
    return SoundsLikeKey(member.key) || lower == "embedding" || lower == "vector";
  });
}

// pandas writes "data" and either a frame's "columns" or a Series's "name". "index" is optional.
bool IsSplitOrient(const JsonMembers& members) {
  std::set<std::string> keys;
  for (const JsonItem& member : members) {
    if (IsJsonArray(member.value) == (member.key == "name")) return false;
    if (member.key == "data" && FirstInside(member.value) == '{') return false;
    if (member.key != "index") keys.insert(member.key);
  }
  using KeySet = std::set<std::string>;
  return keys == KeySet{"name", "data"} || keys == KeySet{"columns", "data"};
}

// The values of a row usually have several JSON types, whereas those of a column have one.
bool HasMixedTypes(const JsonMembers& members) {
  std::set<char> types;
  for (const JsonItem& member : members) {
    const std::string_view value = member.value;
    if (IsJsonNull(value)) continue;
    types.insert(IsJsonArray(value) || IsJsonObject(value) || IsJsonString(value) ? value[0] : '0');
  }
  return types.size() > 1;
}

// For an object of objects: whether the outer keys are row labels rather than column names. The
// tests run from the strongest evidence to the weakest.
bool HasLabelsOutside(const JsonMembers& outer) {
  const JsonMembers inner = LeadingMembers(outer[0].value);
  if (outer.size() > kMaxColumns) return true;
  if (inner.size() > kMaxColumns) return false;
  const bool has_arrays = std::ranges::any_of(inner, IsJsonArray, &JsonItem::value);
  if (has_arrays && HasMixedTypes(inner)) return true;
  if (HasKeyOrVectorName(outer) != HasKeyOrVectorName(inner)) return HasKeyOrVectorName(inner);
  if (KeysCountFromZero(inner)) {
    Require(!KeysCountFromZero(outer) || outer.size() == 1 || inner.size() == 1,
            "both the rows and the columns are numbered from 0, so either may be the vectors; save "
            "the matrix with orient=\"split\" or \"values\"");
    // Nothing but floats means the rows of a matrix: a frame of such columns would have no key.
    return !KeysCountFromZero(outer) && AllValues(outer, [](std::string_view row) {
      return AllValues(LeadingMembers(row), [](std::string_view number) {
        return ParseDouble(number) && !ParseInt(number);
      });
    });
  }
  if (has_arrays) return outer.size() > inner.size();
  if (HasMixedTypes(inner)) return true;
  const auto has_integer_key = [](const JsonItem& item) { return ParseInt(item.key).has_value(); };
  return !KeysCountFromZero(outer) && std::ranges::all_of(outer, has_integer_key);
}

// Whether an array of numbers could be a column of keys: it has integers that are not all zero, or
// it is named like a key and has whole numbers, such as 1.0.
bool MayBeKeyColumn(const JsonItem& member) {
  const std::string_view array = member.value;
  if (!SoundsLikeKey(member.key)) {
    return array.find_first_of(".eE") == array.npos &&
           array.find_first_of("123456789") != array.npos;
  }
  return AllValues(LeadingMembers(array), [](std::string_view element) {
    const double number = ParseDouble(element).value_or(0);
    return number == std::floor(number);
  });
}

// If every member is an array of numbers, and none could be a key column, each is a labelled
// vector. The labels may be any words, "id" and "vector" among them.
bool AreLabelledVectors(JsonMembers members) {
  const bool too_many_for_columns = members.size() > kMaxColumns;
  std::erase_if(members, [](const JsonItem& member) { return IsJsonNull(member.value); });
  // A vector that starts with NaN, Infinity or null is reported when it is read.
  const auto may_be_vector = [](std::string_view value) {
    return IsArrayOfNumbers(value) ||
           std::string_view("NIn").find(FirstInside(value)) != value.npos;
  };
  if (members.empty() || !AllValues(members, may_be_vector)) return false;
  if (members.size() == 1 && HasKeyOrVectorName(members)) return false;
  const auto has_floats = [](std::string_view array) { return array.find('.') != array.npos; };
  return too_many_for_columns || (std::ranges::any_of(members, has_floats, &JsonItem::value) &&
                                  std::ranges::none_of(members, MayBeKeyColumn));
}

}  // namespace

std::vector<JsonItem> LeadingMembers(std::string_view object) {
  JsonMembers members;
  for (JsonItemStream stream(object); members.size() <= kMaxColumns && stream.Next();) {
    members.push_back(stream.item());
  }
  return members;
}

JsonOrient FindOrient(const std::vector<JsonItem>& members) {
  if (members.empty()) return JsonOrient::kRow;
  if (IsSplitOrient(members)) return JsonOrient::kSplit;
  if (AllValues(members, IsJsonObject) ? HasLabelsOutside(members) : AreLabelledVectors(members)) {
    return JsonOrient::kIndex;
  }
  Require(members.size() <= kMaxColumns, "the object has more than {} members", kMaxColumns);
  if (std::ranges::count_if(members, IsArrayOfObjects) == 1 &&
      std::ranges::none_of(members, IsArrayOfNumbers, &JsonItem::value)) {
    return JsonOrient::kWrapped;
  }
  const auto nested = [](std::string_view value) {
    return IsJsonArray(value) || IsJsonObject(value);
  };
  return AllValues(members, nested) ? JsonOrient::kColumns : JsonOrient::kRow;
}

}  // namespace lakevec
