// Cuts the outermost arrays and objects of a JSON file into rows, by matching brackets and quotes.
// simdjson cannot do this: it indexes a whole document in memory, of at most 4 GiB, whereas an
// array of rows or an object of columns may be larger than memory. Malformed input throws BadRow.
#pragma once

#include <string_view>

#include "lakevec/ingest/text/json_value.h"

namespace lakevec {

// Removes the first value from `text`, and returns it.
std::string_view TakeJsonValue(std::string_view& text);

// Yields the items of an array or object one at a time, in constant memory.
class JsonItemStream {
 public:
  // `text` starts with the opening bracket. Only space may follow the closing one.
  explicit JsonItemStream(std::string_view text)
      : rest_(text.substr(1)), is_object_(IsJsonObject(text)) {}

  // Advances to the next item. Returns false at the end of the container.
  bool Next();
  const JsonItem& item() const { return item_; }
  // The first unread byte. After a failure, that is where the fault lies.
  const char* position() const { return rest_.data(); }

 private:
  bool Take(char c);

  std::string_view rest_;
  bool is_object_;
  bool first_ = true;
  JsonItem item_;
};

}  // namespace lakevec
