#include "lakevec/format/side_manifest.h"

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

SideManifest SomeManifest() {
  const SideSegment segment{
      "side-segment-1",
      4096,
      0xFFFFFFFF,
      30,
      {{"day=1/bucket-0/a.parquet", 10, 999}, {"bucket-0/b.parquet", 20, 999, 5}},
      {{"lakevec.bias", "0.5"}}};
  return {"table",
          "/some/where",
          {{3, 24, "l2", "ivf-sq", {{"nlist", "8"}}, {segment}}, {4, 2, "cosine"}}};
}

TEST(SideManifest, RoundTrips) {
  const SideManifest manifest = SomeManifest();
  EXPECT_EQ(SideManifest::Decode(manifest.Encode()), manifest);
  SideColumn global = manifest.columns[0];
  global.is_global = true;
  global.segments[0].external_path = "s3://elsewhere/x";
  EXPECT_EQ(SideColumn::Decode(global.Encode()), global);
  EXPECT_EQ(global.segments[0].ordinals(), 30);
}

TEST(SideManifest, NoticesAnyChangedOrMissingByte) {
  const std::string bytes = SomeManifest().Encode();
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 1;
    EXPECT_THAT([&] { SideManifest::Decode(changed); }, FailsWith(Errc::kCorrupt, "checksum"));
    EXPECT_THAT([&] { SideManifest::Decode(bytes.substr(0, i)); },
                FailsWith(Errc::kCorrupt, "checksum"));
  }
}

TEST(SideManifest, CannotListAGlobalIndex) {
  SideManifest manifest = SomeManifest();
  manifest.columns[0].is_global = true;
  EXPECT_THAT([&] { SideManifest::Decode(manifest.Encode()); },
              FailsWith(Errc::kCorrupt, "global"));
}

}  // namespace
}  // namespace lakevec
