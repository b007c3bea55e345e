// Paimon has no UUID type, so a table holds a UUID as its text or as its 16 bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lakevec {

inline constexpr size_t kUuidBytes = 16;

// The canonical text of 16 bytes, such as 3f2b8c1e-9a47-4d10-b5e2-7c6d0a91f3aa.
std::string FormatUuid(std::string_view bytes);

// The bytes of such a text, in either letter case. Empty for any other text.
std::optional<std::string> ParseUuid(std::string_view text);

}  // namespace lakevec
