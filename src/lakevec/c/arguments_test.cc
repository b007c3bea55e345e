// What the C interface makes of bad arguments, and of structs from other versions of its header.
#include <cstring>

#include "test_tables.h"

namespace lakevec {
namespace {

TEST_F(CInterface, BadArgumentsAreNamed) {
  const auto invalid = [](const char* text) { return FailsWith(LAKEVEC_INVALID_ARGUMENT, text); };
  EXPECT_THAT([&] { Table::Open({path_}); }, FailsWith(LAKEVEC_NOT_FOUND, "not a Paimon table"));
  const Table table = Changed({path_}, 70);
  EXPECT_THAT([&] { Changed({path_}, 1); }, FailsWith(LAKEVEC_ALREADY_EXISTS));
  EXPECT_THAT([&] { table.Upsert({}); }, invalid("released"));
  EXPECT_THAT([&] { table.Search({values_.data(), 1, 3}); }, invalid("3 dimensions"));
  EXPECT_THAT([&] { table.Search({nullptr, 1, kDim}); }, invalid("queries.values is NULL"));
  EXPECT_THAT([&] { table.DeleteWhere({}); }, invalid("no SQL"));
  const auto binding = [&](lakevec_value value) {
    return [&, value] { table.Scan(nullptr, {"id = ?", &value, 1}); };
  };
  EXPECT_THAT(binding({LAKEVEC_VALUE_NUMBER, "1x", 2}), invalid("not a number"));
  EXPECT_THAT(binding({LAKEVEC_VALUE_BOOLEAN, "yes", 3}), invalid("true or false"));
  EXPECT_THAT(binding({99, nullptr, 0}), invalid("kind 99"));

  const Plan plan = table.PlanSplits();
  EXPECT_THAT([&] { Worker({path_}, "{"); }, invalid("the schema"));
  const Worker worker({path_}, plan.schema);
  EXPECT_THAT([&] { worker.Open({}); }, invalid("no splits"));
  EXPECT_THAT([&] { worker.Open({plan.splits[0], "PKVSPLIT"}); },
              FailsWith(LAKEVEC_CORRUPT, "split 1: the split is corrupt at offset 8"));
  const std::string found = worker.Open(plan.splits).FindCandidates(queries_, search_);
  for (size_t size = 0; size < found.size(); size += 7) {
    ASSERT_THAT([&] { Merge({found.substr(0, size)}); }, FailsWith(LAKEVEC_CORRUPT, "offset"));
  }

  lakevec_error error;
  const std::string name(2000, 'x');
  const lakevec_filter where{name.c_str(), nullptr, 0};
  EXPECT_EQ(lakevec_delete_where(table.get(), nullptr, &where, nullptr, &error), error.code);
  EXPECT_EQ(std::strlen(error.message), sizeof(error.message) - 1);
}

TEST_F(CInterface, StructsOfOtherVersionsWorkUnlessTheyAskForMore) {
  const Table table = Changed({path_}, 70);
  const auto hits = [&](const lakevec_search_options& search) {
    Stream stream;
    internal::Call(lakevec_search, table.get(), nullptr, &queries_, &search, stream.get());
    return Drain(std::move(stream)).size() / queries_.count;
  };
  struct {
    lakevec_search_options known{.struct_size = offsetof(lakevec_search_options, columns), .k = 2};
    int64_t later = 0;
  } search;
  search.known.nprobe = -5;  // Beyond its size, so not to be looked at.
  EXPECT_EQ(hits(search.known), 2);
  search.known = {.struct_size = sizeof(search), .k = 3};
  EXPECT_EQ(hits(search.known), 3);
  search.later = 1;
  EXPECT_THAT([&] { hits(search.known); }, FailsWith(LAKEVEC_UNSUPPORTED, "later version"));
  EXPECT_THAT([&] { hits({}); }, FailsWith(LAKEVEC_INVALID_ARGUMENT, "struct_size is 0"));
  EXPECT_EQ(lakevec_abi_version(), LAKEVEC_ABI_VERSION);
}

TEST_F(CInterface, EveryCallNamesANullTable) {
  const auto refuses = [](auto function, auto... arguments) {
    EXPECT_THAT([&] { internal::Call(function, nullptr, nullptr, arguments...); },
                FailsWith(LAKEVEC_INVALID_ARGUMENT, "table is NULL"));
  };
  Stream out;
  lakevec_buffers* report = nullptr;
  int64_t count = -1;
  double recall = -1;
  const PointInTime at;
  refuses(lakevec_upsert_with, Rows({1}, 1).get(), nullptr, nullptr);
  refuses(lakevec_update, nullptr, Rows({1}, 1).get(), nullptr);
  refuses(lakevec_restore, nullptr, &at, nullptr);
  refuses(lakevec_add_column, "a", "INT");
  refuses(lakevec_rename_column, "a", "b");
  refuses(lakevec_drop_column, "a");
  refuses(lakevec_set_options, nullptr, nullptr);
  refuses(lakevec_add_index, nullptr, nullptr);
  refuses(lakevec_drop_index, nullptr, nullptr);
  refuses(lakevec_compact, 0, nullptr);
  refuses(lakevec_maintain, nullptr);
  refuses(lakevec_expire, nullptr, nullptr);
  refuses(lakevec_create_tag, "a", 0, &count);
  refuses(lakevec_delete_tag, "a");
  refuses(lakevec_claim, nullptr);
  refuses(lakevec_release, 0, nullptr);
  refuses(lakevec_count, &count);
  refuses(lakevec_get, Rows({1}, 1).get(), nullptr, out.get());
  refuses(lakevec_history, out.get());
  refuses(lakevec_snapshots, out.get());
  refuses(lakevec_tags, out.get());
  refuses(lakevec_changes, nullptr, nullptr, nullptr, out.get());
  refuses(lakevec_info, &report);
  refuses(lakevec_verify, &report);
  refuses(lakevec_explain, &queries_, nullptr, &report);
  refuses(lakevec_join, Rows({1}, 1).get(), nullptr, nullptr, out.get());
  refuses(lakevec_duplicates, 1.0, nullptr, out.get());
  refuses(lakevec_recall, nullptr, nullptr, &recall);
  EXPECT_FALSE(out);
  EXPECT_EQ(report, nullptr);
  EXPECT_EQ(count, -1);
  EXPECT_EQ(recall, -1);
}

TEST_F(CInterface, NullArgumentsAndReleasedStreamsChangeNothing) {
  const Table table = Table::Create({path_}, Rows(Range(4), 1));
  table.Upsert(Rows({9}, 2));
  const std::string before = table.Info();
  const auto refuses = [&](const char* text, auto function, auto... arguments) {
    EXPECT_THAT([&] { internal::Call(function, table.get(), nullptr, arguments...); },
                FailsWith(LAKEVEC_INVALID_ARGUMENT, text));
  };
  Stream out;
  Stream released;
  for (ArrowArrayStream* input : {released.get(), static_cast<ArrowArrayStream*>(nullptr)}) {
    refuses("has been released", lakevec_upsert_with, input, nullptr, nullptr);
    refuses("has been released", lakevec_update, nullptr, input, nullptr);
    refuses("has been released", lakevec_get, input, nullptr, out.get());
    refuses("has been released", lakevec_join, input, nullptr, nullptr, out.get());
  }
  refuses("at is NULL", lakevec_restore, nullptr, nullptr, nullptr);
  refuses("name is NULL", lakevec_add_column, nullptr, "INT");
  refuses("type is NULL", lakevec_add_column, "a", nullptr);
  refuses("new_name is NULL", lakevec_rename_column, "v", nullptr);
  refuses("name is NULL", lakevec_drop_column, nullptr);
  refuses("name is NULL", lakevec_create_tag, nullptr, 0, nullptr);
  refuses("name is NULL", lakevec_delete_tag, nullptr);
  const lakevec_option no_value{"key", nullptr};
  const lakevec_options options{&no_value, 1};
  refuses("value is NULL", lakevec_set_options, &options, nullptr);
  JoinOptions join;
  join.match = options;
  refuses("match is NULL", lakevec_join, Rows({1}, 1).get(), &join, nullptr, out.get());
  lakevec_buffers* report = nullptr;
  refuses("queries is NULL", lakevec_explain, nullptr, nullptr, &report);

  refuses("out is NULL", lakevec_count, nullptr);
  refuses("out is NULL", lakevec_history, nullptr);
  refuses("out is NULL", lakevec_info, nullptr);
  refuses("out is NULL", lakevec_verify, nullptr);
  refuses("out is NULL", lakevec_explain, &queries_, nullptr, nullptr);
  refuses("out is NULL", lakevec_duplicates, 1.0, nullptr, nullptr);
  refuses("out is NULL", lakevec_recall, nullptr, nullptr, nullptr);
  Stream keys = Rows({1}, 1);
  Stream left = Rows({1}, 1);
  refuses("out is NULL", lakevec_get, keys.get(), nullptr, nullptr);
  refuses("out is NULL", lakevec_join, left.get(), nullptr, nullptr, nullptr);
  EXPECT_FALSE(keys || left);

  ExpireOptions expire;
  expire.retain_last = 1;
  lakevec_expiry unsized_expiry{};
  lakevec_maintenance unsized_maintenance{};
  refuses("struct_size is 0", lakevec_expire, &expire, &unsized_expiry);
  refuses("struct_size is 0", lakevec_maintain, &unsized_maintenance);
  EXPECT_EQ(table.Info(), before);
  EXPECT_EQ(SortedIds(table.Snapshots()).size(), 4);
}

TEST_F(CInterface, ADryRunCountsTheBytesThatExpiryFrees) {
  const Table table = Changed({path_}, 70);
  ExpireOptions options;
  options.retain_last = 1;
  options.dry_run = 1;
  const int64_t planned = table.Expire(options).bytes;
  options.dry_run = 0;
  EXPECT_GT(planned, 0);
  EXPECT_EQ(table.Expire(options).bytes, planned);
}

TEST_F(CInterface, AnOlderOutputStructIsFilledOnlyAsFarAsItGoes) {
  const Table table = Changed({path_}, 70);
  const int64_t snapshots = std::ssize(SortedIds(table.Snapshots()));
  ExpireOptions options;
  options.retain_last = 1;
  lakevec_expiry expiry{.struct_size = offsetof(lakevec_expiry, files), .files = -1};
  internal::Call(lakevec_expire, table.get(), nullptr, &options, &expiry);
  EXPECT_EQ(expiry.snapshots, snapshots - 1);
  EXPECT_EQ(expiry.files, -1);
}

}  // namespace
}  // namespace lakevec
