// The codecs of schemas, snapshots, manifests, deletion vectors and source lists.
#include "lakevec/base/testing.h"
#include "lakevec/format/avro.h"
#include "lakevec/format/deletion_vector.h"
#include "lakevec/format/schema.h"
#include "lakevec/format/snapshot.h"
#include "lakevec/format/source_meta.h"

namespace lakevec {
namespace {

using testing::ElementsAre;

constexpr const char* kJavaTable = "pk-vector-tables/ivf-flat-l2/table/";

std::vector<size_t> Members(const Bitmap& bitmap) {
  std::vector<size_t> members;
  bitmap.ForEach([&](size_t member) { members.push_back(member); });
  return members;
}

TEST(Schema, RoundTripsEveryType) {
  Schema schema{.id = 4, .primary_keys = {"c0"}, .options = {{"bucket", "2"}}, .comment = "ü"};
  for (const char* sql :
       {"BIGINT NOT NULL", "DECIMAL(38, 10)", "CHAR(3)", "STRING", "VARBINARY(9)", "BYTES", "DATE",
        "TIME(3)", "TIMESTAMP(9)", "TIMESTAMP(3) WITH LOCAL TIME ZONE NOT NULL",
        "VECTOR<FLOAT, 768>", "MULTISET<INT>",
        "MAP<STRING, ARRAY<ROW<a INT NOT NULL, b DOUBLE>>> NOT NULL"}) {
    schema.AddField(fmt::format("c{}", schema.fields.size()), DataType::Parse(sql));
    EXPECT_EQ(schema.fields.back().type.ToString(), sql);
  }
  EXPECT_EQ(schema.highest_field_id, 14);
  EXPECT_EQ(Schema::Decode(schema.Encode()), schema);
}

TEST(Schema, RefusesWhatItCannotRead) {
  EXPECT_THAT([] { DataType::Parse("VARIANT"); }, FailsWith(Errc::kUnsupported, "VARIANT"));
  EXPECT_THAT([] { DataType::Parse("ARRAY<INT"); },
              FailsWith(Errc::kInvalidArgument, "expected '>'"));
  EXPECT_THAT([] { Schema::Decode(R"({"id": 0})"); }, FailsWith(Errc::kCorrupt, "fields"));
  for (const char* version : {"1e30", "2.5", "true", "4294967299", "-2147483649"}) {
    EXPECT_THAT([&] { Schema::Decode(fmt::format(R"({{"version": {}}})", version)); },
                FailsWith(Errc::kCorrupt, "version is not a 32-bit integer"));
  }
  EXPECT_THAT([] { Schema::Decode(std::string(100000, '[')); }, FailsWith(Errc::kCorrupt, "deep"));
}

TEST(Snapshot, RoundTrips) {
  const Snapshot snapshot{7,         "u", 1,       "base", 10,        "delta",   11,
                          "changes", 12,  "index", "user", INT64_MAX, "COMPACT", 5,
                          6,         -2,  3,       -9,     "stat",    0};
  EXPECT_EQ(Snapshot::Decode(snapshot.Encode()), snapshot);
}

std::vector<ManifestEntry> ManyEntries(int count) {
  std::vector<ManifestEntry> entries;
  for (int i = 0; i < count; ++i) {
    DataFileMeta file{RandomUuid(),
                      i * 1000000007LL,
                      i,
                      "min",
                      "max",
                      {"a", "b", {{1, std::nullopt}}},
                      {},
                      -i,
                      i,
                      3,
                      i % 5};
    if (i % 2 == 0) {
      file.extra_files = {"x", "y"};
      file.creation_millis = file.retractions = file.first_row_id = i;
      file.embedded_index = file.external_path = std::string("\0\xFF", 2);
      file.value_stats_columns = file.write_columns = std::vector<std::string>();
      file.source = kCompactedFile;
    }
    entries.push_back({i % 3 == 0, {"partition", i - 2}, 16, file});
  }
  return entries;
}

TEST(Manifest, RoundTripsAcrossBlocks) {
  for (const int count : {0, 1, 9000}) {
    const std::vector<ManifestEntry> entries = ManyEntries(count);
    EXPECT_TRUE(DecodeManifest(EncodeManifest(entries)) == entries);
  }
  const std::vector<ManifestMeta> list = {
      {"m", 1, 2, 3, {"a", "b", {}}, 4, 5, 6, 0, 15, 7, 8, 9, {{"m.sidecar"}}}, {"n"}};
  EXPECT_EQ(DecodeManifestList(EncodeManifestList(list)), list);
  const std::vector<IndexEntry> index = {
      {{"p", 1}, {"DELETION_VECTORS", "d", 9, 1, {{{"f", 1, 20, 3}, {"g", 30, 2}}}}},
      {{"p", 2}, {"ivf-sq", "i", 9, 8, {}, "/x", {{0, 7, 1, {{4}}, "{}", "s"}}}}};
  EXPECT_EQ(DecodeIndexManifest(EncodeIndexManifest(index)), index);
}

TEST(Manifest, DamageNeverCrashes) {
  const std::string good = EncodeManifest(ManyEntries(3));
  int refused = 0;
  for (size_t at = 0; at < good.size(); ++at) {
    std::string bytes = good;
    bytes[at] = static_cast<char>(~bytes[at]);
    try {
      DecodeManifest(bytes);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, good.size() * 3 / 4);
  EXPECT_THAT([&] { DecodeManifest(good.substr(0, good.size() - 1)); }, FailsWith(Errc::kCorrupt));
}

TEST(Manifest, ANameCannotLeaveItsFolder) {
  std::vector<ManifestEntry> entries = ManyEntries(1);
  entries[0].file.name = "../../elsewhere";
  EXPECT_THAT([&] { DecodeManifest(EncodeManifest(entries)); },
              FailsWith(Errc::kCorrupt, "not a file name"));
}

TEST(IndexManifest, FiveFieldGlobalMetadataHasNoSourceList) {
  AvroWriter out(R"({"type":"record","name":"r","fields":[
      {"name":"_VERSION","type":"int"},{"name":"_KIND","type":"int"},{"name":"_PARTITION","type":"bytes"},
      {"name":"_BUCKET","type":"int"},{"name":"_INDEX_TYPE","type":"string"},{"name":"_FILE_NAME","type":"string"},
      {"name":"_FILE_SIZE","type":"long"},{"name":"_ROW_COUNT","type":"long"},{"name":"_NEWER","type":"string"},
      {"name":"_GLOBAL_INDEX","type":["null",{"type":"record","name":"g","fields":[
        {"name":"_ROW_RANGE_START","type":"long"},{"name":"_ROW_RANGE_END","type":"long"},
        {"name":"_INDEX_FIELD_ID","type":"int"},{"name":"_EXTRA_FIELD_IDS","type":["null",{"type":"array","items":"int"}]},
        {"name":"_INDEX_META","type":["null","bytes"]}]}]}]})");
  out.PutAll(1, 0, "p", 0, "ivf-flat", "f", 10, 5, "unknown", 1, 0, 4, 1, 0, 1, "{}");
  out.EndRecord();
  EXPECT_EQ(DecodeIndexManifest(out.Finish()).at(0).file.global,
            (GlobalIndexMeta{0, 4, 1, {}, "{}", std::nullopt}));
}

TEST(DeletionVector, RoundTripsAndChecksItsBytes) {
  Bitmap deleted(300000);
  for (size_t row = 0; row < deleted.size(); ++row) {
    if (row < 70000 || (row < 140000 && row % 3 == 0) || row % 9973 == 0) deleted.Set(row);
  }
  DeletionFileWriter writer;
  writer.Add("empty", Bitmap(5));
  writer.Add("full", deleted);
  std::string bytes = writer.bytes();
  const auto read = [&](size_t rows) {
    return ReadDeletionVector(*MemorySource("dv", {bytes}), writer.ranges()[1], rows);
  };
  EXPECT_TRUE(read(300000) == deleted);
  EXPECT_EQ(writer.ranges()[1].cardinality, deleted.count());
  EXPECT_THAT([&] { read(200000); }, FailsWith(Errc::kCorrupt, "beyond the 200000"));
  bytes[bytes.size() / 2] ^= 1;
  EXPECT_THAT([&] { read(300000); }, FailsWith(Errc::kCorrupt, "checksum"));
}

TEST(SourceMeta, UsesJavasStringsAndTheirOrder) {
  const SourceMeta meta{3, {{std::string("a\0é🚀", 8), 2}, {"b", 0}}};
  EXPECT_THAT(meta.Encode(), testing::HasSubstr("a\xC0\x80é\xED\xA0\xBD\xED\xBA\x80"));
  EXPECT_EQ(SourceMeta::Decode(meta.Encode()), meta);
  EXPECT_THAT([&] { SourceMeta::Decode(meta.Encode() + "x"); }, FailsWith(Errc::kCorrupt));
  EXPECT_TRUE(JavaStringLess("data-10", "data-2"));
  EXPECT_TRUE(JavaStringLess("🚀", "\uFF5E"));
}

TEST(SourceMeta, TheRangeIsInclusiveAndNeverEmpty) {
  const GlobalIndexMeta global = SourceMeta{1, {{"a", 3}, {"b", 4}}}.ToGlobalIndex(9, "{}");
  EXPECT_EQ(global.first_row, 0);
  EXPECT_EQ(global.last_row, 6);
  for (const SourceMeta& meta :
       {SourceMeta{1}, SourceMeta{1, {{"a", 0}}}, SourceMeta{0, {{"a", 1}}}}) {
    EXPECT_THAT([&] { meta.ToGlobalIndex(9, "{}"); },
                FailsWith(Errc::kInvalidArgument, "needs rows"));
  }
}

using JavaMetadataTest = FixtureTest;

TEST_F(JavaMetadataTest, DeletionVectorsOfBothFormsDecodeAndOursHasJavasBytes) {
  DeletionFileWriter writer;
  for (const auto& [name, first, second] :
       {std::tuple("32", DeletionRange{"", 1, 24}, DeletionRange{"", 33, 22}),
        {"64", {"", 1, 44}, {"", 45, 42}}}) {
    const auto file =
        MemorySource(name, Blob::Own(Fixture(std::string("java-tables/dv/dvindex-") + name)));
    EXPECT_THAT(Members(ReadDeletionVector(*file, first, 10)), ElementsAre(2, 3));
    EXPECT_THAT(Members(ReadDeletionVector(*file, second, 10)), ElementsAre(1));
    if (!writer.ranges().empty()) continue;
    writer.Add("", ReadDeletionVector(*file, first, 10));
    writer.Add("", ReadDeletionVector(*file, second, 10));
    EXPECT_EQ(writer.bytes(), file->ReadAll().bytes);
  }
}

TEST_F(JavaMetadataTest, ManifestsAreWrittenWithJavasAvroSchemas) {
  const auto schema_of = [](const std::string& file) {
    const size_t begin = file.find(R"({"type":"record")");
    return file.substr(begin, file.rfind("]}", file.find("avro.codec", begin)) - begin);
  };
  const std::string folder = std::string(kJavaTable) + "manifest/";
  const Snapshot snapshot =
      Snapshot::Decode(Fixture(std::string(kJavaTable) + "snapshot/snapshot-2"));
  const std::string list = Fixture(folder + snapshot.delta_manifest_list);
  const std::string manifest = Fixture(folder + DecodeManifestList(list).at(0).name);
  const std::string index = Fixture(folder + snapshot.index_manifest.value());
  EXPECT_EQ(schema_of(EncodeManifestList({})), schema_of(list));
  EXPECT_EQ(schema_of(EncodeManifest({})), schema_of(manifest));
  EXPECT_EQ(schema_of(EncodeIndexManifest({})), schema_of(index));

  const GlobalIndexMeta global = DecodeIndexManifest(index).at(0).file.global.value();
  const DataFileMeta file = DecodeManifest(manifest).back().file;
  EXPECT_EQ((SourceMeta{file.level, {{file.name, file.rows}}}.ToGlobalIndex(1, "{}")), global);
}

}  // namespace
}  // namespace lakevec
