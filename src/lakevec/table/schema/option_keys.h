// The table of option keys: for each key that lakevec or another Paimon engine knows, the form of
// its value and whether it may change. Parsing, validation and docs/options.md all come from it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/base/option_info.h"
#include "lakevec/format/schema.h"
#include "lakevec/table/schema/options.h"
#include "lakevec/table/schema/table_options.h"

namespace lakevec {

inline constexpr const char* kCompactorOption = "lakevec.compactor";
inline constexpr const char* kGuessedKeyOption = "lakevec.primary-key.guessed";

enum class OptionForm { kFlag, kInt, kLong, kReal, kSize, kDuration, kChoice, kColumns, kText };

// When set_options may change a key.
enum class Mutability {
  kAlways,
  kOnceMerged,  // It affects how versions merge, so those already stored must be merged first.
  kByIndex,     // Only by adding, replacing or dropping the index.
  kByOwner,     // Only by claiming or releasing the table.
  kNever,
};

// What a bad value does to a table that has it in its schema.
enum class IfBad { kRefuseReads, kRefuseSearches, kRefuseWrites, kUseDefault };

struct OptionValue {
  int64_t number = 0;  // A flag, an integer, bytes, milliseconds, or the position of a choice.
  std::string text;
};

struct OptionKey {
  // Spellings are separated by commas, and the first that is set wins. A * stands for a column.
  std::string_view names;
  OptionForm form = OptionForm::kText;
  std::string_view choices;  // For kChoice, separated by commas.
  int64_t least = std::numeric_limits<int32_t>::min();
  Mutability mutability = Mutability::kAlways;
  IfBad if_bad = IfBad::kRefuseWrites;
  void (*store)(const OptionValue&, TableOptions&) = nullptr;  // Null unless TableOptions has it.
  std::string_view fallback;  // The default, as the manual words it.
  // The manual's description. The manual omits a key that has none.
  std::string_view meaning;

  // Throws kInvalidArgument, naming `key`, unless its value has this form.
  OptionValue Parse(const Options& options, const std::string& key) const;
};

// All keys: first those that lakevec acts on, and then those of ForeignOptionKeys.
std::span<const OptionKey> OptionKeys();

// The keys that only other engines act on. lakevec checks them and stores them.
std::vector<OptionKey> ForeignOptionKeys();

// Null if no engine is known to read `key`.
const OptionKey* FindOptionKey(std::string_view key);

// The keys that the manual describes.
std::vector<OptionInfo> TableOptionTable();

// The part of a key "fields.<columns>.<name>" that names one column, or a sequence group's several.
// Column names may hold dots, so the longest part that names only columns of `schema` is taken, or
// failing that, the part up to the first dot. Empty for any other key.
std::string_view ColumnsInKey(std::string_view key, const Schema& schema);

}  // namespace lakevec
