#include "lakevec/io/xml.h"

#include <gmock/gmock.h>

#include <random>

namespace lakevec {
namespace {

constexpr std::string_view kXmlListing =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
    "<ListBucketResult xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">\n"
    "  <IsTruncated>false</IsTruncated>\n"
    "  <Contents><Key>a</Key></Contents><Contents><Key>b</Key></Contents>\n"
    "</ListBucketResult>";

TEST(XmlDocumentTest, FindsElementsAtAnyDepthInOrder) {
  const XmlDocument listing(std::string(kXmlListing) + "\n");
  EXPECT_EQ(listing.root_name(), "ListBucketResult");
  EXPECT_THAT(listing.Texts("Key"), testing::ElementsAre("a", "b"));
  EXPECT_EQ(listing.Text("IsTruncated"), "false");
  EXPECT_EQ(listing.Text("NextContinuationToken"), "");
}

TEST(XmlDocumentTest, DecodesText) {
  const std::pair<std::string, std::string> cases[] = {
      {"&lt;&amp;&gt;&quot;&apos;", "<&>\"'"},
      {"caf&#233; &#x1F680;", "café 🚀"},
      {"a<![CDATA[<&>]]>b", "a<&>b"},
      {" ", " "},
      {" a\r\n", " a\r\n"},
      {"", ""},
  };
  for (const auto& [written, text] : cases) {
    EXPECT_THAT(XmlDocument("<R><Key>" + written + "</Key></R>").Texts("Key"),
                testing::ElementsAre(text));
  }
}

TEST(XmlDocumentTest, ADocumentCutAnywhereHasNoElements) {
  for (size_t size = 0; size < kXmlListing.size(); ++size) {
    const XmlDocument cut(kXmlListing.substr(0, size));
    EXPECT_EQ(cut.root_name(), "") << size;
    EXPECT_THAT(cut.Texts("Key"), testing::IsEmpty()) << size;
  }
}

TEST(XmlDocumentTest, AMalformedDocumentHasNoElements) {
  for (const char* xml : {"<R><Key>a</Key><Key>b</R>", "<R><Key>a</Kez></R>", "Bad gateway"}) {
    EXPECT_EQ(XmlDocument(xml).root_name(), "") << xml;
    EXPECT_THAT(XmlDocument(xml).Texts("Key"), testing::IsEmpty()) << xml;
  }
}

TEST(XmlDocumentTest, AFragmentHasElementsButNoRoot) {
  for (const char* xml : {"<R><Key>a</Key></R><R/>", "<R><Key>a</Key></R>more"}) {
    EXPECT_EQ(XmlDocument(xml).root_name(), "") << xml;
    EXPECT_EQ(XmlDocument(xml).Text("Key"), "a") << xml;
  }
}

TEST(XmlDocumentTest, RandomKeysSurviveEscaping) {
  const std::pair<const char*, const char*> pieces[] = {
      {"a", "a"},    {" ", " "},      {"é", "é"},       {"&", "&amp;"},
      {"<", "&lt;"}, {"\r", "&#13;"}, {"€", "&#8364;"}, {";", ";"}};
  std::mt19937 random(1);
  std::vector<std::string> keys(200);
  std::string xml = "<R>";
  for (std::string& key : keys) {
    xml += "<Key>";
    for (size_t left = random() % 8; left > 0; --left) {
      const auto& [plain, escaped] = pieces[random() % std::size(pieces)];
      key += plain;
      xml += escaped;
    }
    xml += "</Key>";
  }
  EXPECT_EQ(XmlDocument(xml + "</R>").Texts("Key"), keys);
}

}  // namespace
}  // namespace lakevec
