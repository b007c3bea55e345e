// The options that say how to read a user's file where its content does not, and the report of
// skipped rows and warnings that reading produces.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakevec/base/option_info.h"
#include "lakevec/format/data_type.h"
#include "lakevec/format/properties.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// Shared by all copies of one ReadOptions. Not thread-safe.
struct ReadReport {
  static constexpr size_t kMaxListed = 100;

  int64_t skipped = 0;
  std::vector<std::string> skipped_rows;  // The place and cause of the first kMaxListed.
  std::vector<std::string> notes;         // Other warnings.

  // The whole report, as one warning for each line.
  std::vector<std::string> Lines() const;
};

struct ReadOptions {
  ReadOptions() = default;
  // The keys are those of ReadOptionTable. Throws kInvalidArgument for any other, or a bad value.
  explicit ReadOptions(const Properties& given);

  std::string format;  // This and the next three are empty or zero unless the user gave them.
  std::string encoding;
  char delimiter = 0;
  char decimal_mark = 0;
  DateOrder date_order = DateOrder::kUnknown;
  std::optional<int64_t> skip_lines;
  bool skip_bad_rows = false;

  std::map<std::string, DataType> types;  // Of a new table's columns.
  StorageOptions storage;
  std::shared_ptr<ReadReport> report = std::make_shared<ReadReport>();
};

std::span<const OptionInfo> ReadOptionTable();

// Tells the user how to give a read option, as in `--date-order dmy`. `value` may be a choice, such
// as "dmy or mdy". Every message about input puts its flags between backticks like this, by which
// the Python package finds them and respells them as its own arguments.
std::string OptionHint(std::string_view key, std::string_view value);

// The index of `wanted` in `names`. Without an exact match, it ignores letter case and outer
// spaces, and takes spaces and dashes for underscores; exactly one name must then match.
std::optional<size_t> FindName(std::span<const std::string> names, std::string_view wanted);

}  // namespace lakevec
