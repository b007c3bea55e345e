#include "lakevec/table/schema/new_options.h"

#include <algorithm>
#include <array>
#include <set>

#include "lakevec/base/text.h"
#include "lakevec/table/schema/index_options.h"
#include "lakevec/table/schema/option_keys.h"

namespace lakevec {
namespace {

constexpr size_t kLongestKnownKey = 200;
constexpr int64_t kMostBareRetention = 999;

// The options of indexes and searches, which take a type or a column as their prefix.
std::vector<std::string> PrefixedOptionNames() {
  std::vector<std::string> names = {"metric", "distance.metric", "dimension", kOwnPqBitsKey};
  for (const char* name : kRefineOptionNames) names.emplace_back(name);
  for (const IndexOptionInfo& option : IndexOptionTable()) names.emplace_back(option.info.key);
  return names;
}

// Every known key that `key` could be meant for, with the columns that it names filled in.
std::set<std::string> KeysLike(const std::string& key, const Schema& schema) {
  const std::string as_field_key = "fields" + key.substr(std::min(key.find('.'), key.size()));
  const std::string columns(ColumnsInKey(as_field_key, schema));
  std::set<std::string> known;
  for (const OptionKey& entry : OptionKeys()) {
    for (std::string name : SplitText(entry.names, ',')) {
      if (const size_t star = name.find('*'); star != name.npos) name.replace(star, 1, columns);
      known.insert(name);
    }
  }
  std::vector<std::string> prefixes = {"", "ivf."};
  for (const std::string& type : IndexTypeNames()) prefixes.push_back(type + ".");
  for (const std::string& name : PrefixedOptionNames()) {
    for (const std::string& prefix : prefixes) {
      known.insert(fmt::format("fields.{}.{}{}", columns, prefix, name));
      if (!prefix.empty() || name.ends_with("factor") || name.find(".train.") != name.npos) {
        known.insert(prefix + name);
      }
    }
  }
  return known;
}

// Lower case, and without the separators that people mix up.
std::string BareLetters(std::string_view key) {
  std::string letters = Lower(key);
  std::erase_if(
      letters, [](char c) { return std::string_view("-_. \t").find(c) != std::string_view::npos; });
  return letters;
}

// Returns the edit distance from `key` to `known`, or nothing if it is too large for a typing
// mistake.
std::optional<size_t> TypingDistance(const std::string& key, const std::string& known) {
  const std::string typed = BareLetters(key);
  const std::string meant = BareLetters(known);
  const size_t tolerated = meant.size() < 5 ? 0 : meant.size() < 10 ? 1 : 2;
  if (const size_t edits = EditDistance(typed, meant); edits <= tolerated) return edits;
  // A key without its last part, such as deletion-vectors for deletion-vectors.enabled.
  const size_t dot = known.rfind('.');
  const bool cut_short = dot != known.npos && typed == BareLetters(known.substr(0, dot)) &&
                         known.find_first_of("-.") < dot;
  if (!cut_short) return std::nullopt;
  return tolerated + (known.ends_with(".enabled") ? 1 : 2);
}

// Java takes only whole numbers, and knows no units such as GiB.
std::string SpellForJava(OptionForm form, const OptionValue& value) {
  std::string text(Trim(value.text));
  const bool fraction = text.find('.') != text.npos;
  switch (form) {
    case OptionForm::kSize:
      if (!fraction && !Lower(text).ends_with("ib")) return text;
      for (const auto& [unit, shift] : {std::pair{"gb", 30}, {"mb", 20}, {"kb", 10}}) {
        const int64_t size = int64_t{1} << shift;
        if (value.number % size == 0) return fmt::format("{} {}", value.number / size, unit);
      }
      return fmt::format("{} b", value.number);
    case OptionForm::kDuration:
      return fraction ? fmt::format("{} ms", value.number) : text;
    case OptionForm::kColumns:
      return Join(SplitText(text, ','), ",");
    case OptionForm::kText:
      return value.text;
    default:
      return text;
  }
}

}  // namespace

void RefuseMisspeltKey(const std::string& key, const Schema& schema) {
  Require(!Trim(key).empty(), "an option has a blank key");
  if (key.size() > kLongestKnownKey || FindOptionKey(key) != nullptr) return;
  const std::set<std::string> known = KeysLike(key, schema);
  if (known.contains(key)) return;
  std::optional<std::pair<size_t, std::string>> nearest;
  for (const std::string& name : known) {
    const std::optional<size_t> edits = TypingDistance(key, name);
    if (edits && (!nearest || *edits < nearest->first)) nearest = {*edits, name};
  }
  if (nearest) {
    Fail(Errc::kInvalidArgument, "unknown option '{}'; did you mean '{}'?", key, nearest->second);
  }
  Require(!key.starts_with("lakevec."), "unknown option '{}'; `lakevec options` lists them", key);
}

Properties CheckNewOptions(const Properties& given, const Schema& schema) {
  const Options options(given);
  Properties checked = given;
  for (auto& [key, value] : checked) {
    Require(key != "primary-key" && key != "partition",
            "'{}' is an argument of create, not an option", key);
    RefuseMisspeltKey(key, schema);
    if (const OptionKey* entry = FindOptionKey(key)) {
      const OptionValue parsed = entry->Parse(options, key);
      // Paimon reads a bare number as milliseconds, and so would remove what was meant to stay.
      const bool is_retention = key.ends_with("time-retained") || key.ends_with("expiration-time");
      Require(!is_retention || parsed.number == 0 || parsed.number > kMostBareRetention ||
                  !ParseDouble(Trim(value)),
              "{} is '{}'; add a unit, as in '{} min' or '{} d'", key, value, value, value);
      value = SpellForJava(entry->form, parsed);
    } else if (std::ranges::any_of(kRefineOptionNames, [&, &key = key](const char* name) {
                 return key.ends_with(name);
               })) {
      options.Integer(key, 1, 1);
    }
  }
  return checked;
}

}  // namespace lakevec
