// The arguments and results of Dataset's operations. Those that a lower layer takes as they are,
// such as SearchRequest, JoinRequest, CreateRequest and ExpireRequest, are defined there and
// included here.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lakevec/engine/catalogs.h"
#include "lakevec/engine/data.h"
#include "lakevec/ingest/create.h"
#include "lakevec/search/join.h"
#include "lakevec/search/recall.h"
#include "lakevec/search/routes.h"
#include "lakevec/table/read/info.h"
#include "lakevec/table/side/side_changes.h"
#include "lakevec/table/upkeep/expire.h"
#include "lakevec/table/upkeep/maintain.h"
#include "lakevec/table/upkeep/verify.h"
#include "lakevec/table/write/copy.h"

namespace lakevec::engine {

// Where a table is, and how to reach it.
struct Place {
  std::string location;  // A folder, or given a catalog, a name such as db.t.
  StorageOptions storage_options;
  std::shared_ptr<FileSystem> host_files;  // If set, all I/O goes through it.
  std::string index_dir;  // The side index's folder, if it is not the one inside the table's.
  std::optional<OpenedCatalog> catalog;
  bool is_index_on_host =
      true;  // If not, `index_dir` chooses its own back end despite `host_files`.

  std::shared_ptr<FileSystem> OpenFileSystem() const {
    return host_files ? host_files : FileSystemFor(location, storage_options);
  }
  TableAddress Find() const {
    if (!catalog) return {location, OpenFileSystem()};
    return catalog->get()->Find(TableName::Parse(location), {storage_options, host_files});
  }
  TableAddress Allocate(const Schema& schema) const {
    if (!catalog) return {location, OpenFileSystem()};
    return catalog->get()->Allocate(TableName::Parse(location), schema,
                                    {storage_options, host_files});
  }
  std::optional<SideFolder> OpenSideFolder() const {
    if (index_dir.empty()) return std::nullopt;
    const auto files =
        host_files && is_index_on_host ? host_files : FileSystemFor(index_dir, storage_options);
    return SideFolder(files, files->Resolve(index_dir, PathSource::kUser));
  }
};

struct OpenRequest {
  Place place;
  PointInTime at;  // A handle at a point in time stays there, and cannot write.
  // If above zero, reads may be this far behind, and a thread warms each new snapshot for them.
  std::chrono::milliseconds max_staleness{0};
};

// Empty means the operation's default, which for most is every column.
using ColumnNames = std::optional<std::vector<std::string>>;
// While the table remembers this id, a write with it is not applied again.
using CommitId = std::optional<std::string>;

struct ScanRequest {
  ColumnNames columns;
  std::optional<Where> where;
  std::optional<int64_t> limit;
};

struct ChangesRequest {
  PointInTime since;
  PointInTime until;    // By default what the handle reads.
  ColumnNames columns;  // Only these are compared and returned.
};

struct CopyRequest {
  Place destination;  // It can have neither a catalog nor an index_dir.
  PointInTime at;     // By default what the handle reads.
  CopyChanges changes;
};

struct GetRequest {
  Data keys;
  ColumnNames columns;
};

struct UpsertRequest {
  Data rows;
  CommitId commit_id;
  bool missing_as_null = false;  // Otherwise leaving a column out is an error.
  // The same commit deletes the rows that pass this filter and are not among `rows`.
  std::optional<Where> replace_where;
};

// Changes only the columns that `rows` have, and only of keys that exist.
struct UpdateRequest {
  Data rows;
  CommitId commit_id;
};

// SQL's UPDATE. The ? marks of `set`, in order, take the first of the filter's params.
struct UpdateWhereRequest {
  std::vector<Assignment> set;
  Where where;  // "TRUE" for every row.
  CommitId commit_id;
};

// The keys that a search's queries may not return.
struct ExcludeRequest {
  Data keys;
  // How many of the keys belong to each query in turn. By default all belong to every query.
  std::optional<std::vector<int64_t>> counts;
};

// A search by vectors or by keywords, alone or as one part of a hybrid search.
using Route = RouteOf<QuerySource>;

struct DeleteRequest {
  std::variant<Data, Where> rows;  // Their keys, or a filter.
  CommitId commit_id;
};

struct RestoreRequest {
  PointInTime at;
  CommitId commit_id;
};

struct CompactRequest {
  bool full = false;  // Also merges each bucket into one level.
};

struct ReleaseRequest {
  bool keep_index = false;
};

struct TagRequest {
  std::string name;
  std::optional<int64_t> snapshot;  // By default the latest.
};

struct AddIndexRequest {
  IndexRequest index;
  bool replace = false;
  std::optional<bool> side;  // By default Paimon's own index where that is possible.
};

namespace alter {
struct AddColumn {
  std::string name;
  DataType type;
};
struct RenameColumn {
  std::string name;
  std::string new_name;
};
struct DropColumn {
  std::string name;
};
struct SetOptions {
  Properties options;
  std::vector<std::string> reset;
};
}  // namespace alter
using AlterRequest =
    std::variant<alter::AddColumn, alter::RenameColumn, alter::DropColumn, alter::SetOptions>;

struct Written {
  int64_t snapshot_id = 0;  // A snapshot that shows the write, or 0 if the table has none.
  int64_t rows = 0;
  int64_t skipped_rows = 0;  // The bad rows of the input that were left out.
  // An upsert's keys that had no row, and those that had one. Both are 0 for other writes, and for
  // the repeat of a commit id.
  int64_t inserted = 0;
  int64_t replaced = 0;
  int64_t deleted = 0;  // Likewise, the other rows that replace_where removed.
};

struct TableSchema {
  std::shared_ptr<arrow::Schema> columns;
  std::vector<std::string> primary_key;
};

struct PlanRequest {
  std::optional<Where> where;         // Leaves out the partitions that cannot pass it.
  std::optional<std::string> vector;  // The column to search, if not the default.
  // The search that the splits are for, whose column they then have. Where a local search would use
  // a table-wide index, they are its segments, which only lakevec's workers can read.
  std::optional<SearchRequest> search;
};

// The work of a search or an index build, cut up for workers.
struct SplitPlan {
  int64_t snapshot_id = 0;
  std::string schema_json;
  std::vector<std::string> splits;  // Encoded.
};

}  // namespace lakevec::engine
