#include "lakevec/format/split.h"

#include <nlohmann/json.hpp>

#include "lakevec/base/bytes.h"
#include "lakevec/base/testing.h"
#include "lakevec/format/meta_fields.h"
#include "lakevec/format/meta_row.h"

namespace lakevec {
namespace {

using nlohmann::json;
using testing::ElementsAre;

const std::string kEmptyRow(12, '\0');

DataFileMeta File(std::string name, int64_t rows) {
  return {.name = std::move(name), .rows = rows, .min_key = kEmptyRow, .max_key = kEmptyRow};
}

VectorSplit Sample() {
  VectorSplit split{{.snapshot_id = 7,
                     .bucket = {kEmptyRow, 3},
                     .bucket_path = "/t/bucket-3",
                     .files = {File("data-a.parquet", 10), File("b", 5)},
                     .deletion_files = {{DeletionFile{"/t/index/dv", 1, 22, 2}, std::nullopt}}}};
  split.data.files[0].extra_files = {"short", "longer than a slot"};
  split.data.files[0].value_stats.null_counts = {{1, std::nullopt, 3}};
  split.payloads.push_back(
      {.type = "ivf-sq",
       .name = "index-0",
       .global = GlobalIndexMeta{.extra_field_ids = {{1, 2, 3}}, .source_meta = "any bytes \xFF"}});
  split.row_ranges = {{"data-a.parquet", {{4, 9}, {0, 5}}}, {"b", {}}};
  return split;
}

auto Decoding(std::string bytes) {
  return [bytes = std::move(bytes)] { VectorSplit::Decode(bytes); };
}

auto DecodingChanged(const std::function<void(VectorSplit&)>& change) {
  VectorSplit split = Sample();
  change(split);
  return Decoding(split.Encode());
}

auto DecodingReplaced(const std::string& old, const std::string& replacement) {
  std::string bytes = Sample().Encode();
  return Decoding(bytes.replace(bytes.rfind(old), replacement.size(), replacement));
}

class SplitFixtures : public FixtureTest {
 protected:
  json Expected(const std::string& folder) const {
    return json::parse(Fixture("splits/" + folder + "/expected.json"));
  }
};

TEST_F(SplitFixtures, JavasDataSplitsOfEveryVersionKeepTheirBytes) {
  for (int version = 1; version <= DataSplit::kLatestVersion; ++version) {
    const std::string name = fmt::format("datasplit-v{}.bin", version);
    const std::string bytes = Fixture("splits/java/" + name);
    const DataSplit split = DataSplit::Decode(bytes);
    EXPECT_EQ(json::parse(ToJson(split)), Expected("java").at(name));
    EXPECT_EQ(split.Encode(), bytes) << name;

    const VectorSplit nested = VectorSplit::Decode(VectorSplit{split}.Encode());
    EXPECT_EQ(nested.data.Encode(), bytes) << name;
  }
}

TEST_F(SplitFixtures, JavasFramesKeepTheirBytes) {
  for (const std::string name : {"split-v1-data.bin", "split-v1-indexed.bin"}) {
    const std::string bytes = Fixture("splits/java/" + name);
    EXPECT_EQ(json::parse(SplitToJson(bytes)), Expected("java").at(name));
    EXPECT_EQ(EncodeFramed(DecodeFramed(bytes)), bytes);
  }
}

TEST_F(SplitFixtures, JavasIndexFilesKeepTheirBytes) {
  for (const auto& [name, absent] : {std::pair("indexfilemeta-dv-ranges.bin", ""),
                                     {"indexfilemeta-legacy-five-field.bin", "_SOURCE_META"}}) {
    const std::string row = Fixture(std::string("splits/java/") + name).substr(4);
    const auto file = DecodeMetaRow<IndexFileMeta>(row, absent);
    EXPECT_EQ(EncodeMetaRow(file, absent), row);
    json found = json::parse(ToJson(VectorSplit{{}, {file}}))["payloads"][0];
    if (file.global) found["_GLOBAL_INDEX"].erase(absent);
    EXPECT_EQ(found, Expected("java").at(name));
  }
}

TEST_F(SplitFixtures, EnvelopesKeepTheirBytes) {
  const json expected = Expected("constructed");
  ASSERT_EQ(expected.size(), 5);
  for (const auto& [name, fields] : expected.items()) {
    const std::string bytes = Fixture("splits/constructed/" + name);
    EXPECT_EQ(json::parse(SplitToJson(bytes)), fields);
    EXPECT_EQ(VectorSplit::Decode(bytes).Encode(), bytes) << name;
  }
}

template <typename T>
std::string Shape(Form form = Form::kPlain) {
  if constexpr (OptionalType<T>) {
    return Shape<typename T::value_type>(form) + "?";
  } else if constexpr (ArrayType<T>) {
    return "[" + Shape<typename T::value_type>() + "]";
  } else if constexpr (RecordType<T>) {
    std::string fields;
    const T blank;
    ForEachFieldBefore("", blank, [&]<typename Member>(const char* name, const Member&, Form own) {
      fields += fmt::format("{}:{} ", name, Shape<Member>(own));
    });
    return "{ " + fields + "}";
  } else if constexpr (std::integral<T>) {
    return fmt::format("i{}", form == Form::kByte ? 8 : 8 * sizeof(T));
  } else {
    return form == Form::kBytes ? "bytes" : "text";
  }
}

// If this fails, add a version to the envelope and a line here. Never edit a line.
TEST(Split, TheEnvelopesVersionFixesTheFieldsOfIndexFileMeta) {
  const std::map<int32_t, std::string> released = {
      {1,
       "{ _INDEX_TYPE:text _FILE_NAME:text _FILE_SIZE:i64 _ROW_COUNT:i64 "
       "_DELETIONS_VECTORS_RANGES:[{ f0:text f1:i32 f2:i32 _CARDINALITY:i64? }]? "
       "_EXTERNAL_PATH:text? _GLOBAL_INDEX:{ _ROW_RANGE_START:i64 _ROW_RANGE_END:i64 "
       "_INDEX_FIELD_ID:i32 _EXTRA_FIELD_IDS:[i32]? _INDEX_META:bytes? _SOURCE_META:bytes? }? }"}};
  EXPECT_EQ(Shape<IndexFileMeta>(), released.at(VectorSplit::kVersion));
}

TEST(Split, RoundTrips) { EXPECT_EQ(VectorSplit::Decode(Sample().Encode()), Sample()); }

TEST(Split, RangesAreInJavasOrderOfNamesAndItsUtf8) {
  VectorSplit split = Sample();
  split.data.files = {File("\uFF5E", 1), File("\U0001F680", 1)};
  split.row_ranges = {{"\uFF5E", {}}, {"\U0001F680", {}}};
  const std::string bytes = split.Encode();
  EXPECT_THAT(bytes, testing::EndsWith(std::string(
                         "\0\6\xED\xA0\xBD\xED\xBA\x80\0\0\0\0\0\3\xEF\xBD\x9E\0\0\0\0", 21)));
  EXPECT_EQ(VectorSplit::Decode(bytes), split);
}

TEST(Split, RelocatingMovesOnlyWhatIsInsideTheFolder) {
  VectorSplit split = Sample();
  split.data.files[1].external_path = "/table/b";
  split.payloads[0].external_path = "/t/index/index-0";
  split.Relocate("/t", "s3://x");
  EXPECT_THAT(
      (std::vector{split.data.bucket_path, (*split.data.deletion_files)[0]->path,
                   *split.payloads[0].external_path, *split.data.files[1].external_path}),
      ElementsAre("s3://x/bucket-3", "s3://x/index/dv", "s3://x/index/index-0", "/table/b"));
}

TEST(Split, LaterVersionsAreNotCalledCorrupt) {
  std::string bytes = Sample().Encode();
  bytes[23] = 10;
  EXPECT_THAT(Decoding(bytes),
              FailsWith(Errc::kUnsupported, "unsupported version 10 of DataSplit at offset 20"));
  bytes[11] = 2;
  EXPECT_THAT(Decoding(bytes), FailsWith(Errc::kUnsupported, "unsupported version 2 of PKVSPLIT"));
}

TEST(Split, ImpossibleContentsAreNamed) {
  const auto corrupt = [](const char* text) { return FailsWith(Errc::kCorrupt, text); };
  const auto refuses = [&](const std::function<void(VectorSplit&)>& change, const char* text) {
    EXPECT_THAT(DecodingChanged(change), corrupt(text));
  };
  refuses([](auto& s) { s.data.files[1].rows = -1; }, "-1 rows");
  refuses([](auto& s) { s.payloads[0].size = -1; }, "-1 bytes");
  refuses([](auto& s) { s.data.files[1].rows = INT64_MAX; }, "64 bits");
  refuses([](auto& s) { s.data.files[1] = s.data.files[0]; }, "twice");
  refuses([](auto& s) { s.data.files[0].name = "../x"; }, "not a file name");
  refuses([](auto& s) { s.data.files[0].external_path = "\xC3"; }, "_EXTERNAL_PATH");
  refuses([](auto& s) { s.data.bucket.partition[3] = 1; }, "claims 1 fields");
  refuses([](auto& s) { s.data.deletion_files->pop_back(); }, "1 deletion vectors for 2 files");
  refuses([](auto& s) { (*s.data.deletion_files)[0]->offset = -1; }, "deletion vector claims");
  refuses([](auto& s) { s.payloads[0].global.reset(); }, "no _SOURCE_META");
  refuses([](auto& s) { s.row_ranges["c"]; }, "no such file");
  for (const PositionRange range : {PositionRange{-1, 2}, {3, 2}, {0, 5}}) {
    refuses([&](auto& s) { s.row_ranges["b"] = {range}; }, "not within 5 rows");
  }

  EXPECT_THAT(Decoding(Sample().Encode() + "x"), corrupt("1 bytes follow"));
  EXPECT_THAT(Decoding(std::string("\xAC\xED\0\5sr", 6)), corrupt("Java object stream"));
  EXPECT_THAT(Decoding("PAR1PAR1PAR1"), corrupt("corrupt at offset 0"));
  EXPECT_THAT(DecodingReplaced("/t/bucket-3", "\xF0\x9F\x9A\x80"), corrupt("modified UTF-8"));
  EXPECT_THAT(DecodingReplaced("/t/bucket-3", "\xC1\xA1"), corrupt("modified UTF-8"));
  EXPECT_THAT(DecodingReplaced("/t/bucket-3", "/t/bucket-3\2"), corrupt("a flag is 2"));
  EXPECT_THAT(DecodingReplaced("ivf-sq", std::string("ivf-sq\0\x88", 8)), corrupt("hold 8 bytes"));

  VectorSplit twins = Sample();
  twins.data.files = {File("a", 1), File("b", 1)};
  twins.row_ranges = {{"a", {}}, {"b", {}}};
  std::string bytes = twins.Encode();
  bytes[bytes.size() - 5] = 'a';
  EXPECT_THAT(Decoding(bytes), corrupt("ranges for a twice"));
}

TEST(Split, RowsRefuseNullsOverlapsAndHugeCounts) {
  DataFileMeta file = File("f", 1);
  file.extra_files = {"the first name", "the other name"};
  const std::string row = EncodeMetaRow(file);
  const size_t slots = row.find("the first name") - 16;
  const auto decoding = [&](size_t at, const std::string& bytes) {
    return [=] { DecodeMetaRow<DataFileMeta>(std::string(row).replace(at, bytes.size(), bytes)); };
  };
  EXPECT_THAT(decoding(1, "\1"), FailsWith(Errc::kCorrupt, "_FILE_NAME: a required value is null"));
  EXPECT_THAT(decoding(slots + 8, row.substr(slots, 8)), FailsWith(Errc::kCorrupt, "lies at"));
  EXPECT_THAT(decoding(slots - 8, "\xFF\xFF\xFF\x7F"), FailsWith(Errc::kCorrupt, "values need"));
}

TEST(Split, DamageIsReportedWithItsOffsetOrDecodesToAValidSplit) {
  const std::string bytes = Sample().Encode();
  for (size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_THAT(Decoding(bytes.substr(0, size)), FailsWith(Errc::kCorrupt, "corrupt at offset"));
    for (const char value : {'\0', '\1', '\x7F', '\x80', '\xFF'}) {
      std::string damaged = bytes;
      damaged[size] = value;
      try {
        const VectorSplit split = VectorSplit::Decode(damaged);
        ASSERT_EQ(VectorSplit::Decode(split.Encode()), split);
      } catch (const Error& error) {
        ASSERT_THAT(error.what(),
                    testing::ContainsRegex("(corrupt|unsupported version .*) at offset"));
      }
    }
  }
}

}  // namespace
}  // namespace lakevec
