// One value of an Arrow column as text.
#pragma once

#include <arrow/type_fwd.h>

#include <string>
#include <string_view>

#include "lakevec/engine/support.h"

namespace lakevec::cli {

// Rows are objects, and maps are lists of [key, value]. A number that JSON lacks is a string.
void AppendJson(const DataType& type, const arrow::Array& column, int64_t row, std::string& out);
void AppendJsonString(std::string_view text, std::string& out);

// The value's exact text, which is empty for null. A nested value is written as JSON.
std::string PlainText(const DataType& type, const arrow::Array& column, int64_t row);

// For a terminal: with long lists and texts cut short, and control characters spelled out.
std::string ShortText(const DataType& type, const arrow::Array& column, int64_t row);

// Cuts `text` to at most `width` terminal cells, ending in … if it was cut.
std::string Abridged(const std::string& text, size_t width);

}  // namespace lakevec::cli
