#include "lakevec/io/location.h"

#include <pwd.h>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

using Spelling = std::pair<std::string, std::string>;

TEST(Location, EachSpellingResolvesToOneFormThatResolvesToItself) {
  const std::string here = std::filesystem::current_path();
  const std::string root_home = getpwnam("root")->pw_dir;
  for (const auto& [given, resolved] : std::vector<Spelling>{
           {"/", "/"},
           {"//a/./b//", "/a/b"},
           {"/a/../b", "/a/../b"},
           {"/a%20b/~", "/a%20b/~"},
           {"t", here + "/t"},
           {"./~/gs:/t", here + "/~/gs:/t"},
           {"12:30.csv", here + "/12:30.csv"},
           {"~root", root_home},
           {"~root/t", root_home + "/t"},
           {"file:/a/b", "/a/b"},
           {"file:///a/b/", "/a/b"},
           {"FILE://LocalHost/a/B", "/a/B"},
           {"file:///a%20b/%C3%bc+%2541", "/a b/ü+%41"},
           {"file:/a%20b", "/a b"},
           {"file:///100%/a b#?", "/100%/a b#?"},
           {"s3://lake/a%20b/", "s3://lake/a%20b"},
           {"S3A://lake/T", "s3a://lake/T"},
           {"s3n://lake", "s3n://lake"},
           {"s3:/lake/t", "s3://lake/t"},
       }) {
    EXPECT_EQ(ResolveLocation(given), resolved) << given;
    EXPECT_EQ(ResolveLocation(resolved), resolved);
  }
}

TEST(Location, PathsInMetadataHaveNoEscapesAndNoHome) {
  for (const char* path : {"/t/at=12%3A30", "file:/t/at=12%3A30", "file:///t/at=12%3A30"}) {
    EXPECT_EQ(ResolveLocation(path, PathSource::kMetadata), "/t/at=12%3A30");
  }
  EXPECT_EQ(ResolveLocation("~/t", PathSource::kMetadata), std::filesystem::current_path() / "~/t");
}

TEST(Location, HadoopsSpellingFindsAFolderWithAPercentSign) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder / "a%20b");
  EXPECT_EQ(ResolveLocation("file:" + folder / "a%20b/new"), folder / "a%20b/new");
  EXPECT_EQ(ResolveLocation("file://" + folder / "a%20b/new"), folder / "a b/new");
}

TEST(Location, OtherSchemesAreRefusedByNameWithoutRepeatingTheRest) {
  const auto refuses = [](const std::string& scheme) {
    return testing::ThrowsMessage<Error>(
        testing::StrEq(scheme + ":// locations are not supported here"));
  };
  for (const Spelling& spelling : std::vector<Spelling>{{"gs://key:secret@lake/t", "gs"},
                                                        {"GS:/lake/t", "gs"},
                                                        {"hdfs:///t", "hdfs"},
                                                        {"dbfs:", "dbfs"},
                                                        {"jdbc:mysql://host/t", "jdbc"}}) {
    EXPECT_THAT([&] { ResolveLocation(spelling.first); }, refuses(spelling.second));
  }
  EXPECT_THAT([] { ResolveLocalPath("s3://key:secret@bucket/table"); }, refuses("s3"));
}

TEST(Location, MalformedOnesAreRefused) {
  for (const Spelling& spelling : std::vector<Spelling>{{"", "empty"},
                                                        {"file:///a%00b", "NUL"},
                                                        {"file:t", "absolute path"},
                                                        {"file://", "absolute path"},
                                                        {"file://data/t", "on this machine"},
                                                        {"s3:lake/t", "s3://bucket/path"},
                                                        {"~no-one/t", "write ./~no-one"}}) {
    EXPECT_THAT([&] { ResolveLocation(spelling.first); },
                FailsWith(Errc::kInvalidArgument, spelling.second));
  }
}

}  // namespace
}  // namespace lakevec
