#include "lakevec/io/xml.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace lakevec {
namespace {

std::string Unescape(std::string_view text) {
  static const std::map<std::string_view, char> kEntities = {
      {"amp", '&'}, {"apos", '\''}, {"gt", '>'}, {"lt", '<'}, {"quot", '"'}};
  std::string plain;
  for (size_t start = 0; (start = text.find('&')) != text.npos;) {
    plain += text.substr(0, start);
    const size_t end = std::min(text.find(';', start), text.size() - 1);
    const std::string_view entity = text.substr(start + 1, end - start - 1);
    const bool hex = entity.starts_with("#x");
    if (const auto named = kEntities.find(entity); named != kEntities.end()) {
      plain += named->second;
    } else if (char code = 0;
               entity.starts_with('#') &&
               std::from_chars(entity.data() + (hex ? 2 : 1), entity.end(), code, hex ? 16 : 10)
                       .ec == std::errc()) {
      plain += code;
    } else {
      plain += text.substr(start, end + 1 - start);
    }
    text.remove_prefix(end + 1);
  }
  return plain.append(text);
}

}  // namespace

std::vector<std::string> XmlTexts(std::string_view xml, std::string_view name) {
  const std::string open = fmt::format("<{}>", name);
  const std::string close = fmt::format("</{}>", name);
  std::vector<std::string> texts;
  for (size_t begin = 0, end = 0; (begin = xml.find(open, end)) != xml.npos;) {
    begin += open.size();
    if (end = xml.find(close, begin); end == xml.npos) break;
    texts.push_back(Unescape(xml.substr(begin, end - begin)));
  }
  return texts;
}

std::string XmlText(std::string_view xml, std::string_view name) {
  std::vector<std::string> texts = XmlTexts(xml, name);
  return texts.empty() ? "" : std::move(texts.front());
}

}  // namespace lakevec
