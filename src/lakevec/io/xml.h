// Reads the XML replies of S3 and STS with pugixml. Those replies are shallow, so elements are
// looked up by name alone, at any depth.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace pugi {
class xml_document;  // NOLINT(readability-identifier-naming)
}

namespace lakevec {

// A document that is cut short or otherwise malformed has no elements at all, so a caller can never
// mistake a part of a reply for the whole.
class XmlDocument {
 public:
  explicit XmlDocument(std::string_view xml);
  ~XmlDocument();

  // Empty if the document is malformed, or has anything beside one top-level element.
  std::string_view root_name() const;
  // The text of each element called `name`, in document order.
  std::vector<std::string> Texts(std::string_view name) const;
  // The text of the first element called `name`, or an empty string if there is none.
  std::string Text(std::string_view name) const;

 private:
  std::unique_ptr<pugi::xml_document> document_;
};

}  // namespace lakevec
