// Tables that the C interface reaches through a host's callbacks, or on S3.
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "served_folder.h"
#include "test_tables.h"

namespace lakevec {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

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
