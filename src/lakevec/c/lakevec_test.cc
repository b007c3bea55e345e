// The C interface and its C++ wrapper, through the shared library and the public headers alone.
#include "lakevec/lakevec.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "columns.hpp"
#include "served_folder.h"

namespace lakevec {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Ids = std::vector<int64_t>;

constexpr size_t kDim = 8;
constexpr const char* kId = "id";
constexpr lakevec_names kOnlyId = {&kId, 1};

auto FailsWith(int code, const std::string& text = "") {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::code, code),
                                               testing::Property(&Error::what, HasSubstr(text))));
}

std::vector<float> Random(size_t rows, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(rows * kDim);
  std::ranges::generate(values, [&] { return std::normal_distribution<float>()(random); });
  return values;
}

Ids Range(int64_t count, int64_t step = 1) {
  Ids ids;
  for (int64_t id = 0; id < count; id += step) ids.push_back(id);
  return ids;
}

Stream Rows(const Ids& ids, unsigned seed) {
  return example::Columns()
      .Integers(kId, ids)
      .Vectors("v", kDim, Random(ids.size(), seed))
      .ToStream();
}

struct Hit {
  int64_t query;
  int64_t id;
  float distance;

  bool operator==(const Hit&) const = default;
};

std::vector<Hit> Drain(Stream stream) {
  std::vector<Hit> hits;
  while (const Batch batch = stream.Next()) {
    for (int64_t i = 0; i < batch->length; ++i) {
      hits.push_back({example::Values<int64_t>(batch, 0)[i], example::Values<int64_t>(batch, 1)[i],
                      example::Values<float>(batch, 2)[i]});
    }
  }
  return hits;
}

Ids SortedIds(Stream stream) {
  Ids ids;
  while (const Batch batch = stream.Next()) {
    std::copy_n(example::Values<int64_t>(batch, 0), batch->length, std::back_inserter(ids));
  }
  std::ranges::sort(ids);
  return ids;
}

// A store of objects, without folders.
struct Objects {
  std::mutex mutex;
  std::map<std::string, std::string> files;
  std::set<std::string> touched;
  size_t bytes_read = 0;
  int releases = 0;
  std::string broken;  // Reading a path that holds this fails.

  static Objects& Of(void* host) { return *static_cast<Objects*>(host); }

  static int Put(void* host, const char* path, const void* data, size_t size, int32_t replace,
                 lakevec_error* /*error*/) {
    const std::lock_guard lock(Of(host).mutex);
    if (replace == 0 && Of(host).files.contains(path)) return LAKEVEC_ALREADY_EXISTS;
    Of(host).files[path].assign(static_cast<const char*>(data), size);
    return LAKEVEC_OK;
  }

  FileSystem Reading() {
    FileSystem calls;
    calls.host = this;
    calls.release = [](void* host) { ++Of(host).releases; };
    calls.stat = [](void* host, const char* path, lakevec_file_status* out, lakevec_error*) -> int {
      const std::lock_guard lock(Of(host).mutex);
      Of(host).touched.insert(path);
      if (!Of(host).files.contains(path)) return LAKEVEC_NOT_FOUND;
      out->size = Of(host).files[path].size();
      return LAKEVEC_OK;
    };
    calls.list = [](void* host, const char* folder, void (*add)(void*, const char*), void* names,
                    lakevec_error*) -> int {
      const std::lock_guard lock(Of(host).mutex);
      Of(host).touched.insert(folder);
      for (const auto& [path, contents] : Of(host).files) {
        const std::filesystem::path file(path);
        if (file.parent_path() == folder) add(names, file.filename().c_str());
      }
      return LAKEVEC_OK;
    };
    calls.read = [](void* host, const char* path, uint64_t offset, size_t size, void* out,
                    lakevec_error* error) -> int {
      Objects& self = Of(host);
      const std::lock_guard lock(self.mutex);
      if (!self.broken.empty() && std::strstr(path, self.broken.c_str()) != nullptr) {
        std::ranges::copy(std::string_view("the disk is on fire"), error->message);
        return LAKEVEC_IO;
      }
      self.bytes_read += self.files.at(path).copy(static_cast<char*>(out), size, offset);
      return LAKEVEC_OK;
    };
    return calls;
  }

