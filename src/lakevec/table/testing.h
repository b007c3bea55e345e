// For tests only: a small table, a model of it, and a file system that can be made to fail.
#pragma once

#include <arrow/record_batch.h>

#include <deque>
#include <map>

#include "lakevec/base/bytes.h"
#include "lakevec/base/testing.h"
#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/upkeep/verify.h"
#include "lakevec/table/write/write.h"

namespace lakevec {

// A row is (id, [value, id]). A negative value stands for a null vector.
using Rows = std::map<int64_t, float>;

inline Rows RowRange(int64_t begin, int64_t end, float value) {
  Rows rows;
  for (int64_t id = begin; id < end; ++id) rows[id] = value;
  return rows;
}

inline Rows Overlay(const Rows& older, Rows newer) {
  newer.insert(older.begin(), older.end());
  return newer;
}

inline Schema TestSchema(Properties options = {}) {
  Schema schema{.primary_keys = {"id"}, .options = std::move(options)};
  schema.AddField("id", DataType::Parse("BIGINT NOT NULL"));
  schema.AddField("v", DataType::FloatVector(2));
  schema.options.insert({{"bucket", "1"}, {"deletion-vectors.enabled", "true"}});
  MarkOwned(schema.options);
  DeclareIndex({"v", "l2"}, schema);
  return schema;
}

inline BatchSource SourceOf(const Rows& rows) {
  return [rows](const Definition& /*definition*/, const std::function<void(Columns)>& emit) {
    std::vector<Datum> ids;
    std::deque<std::array<float, 2>> values;
    std::vector<RawVector> vectors;
    for (const auto& [id, value] : rows) {
      ids.emplace_back(id);
      vectors.push_back(
          value < 0 ? nullptr : &values.emplace_back(std::array{value, static_cast<float>(id)}));
    }
    emit({BuildColumn({TypeKind::kBigInt}, ids), GatherVectors(vectors, 2)});
  };
}

// Reads through a new handle, and fails the test unless the table also verifies.
inline Rows ReadAndVerify(const std::string& path,
                          const std::shared_ptr<FileSystem>& files = nullptr) {
  Context context;
  const auto version = Table(path, PointInTime(), files).Current();
  EXPECT_THAT(Verify(context, *version).problems, testing::IsEmpty());
  Rows rows;
  for (TableScanner scanner(version, {0, 1}); const auto batch = scanner.Next(context);) {
    const ColumnView ids(*batch->column(0));
    size_t row = 0;
    for (const RawVector vector : VectorAddresses(*batch->column(1))) {
      const float value = vector == nullptr ? -1 : Load<float>(vector);
      EXPECT_TRUE(rows.emplace(std::get<int64_t>(ids[row++]), value).second);
    }
  }
  return rows;
}

// The local file system, with a hook before and after each call that writes.
class WatchedFiles final : public FileSystem {
 public:
  using Hook = std::function<void(std::string_view call, const std::string& path)>;
  Hook before = [](std::string_view, const std::string&) {};
  Hook after = before;

  std::optional<FileStatus> Stat(const std::string& path) override { return local_->Stat(path); }
  std::vector<std::string> List(const std::string& folder) override { return local_->List(folder); }
  std::shared_ptr<const ByteSource> Open(const std::string& path) override {
    return local_->Open(path);
  }

  std::unique_ptr<ByteSink> Create(const std::string& path) override {
    auto sink = std::make_unique<Sink>(*this, path);
    Watch("Create", path, [&] { sink->inner = local_->Create(path); });
    return sink;
  }
  void Copy(const std::string& from, const std::string& to) override {
    Watch("Copy", to, [&] { local_->Copy(from, to); });
  }
  void SyncFolder(const std::string& folder) override {
    Watch("SyncFolder", folder, [] {});
  }
  bool CreateIfAbsent(const std::string& path, std::string_view contents) override {
    bool created = false;
    Watch("CreateIfAbsent", path, [&] { created = local_->CreateIfAbsent(path, contents); });
    return created;
  }
  void Overwrite(const std::string& path, std::string_view contents) override {
    Watch("Overwrite", path, [&] { local_->Overwrite(path, contents); });
  }
  void Remove(const std::string& path) override {
    Watch("Remove", path, [&] { local_->Remove(path); });
  }

 private:
  struct Sink final : ByteSink {
    Sink(WatchedFiles& owner, std::string name) : files(owner), path(std::move(name)) {}
    void Append(std::string_view bytes) override { inner->Append(bytes); }
    void Finish() override {
      files.Watch("Finish", path, [&] { inner->Finish(); });
    }

    WatchedFiles& files;
    std::string path;
    std::unique_ptr<ByteSink> inner;
  };

  void Watch(std::string_view call, const std::string& path,
             const std::function<void()>& act) const {
    before(call, path);
    act();
    after(call, path);
  }

  std::shared_ptr<FileSystem> local_ = LocalFileSystem();
};

// One thread, so that the hooks see the same calls in the same order each time.
class TableTest : public testing::Test {
 protected:
  void Create(const Rows& rows, Properties options = {}) {
    Table table(path_, TestSchema(std::move(options)));
    Upsert(context_, table, SourceOf(rows));
  }

  std::vector<std::string> Strays() {
    std::vector<std::string> notes = Verify(context_, *Table(path_).Current()).notes;
    std::erase_if(notes,
                  [](const std::string& note) { return note.find("no snapshot") == note.npos; });
    return notes;
  }

  TemporaryFolder folder_;
  std::string path_ = folder_ / "table";
  Runtime runtime_{ThreadPool(1), MemoryBudget(1 << 30)};
  Context context_{nullptr, runtime_};
  std::shared_ptr<WatchedFiles> files_ = std::make_shared<WatchedFiles>();
};

}  // namespace lakevec
