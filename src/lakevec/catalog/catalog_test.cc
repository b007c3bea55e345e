#include "lakevec/catalog/catalog.h"

#include "lakevec/base/testing.h"
#include "lakevec/catalog/catalog_options.h"
#include "lakevec/catalog/schema_changes.h"

namespace lakevec {
namespace {

TEST(TableName, SplitsAtTheFirstDot) {
  const TableName name = TableName::Parse("db.a.b c");
  EXPECT_EQ(name.database, "db");
  EXPECT_EQ(name.table, "a.b c");
  for (const char* bad : {"t", ".t", "db.", "db...", "db.a/b", "db.a\n"}) {
    EXPECT_THAT([&] { TableName::Parse(bad); }, FailsWith(Errc::kInvalidArgument, "name")) << bad;
  }
  EXPECT_THAT([] { TableName::Parse("db.t$branch_b"); }, FailsWith(Errc::kUnsupported, "branch"));
}

TEST(CatalogOptions, CredentialsComeFromOneLayer) {
  const StorageOptions token = StorageOptionsIn({{"fs.s3a.access.key", "new id"},
                                                 {"s3.secret-key", "new secret"},
                                                 {"fs.s3a.threads.max", "9"},
                                                 {"token", "the catalog's"}});
  const StorageOptions own = {{"key", "id"}, {"aws_session_token", "old"}, {"region_name", "r"}};
  const StorageOptions expected = {
      {"access_key_id", "new id"}, {"secret_access_key", "new secret"}, {"region", "r"}};
  EXPECT_EQ(OverlayStorageOptions(own, token), expected);
}

TEST(SchemaChanges, AreSeenBesideARivals) {
  Schema old{.options = {{"gone", "1"}, {"kept", "1"}}};
  for (const char* name : {"a", "b"}) old.AddField(name, DataType::Parse("INT"));
  const auto edit = [](Schema schema) {
    schema.fields[0].name = "c";
    schema.fields.erase(schema.fields.begin() + 1);
    schema.AddField("d", DataType::Parse("STRING"));
    schema.options.erase("gone");
    return schema;
  };
  const Schema next = edit(old);
  EXPECT_EQ(EncodeSchemaChanges(old, next),
            R"([{"action":"renameColumn","fieldNames":["a"],"newName":"c"},)"
            R"({"action":"dropColumn","fieldNames":["b"]},)"
            R"({"action":"addColumn","fieldNames":["d"],"dataType":"STRING"},)"
            R"({"action":"removeOption","key":"gone"}])");

  Schema rivals = old;
  rivals.AddField("e", DataType::Parse("INT"));
  rivals.options["kept"] = "2";
  EXPECT_FALSE(ShowsSchemaChanges(rivals, old, next));
  Schema both = edit(rivals);
  EXPECT_TRUE(ShowsSchemaChanges(both, old, next));
  both.fields.back().type = DataType::Parse("INT");
  EXPECT_FALSE(ShowsSchemaChanges(both, old, next));
}

}  // namespace
}  // namespace lakevec