  FileSystem Writing() {
    using File = std::pair<std::string, std::string>;
    FileSystem calls = Reading();
    calls.put = Put;
    calls.create = [](void*, const char* path, void** file, lakevec_error*) -> int {
      *file = new File(path, "");
      return LAKEVEC_OK;
    };
    calls.append = [](void*, void* file, const void* data, size_t size, lakevec_error*) -> int {
      static_cast<File*>(file)->second.append(static_cast<const char*>(data), size);
      return LAKEVEC_OK;
    };
    calls.close = [](void* host, void* file, int32_t keep, lakevec_error* error) -> int {
      const std::unique_ptr<File> own(static_cast<File*>(file));
      if (keep == 0) return LAKEVEC_OK;
      return Put(host, own->first.c_str(), own->second.data(), own->second.size(), 0, error);
    };
    calls.remove = [](void* host, const char* path, lakevec_error*) -> int {
      const std::lock_guard lock(Of(host).mutex);
      Of(host).files.erase(path);
      return LAKEVEC_OK;
    };
    return calls;
  }
};

class CInterface : public testing::Test {
 protected:
  CInterface() { search_.columns = &kOnlyId; }
  ~CInterface() override { std::filesystem::remove_all(path_); }

  // Two levels in each of three buckets, with deletions.
  static Table Changed(const Place& place, int64_t rows = 4000) {
    CreateOptions options;
    options.buckets = 3;
    options.metric = "l2";
    const Table table = Table::Create(place, Rows(Range(rows), 1), options);
    table.Upsert(Rows(Range(rows, 20), 2));
    table.Delete(example::Columns().Integers(kId, Range(rows, 7)).ToStream());
    return table;
  }

  std::string path_ = std::filesystem::temp_directory_path() /
                      ("lakevec-" + std::to_string(std::random_device()()));
  std::vector<float> values_ = Random(20, 9);
  Vectors queries_{values_.data(), 20, kDim};
  SearchOptions search_;
};

TEST_F(CInterface, WritesAreSeenByScansAndOldSnapshotsStay) {
  const Table table = Table::Create({path_}, Rows(Range(4), 1));
  const lakevec_commit upserted = table.Upsert(Rows({3, 9}, 2));
  EXPECT_EQ(upserted.rows, 2);
  EXPECT_EQ(table.Delete(example::Columns().Integers(kId, {0, 77}).ToStream()).rows, 1);
  const std::array<lakevec_value, 2> items = {
      {{LAKEVEC_VALUE_NUMBER, "1", 1}, {LAKEVEC_VALUE_NUMBER, "50", 2}}};
  const lakevec_value list{LAKEVEC_VALUE_LIST, items.data(), items.size()};
  EXPECT_EQ(table.DeleteWhere({"id IN ?", &list, 1}).rows, 1);
  EXPECT_THAT(SortedIds(table.Scan()), ElementsAre(2, 3, 9));
  EXPECT_THAT(SortedIds(table.Scan(&kOnlyId, {"id > 2"})), ElementsAre(3, 9));
  EXPECT_STREQ(table.Scan().Schema()->children[1]->format, "+w:8");
  EXPECT_THAT(table.schema(), HasSubstr("VECTOR"));

  PointInTime at;
  at.snapshot = upserted.snapshot_id;
  EXPECT_THAT(SortedIds(Table::Open({path_}, at).Scan()), ElementsAre(0, 1, 2, 3, 9));
}

