// Strings as Java's DataOutput.writeUTF stores them, and as String.compareTo orders them. Arguments
// and results are ordinary UTF-8.
#pragma once

#include <string>
#include <string_view>

#include "lakevec/base/bytes.h"

namespace lakevec {

// A big-endian length, and then "modified UTF-8", which encodes each UTF-16 code unit alone and NUL
// in two bytes. Both throw kCorrupt for text that is malformed or longer than 65,535 bytes.
void PutJavaString(std::string& out, std::string_view text);
std::string ReadJavaString(ByteReader& in);

// Java compares UTF-16 code units, so U+1F680 comes before U+FF5E.
bool JavaStringLess(std::string_view a, std::string_view b);

bool IsUtf8(std::string_view text);

}  // namespace lakevec
