// Each parser that lakevec has of its own, as a function of untrusted bytes.
#pragma once

#include <string>
#include <string_view>

namespace lakevec::fuzz {

// Returns whether the parser took the bytes. Anything but that or a refusal is a fault, and throws.
bool Feed(const std::string& target, std::string_view bytes);

}  // namespace lakevec::fuzz