TEST_F(CInterface, SearchFindsWhatBruteForceDoes) {
  CreateOptions options;
  options.metric = "l2";
  const Table table = Table::Create({path_}, Rows(Range(300), 1), options);
  const std::vector<float> rows = Random(300, 1);
  search_.k = 1;
  const std::vector<Hit> hits = Drain(table.Search(queries_, search_));
  ASSERT_EQ(hits.size(), queries_.count);
  for (const Hit& hit : hits) {
    const auto distance = [&](int64_t id) {
      return std::inner_product(&rows[id * kDim], &rows[id * kDim] + kDim,
                                &values_[hit.query * kDim], 0.0F, std::plus(),
                                [](float a, float b) { return (a - b) * (a - b); });
    };
    EXPECT_EQ(hit.id, std::ranges::min(Range(300), {}, distance));
    EXPECT_NEAR(hit.distance, distance(hit.id), 1e-4);
  }
}

TEST_F(CInterface, WorkersGiveTheLocalAnswer) {
  const Table table = Changed({path_});
  search_.where.sql = "id > 500";
  const std::vector<Hit> local = Drain(table.Search(queries_, search_));
  ASSERT_EQ(local.size(), 200);
  const Plan plan = table.PlanSplits();
  const Splits all = Worker({path_}, plan.schema).Open(plan.splits);
  EXPECT_EQ(Drain(all.Search(queries_, search_)), local);

  search_.shortlist = all.Shortlist(search_);
  std::vector<std::string> found;
  for (const std::string& split : plan.splits) {
    found.push_back(Worker({path_}, plan.schema).Open({split}).FindCandidates(queries_, search_));
  }
  const std::string merged = Merge({Merge({found[2], found[0]}), found[1], found[0]});
  EXPECT_EQ(Drain(all.Fetch(queries_, search_, merged)), local);

  const lakevec_bytes whole{merged.data(), merged.size()};
  const std::array<size_t, 2> sizes = {1, 19};
  const auto pieces = internal::Strings(lakevec_divide, &whole, sizes.data(), sizes.size());
  const Vectors first{values_.data(), 1, kDim};
  EXPECT_EQ(Drain(all.Fetch(first, search_, pieces[0])), std::vector(&local[0], &local[10]));
  const std::string located = all.Locate(first, search_, pieces[0]).at(0);
  const lakevec_bytes view{located.data(), located.size()};
  EXPECT_THAT(internal::Strings(lakevec_split_to_json, &view)[0], HasSubstr("\"scores\""));

  std::array<lakevec_split_size, 3> measured{};
  internal::Call(lakevec_measure, all.get(), &search_, measured.data());
  EXPECT_EQ(measured[0].rows + measured[1].rows + measured[2].rows, 4200);
  EXPECT_GT(measured[0].payload_bytes, measured[0].rows * kDim);
  EXPECT_EQ(measured[0].scanned_bytes, 0);
}

TEST_F(CInterface, HandlesAndStreamsOutliveWhatMadeThem) {
  Stream rows;
  Stream hits;
  Batch batch;
  {
    const Task task(2);
    const Table table = Changed({path_, Runtime(2, 64 << 20)}, 70);
    rows = table.Scan(nullptr, {}, task);
    hits = table.Search(queries_, search_, task);
    batch = table.Scan().Next();
  }
  EXPECT_EQ(SortedIds(std::move(rows)).size(), 60);
  EXPECT_EQ(Drain(std::move(hits)).size(), 200);
  EXPECT_NE(example::Values<int64_t>(batch, 0)[0] % 7, 0);
}

TEST_F(CInterface, ThreadsShareHandles) {
  const Table table = Changed({path_});
  const Plan plan = table.PlanSplits();
  const Worker worker({path_}, plan.schema);
  const std::vector<Hit> expected = Drain(table.Search(queries_, search_));
  const Task task(0);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      EXPECT_EQ(Drain(worker.Open(plan.splits).Search(queries_, search_, task)), expected);
    });
  }
}

