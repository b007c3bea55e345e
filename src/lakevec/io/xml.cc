#include "lakevec/io/xml.h"

#include <pugixml.hpp>

namespace lakevec {

XmlDocument::XmlDocument(std::string_view xml) : document_(std::make_unique<pugi::xml_document>()) {
  // An object's key may hold any white space, so that is kept as it is. parse_fragment keeps text
  // outside the root, which pugixml would otherwise drop, so that root_name can see it.
  constexpr unsigned kOptions =
      pugi::parse_cdata | pugi::parse_escapes | pugi::parse_ws_pcdata_single | pugi::parse_fragment;
  if (!document_->load_buffer(xml.data(), xml.size(), kOptions, pugi::encoding_utf8)) {
    document_->reset();
  }
}

XmlDocument::~XmlDocument() = default;

std::string_view XmlDocument::root_name() const {
  const pugi::xml_node root = document_->first_child();
  return root == document_->last_child() ? root.name() : "";
}

std::vector<std::string> XmlDocument::Texts(std::string_view name) const {
  pugi::xpath_node_set elements = document_->select_nodes(("//" + std::string(name)).c_str());
  elements.sort();
  std::vector<std::string> texts;
  for (const pugi::xpath_node& element : elements) {
    std::string& text = texts.emplace_back();
    for (const pugi::xml_node piece : element.node().children()) text += piece.value();
  }
  return texts;
}

std::string XmlDocument::Text(std::string_view name) const {
  std::vector<std::string> texts = Texts(name);
  return texts.empty() ? "" : std::move(texts.front());
}

}  // namespace lakevec
