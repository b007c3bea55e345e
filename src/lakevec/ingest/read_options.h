// How users' files are to be read, where their contents do not say, and what was found on the way.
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

// For one thread at a time.
struct ReadReport {
  static constexpr size_t kMaxListed = 100;

  int64_t skipped = 0;
  std::vector<std::string> skipped_rows;  // Where the first of them are, and why.
  std::vector<std::string> notes;         // What had to be guessed.

  // All of it, as warnings.
  std::vector<std::string> Lines() const;
};

struct ReadOptions {
  ReadOptions() = default;
  // The keys are those of ReadOptionTable. Throws kInvalidArgument for any other, or a bad value.
  explicit ReadOptions(const Properties& given);

  std::string format;  // Empty, as are the next three, unless it was given.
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

// "--date-order dmy", and its spelling in Python, for a message.
std::string Spelled(std::string_view key, std::string_view value);

// The place of `wanted` among `names`. Unless it is there as it is, letter case, outer spaces, and
// spaces or dashes for underscores make no difference, as long as only one name is meant.
std::optional<size_t> FindName(std::span<const std::string> names, std::string_view wanted);

}  // namespace lakevec