TEST_F(CInterface, ATaskCountsItsWorkAndCanBeCancelled) {
  Changed({path_});
  const Runtime runtime(1, 64 << 20);
  const Table table = Table::Open({path_, runtime});
  const Task cold(0);
  const Task warm(0);
  table.Search(queries_, search_, cold);
  table.Search(queries_, search_, warm);
  EXPECT_GT(cold.work().cache_misses, 0);
  EXPECT_EQ(warm.work().cache_misses, 0);
  EXPECT_GT(warm.work().cache_hits, 0);
  EXPECT_EQ(warm.work().rows_scanned, cold.work().rows_scanned);
  EXPECT_GT(runtime.cached_bytes(), 0);

  Stream rows = table.Scan(nullptr, {}, warm);
  warm.Cancel();
  EXPECT_THAT([&] { rows.Next(); }, FailsWith(LAKEVEC_CANCELLED));
  EXPECT_THAT([&] { table.Upsert(Rows({-1}, 1), warm); }, FailsWith(LAKEVEC_CANCELLED));
  EXPECT_THAT(SortedIds(table.Scan(nullptr, {"id < 0"})), testing::IsEmpty());

  const std::jthread canceller([&] { cold.Cancel(); });
  const auto endless = [&] {
    while (true) table.Search(queries_, search_, cold);
  };
  EXPECT_THAT(endless, FailsWith(LAKEVEC_CANCELLED));
}

TEST_F(CInterface, TheMemoryLimitRefusesAndEvicts) {
  const std::vector<Hit> expected = Drain(Changed({path_}).Search(queries_, search_));
  const Runtime small(2, 100 << 10);
  const Table table = Table::Open({path_, small});
  EXPECT_EQ(Drain(table.Search(queries_, search_)), expected);
  EXPECT_LE(small.cached_bytes(), 100 << 10);
  search_.k = 3000;
  EXPECT_THAT([&] { table.Search(queries_, search_); }, FailsWith(LAKEVEC_OUT_OF_MEMORY, "limit"));
}

TEST_F(CInterface, AHostsFileSystemHoldsATable) {
  Objects objects;
  {
    const FileSystem writing = objects.Writing();
    const Table table = Changed({"store://bucket/t/", {}, &writing}, 90000);
    const std::vector<Hit> expected = Drain(Changed({path_}, 90000).Search(queries_, search_));
    EXPECT_EQ(Drain(table.Search(queries_, search_)), expected);

    const Plan plan = table.PlanSplits();
    const FileSystem reading = objects.Reading();
    const Place place{"store://bucket/t", {}, &reading};
    objects.touched.clear();
    objects.bytes_read = 0;
    search_.k = 1;
    const Splits splits = Worker(place, plan.schema).Open(plan.splits);
    EXPECT_THAT(objects.touched, testing::IsEmpty());
    EXPECT_THAT(Drain(splits.Search({values_.data(), 1, kDim}, search_)), ElementsAre(expected[0]));
    EXPECT_THAT(objects.touched, testing::Each(testing::ContainsRegex("/t/(bucket-.|index)/")));
    EXPECT_LT(objects.bytes_read, 90000 * kDim * sizeof(float) / 2);

    EXPECT_THAT([&] { Table::Open(place).Upsert(Rows({1}, 1)); },
                FailsWith(LAKEVEC_UNSUPPORTED, "only reads"));
    objects.broken = ".parquet";
    EXPECT_THAT([&] { Table::Open(place).Search(queries_); },
                FailsWith(LAKEVEC_IO, ".parquet: the disk is on fire"));
    Stream rows = Table::Open(place).Scan();
    EXPECT_THAT([&] { rows.Next(); }, FailsWith(LAKEVEC_IO, "on fire"));
    objects.broken.clear();
    EXPECT_THAT([&] { rows.Next(); }, FailsWith(LAKEVEC_IO, "on fire"));
  }
  EXPECT_EQ(objects.releases, 5);
}

