// What the name of a column suggests about its contents.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace lakevec {

// Whether the last word of `name`, in lower case, is one of `words`.
bool EndsWithWord(const std::string& name, std::span<const std::string_view> words);

// Whether `name` is typical of a key, as doc_id, itemId, key and uuid are.
bool SoundsLikeKey(const std::string& name);

// Whether `names` are 0, 1, 2 and so on, which is how pandas names the columns of a matrix.
bool CountFromZero(std::span<const std::string> names);

}  // namespace lakevec
