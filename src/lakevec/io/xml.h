// As much XML as AWS's replies need.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

// The text of each element with this name. It must have no attributes.
std::vector<std::string> XmlTexts(std::string_view xml, std::string_view name);
// The first of them, or an empty string.
std::string XmlText(std::string_view xml, std::string_view name);

}  // namespace lakevec