TEST_F(CInterface, WhatACallTakesOverIsReleasedWhenItFails) {
  Objects objects;
  FileSystem files = objects.Reading();
  files.read = nullptr;
  EXPECT_THAT([&] { Table::Open({"x", {}, &files}); }, FailsWith(LAKEVEC_INVALID_ARGUMENT, "read"));
  EXPECT_EQ(objects.releases, 1);

  Stream rows = Rows({1}, 1);
  EXPECT_EQ(lakevec_upsert(nullptr, nullptr, rows.get(), nullptr, nullptr),
            LAKEVEC_INVALID_ARGUMENT);
  EXPECT_FALSE(rows);

  rows = Rows({1}, 1);
  rows.get()->get_next = [](ArrowArrayStream*, ArrowArray*) { return EIO; };
  rows.get()->get_last_error = [](ArrowArrayStream*) { return "the producer broke"; };
  EXPECT_THAT([&] { Table::Create({path_}, std::move(rows)); },
              FailsWith(LAKEVEC_INVALID_ARGUMENT, "the producer broke"));
  EXPECT_FALSE(std::filesystem::exists(path_));
}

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

TEST_F(CInterface, AWriteWithACommitIdAppliesOnce) {
  const Table table = Table::Create({path_}, Rows(Range(4), 1));
  const auto keys = [](const Ids& ids) { return example::Columns().Integers(kId, ids).ToStream(); };
  const auto send_all = [&](const Table& to) {
    EXPECT_EQ(to.Upsert(Rows({7, 8}, 2), {}, "add").rows, 2);
    EXPECT_EQ(to.Delete(keys({0}), {}, "by key").rows, 1);
    EXPECT_EQ(to.DeleteWhere({"id = 1"}, {}, "by filter").rows, 1);
  };
  send_all(table);
  EXPECT_THAT(SortedIds(table.Scan()), ElementsAre(2, 3, 7, 8));
  table.Upsert(Rows({0, 1}, 3));
  table.Delete(keys({7, 8}));
  send_all(Table::Open({path_}));
  EXPECT_THAT(SortedIds(table.Scan()), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT([&] { table.Upsert(Rows({9}, 2), {}, ""); },
              FailsWith(LAKEVEC_INVALID_ARGUMENT, "commit id"));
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
  EXPECT_EQ(SortedIds(table.History()).size(), 4);
}

TEST_F(CInterface, AnOlderOutputStructIsFilledOnlyAsFarAsItGoes) {
  const Table table = Changed({path_}, 70);
  const int64_t snapshots = std::ssize(SortedIds(table.History()));
  ExpireOptions options;
  options.retain_last = 1;
  lakevec_expiry expiry{.struct_size = offsetof(lakevec_expiry, files), .files = -1};
  internal::Call(lakevec_expire, table.get(), nullptr, &options, &expiry);
  EXPECT_EQ(expiry.snapshots, snapshots - 1);
  EXPECT_EQ(expiry.files, -1);
}

TEST_F(CInterface, AWorkerNamesTheVectorColumn) {
  const Worker worker({path_}, Changed({path_}, 70).schema());
  EXPECT_THAT(worker.vector_field(), testing::FieldsAre("v", kDim, "l2"));
  Sized<lakevec_vector_field> field;
  EXPECT_EQ(lakevec_worker_vector_field(nullptr, &field, nullptr), LAKEVEC_INVALID_ARGUMENT);
  EXPECT_EQ(lakevec_worker_vector_field(worker.get(), nullptr, nullptr), LAKEVEC_INVALID_ARGUMENT);
}

TEST_F(CInterface, ASideIndexIsBuiltAtOnceOrByWorkers) {
  CreateOptions create;
  create.index = "none";
  create.buckets = 3;
  Table::Create({path_}, Rows(Range(3000), 1), create);
  const Place place{.location = path_, .index_dir = path_ + "/elsewhere"};
  const Table table = Table::Open(place);
  search_.vector = "v";
  search_.metric = "l2";
  const std::vector<int64_t> exact = SortedIds(table.Search(queries_, search_));

  IndexOptions index;
  index.metric = "l2";
  index.side = 1;
  table.AddIndex(index);
  EXPECT_THAT(table.VectorInfo(), HasSubstr(R"("metric":"l2","index":"ivf-sq")"));
  EXPECT_THAT(Table::Open({path_}).VectorInfo("v"), HasSubstr(R"("index":null)"));

  index.replace = 1;
  index.index = "ivf-flat";
  const Plan plan = table.PlanIndex(index, 1);
  ASSERT_EQ(plan.splits.size(), 3);
  const Worker worker(place, plan.schema);
  std::vector<std::string> segments;
  for (const std::string& split : plan.splits) segments.push_back(worker.BuildSegment(split));
  EXPECT_THAT([&] { table.CommitIndex({"{"}, index); }, FailsWith(LAKEVEC_CORRUPT));
  table.CommitIndex(segments, index);
  EXPECT_THAT(table.VectorInfo(), HasSubstr("ivf-flat"));
  search_.nprobe = 9999;
  EXPECT_EQ(SortedIds(worker.Open(table.PlanSplits({}, "v").splits).Search(queries_, search_)),
            exact);
  search_.metric = "cosine";
  EXPECT_THAT([&] { table.Search(queries_, search_); }, FailsWith(LAKEVEC_INVALID_ARGUMENT));
}

TEST_F(CInterface, AJoinOutlivesItsTableAndCanBeCancelled) {
  search_.k = 2;
  const Task task(0);
  Stream joined;
  Stream cancelled;
  {
    const Table table = Changed({path_, Runtime(2, 64 << 20)}, 70);
    joined = table.Join(Rows({100, 200}, 5), {}, search_);
    cancelled = table.Join(Rows({100}, 5), {}, search_, task);
  }
  EXPECT_THAT(SortedIds(std::move(joined)), ElementsAre(100, 100, 200, 200));
  task.Cancel();
  EXPECT_THAT([&] { cancelled.Next(); }, FailsWith(LAKEVEC_CANCELLED));
}

TEST_F(CInterface, AWarningHandlerRunsOnTheCallingThreadAndLivesAsLongAsItsStreams) {
  const auto warnings = std::make_shared<std::vector<std::string>>();
  const auto place = [&] {
    return Place{
        .location = path_,
        .on_warning = [warnings, caller = std::this_thread::get_id()](const std::string& text) {
          EXPECT_EQ(std::this_thread::get_id(), caller);
          warnings->push_back(text);
          throw std::runtime_error("this must not fail the call");
        }};
  };
  EXPECT_THAT([&] { Table::Open(place()); }, FailsWith(LAKEVEC_NOT_FOUND));
  EXPECT_EQ(warnings.use_count(), 1);
  Stream rows;
  {
    const Table table = Changed(place(), 70);
    table.Release();
    EXPECT_THAT(*warnings, ElementsAre(HasSubstr("the vector index was dropped")));
    rows = table.Scan();
  }
  EXPECT_EQ(warnings.use_count(), 2);
  rows = {};
  EXPECT_EQ(warnings.use_count(), 1);
}

TEST_F(CInterface, APlaceOfAbi2HasItsWarningsPrinted) {
  Changed({path_}, 70);
  lakevec_place place{.struct_size = offsetof(lakevec_place, warnings), .location = path_.c_str()};
  place.warnings.warn = [](void*, const char*) { ADD_FAILURE() << "this is beyond struct_size"; };
  const auto table = internal::Own(lakevec_table_free, lakevec_open, &place, nullptr);
  testing::internal::CaptureStderr();
  EXPECT_EQ(lakevec_release(table.get(), nullptr, 0, nullptr, nullptr), LAKEVEC_OK);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::StartsWith("lakevec: warning: the vector index was dropped"));
}

