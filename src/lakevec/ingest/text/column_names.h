// What the name of a column suggests about its contents.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

// Whether the last word of `name`, in lower case, is one of `words`.
bool EndsWithWord(const std::string& name, std::span<const std::string_view> words);

// Whether `name` is typical of a key, as doc_id, itemId, key and uuid are.
bool SoundsLikeKey(const std::string& name);

// Whether `name` is typical of an amount or a code, as unit_price and zip are.
bool SoundsLikeNumber(const std::string& name);

// Whether `names` are 0, 1, 2 and so on, which is how pandas names the columns of a matrix.
bool CountFromZero(std::span<const std::string> names);

// Two or more columns whose names are one stem and consecutive numbers from 0 or 1, such as d0 and
// d1, or V1 and V2.
struct NumberedColumns {
  // With this many, any stem sounds like dimensions.
  static constexpr size_t kMany = 32;

  // Whether the names are typical of a vector's dimensions, as dim_0 and dim_1 are, and q1 and q2
  // are not.
  bool sound_like_dimensions() const;

  // The column just before or after these, if its name may be that of one more dimension after
  // some damage, as in "n/a,1,2" or "d0,d1,d2x". `names` are those among which these were found.
  std::optional<int> DamagedNeighbour(std::span<const std::string> names) const;

  std::string stem;          // In lower case, and without the _ or [ before the number.
  std::vector<int> columns;  // Indexes of names, in the order of their numbers.
  int64_t first_number = 0;
};
std::vector<NumberedColumns> FindNumberedColumns(std::span<const std::string> names);

}  // namespace lakevec
