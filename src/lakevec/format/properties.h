// A map from text to text, such as a table's options or a snapshot's properties, and its JSON form.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "lakevec/base/error.h"

namespace lakevec {

using Properties = std::map<std::string, std::string>;

// Reads a JSON object. A value that is not a string becomes its JSON text.
Properties DecodeProperties(std::string_view json, Errc blame);
std::string EncodeProperties(const Properties& properties);

}  // namespace lakevec