// The table is written on disk, and read as s3://lake/table.
class CInterfaceOnS3 : public CInterface {
 protected:
  CInterfaceOnS3() { setenv("AWS_EC2_METADATA_DISABLED", "true", 1); }
  ~CInterfaceOnS3() override { lakevec_set_disk_cache(nullptr, 0, nullptr); }

  Table OpenRemote(int64_t max_staleness_millis = 0) {
    return Table::Open({.location = "s3://lake/table",
                        .storage_options = {options_.data(), options_.size()},
                        .max_staleness_millis = max_staleness_millis});
  }
  std::vector<Hit> Hits(const Table& table) { return Drain(table.Search(queries_, search_)); }

  const Table local_ = Changed({path_ + "/table"}, 70);
  ServedFolder server_{path_};
  std::vector<lakevec_option> options_ = {{"endpoint", server_.endpoint().c_str()},
                                          {"region", "eu-north-1"},
                                          {"access_key_id", "made-up"},
                                          {"secret_access_key", "made-up too"}};
};

TEST_F(CInterfaceOnS3, StorageOptionsReachTheStore) {
  EXPECT_EQ(Hits(OpenRemote()), Hits(local_));
  EXPECT_THAT(server_.TakeRequests(),
              Each(testing::ContainsRegex("Credential=made-up/[0-9]+/eu-north-1/s3")));
  options_.push_back({"timeuot", "5"});
  EXPECT_THAT([&] { OpenRemote(); }, FailsWith(LAKEVEC_INVALID_ARGUMENT, "timeuot"));
}

TEST_F(CInterfaceOnS3, OnceWarmASearchOnlyChecksTheSnapshot) {
  const Table table = OpenRemote();
  table.Warm();
  server_.TakeRequests();
  EXPECT_EQ(Hits(table), Hits(local_));
  const auto check = testing::StartsWith("HEAD /lake/table/snapshot/");
  EXPECT_THAT(server_.TakeRequests(), ElementsAre(check, check));
}

TEST_F(CInterfaceOnS3, ReadsLagByMaxStalenessAtMost) {
  constexpr int64_t kMoment = 20;
  const Table patient = OpenRemote(3'600'000);
  const Table prompt = OpenRemote(kMoment);
  const Ids before = SortedIds(local_.Scan());
  local_.DeleteWhere({"id > 2"});
  std::this_thread::sleep_for(std::chrono::milliseconds(kMoment));
  EXPECT_THAT(SortedIds(prompt.Scan()), ElementsAre(1, 2));
  EXPECT_EQ(SortedIds(patient.Scan()), before);
  EXPECT_THAT([&] { OpenRemote(-1); }, FailsWith(LAKEVEC_INVALID_ARGUMENT, "negative"));
}

TEST_F(CInterfaceOnS3, TheDiskCacheServesOtherHandlesUntilItIsTurnedOff) {
  const auto set_cache = [](const char* folder, uint64_t size) {
    internal::Call(lakevec_set_disk_cache, folder, size);
  };
  const std::string folder = path_ + "/cache";
  EXPECT_THAT([&] { set_cache(folder.c_str(), 1000); },
              FailsWith(LAKEVEC_INVALID_ARGUMENT, "at least 2 MiB"));
  set_cache(folder.c_str(), 64 << 20);
  OpenRemote().Warm();
  server_.TakeRequests();
  EXPECT_EQ(Hits(OpenRemote()), Hits(local_));
  EXPECT_THAT(server_.TakeRequests(), Not(Contains(HasSubstr(".parquet"))));
  set_cache(nullptr, 0);
  EXPECT_EQ(Hits(OpenRemote()), Hits(local_));
  EXPECT_THAT(server_.TakeRequests(), Contains(HasSubstr(".parquet")));
}

}  // namespace
}  // namespace lakevec
