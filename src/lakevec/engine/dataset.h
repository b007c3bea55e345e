// Everything that a user can do with a table. The command line, Python and C call only this and
// worker.h, so that they cannot drift apart: a front end converts its arguments to a request, calls
// one method, and shows the result and its warnings.
//
// A method holds no logic of its own. It binds the request to the table's current version, and
// calls the layer that does the work. docs/architecture.md lists the steps to add an operation.
//
// Thread-safe. Copies share the table's caches, and `context` belongs to one call at a time. A call
// sees the latest commit, unless OpenRequest says otherwise. A change lands whole or not at all,
// and only one that fails with kOutcomeUnknown may have landed.
#pragma once

#include <functional>
#include <memory>

#include "lakevec/engine/requests.h"
#include "lakevec/engine/result.h"
#include "lakevec/engine/worker.h"

namespace lakevec::engine {

struct CreatedDataset;

class Dataset {
 public:
  // Makes a table with the columns of `rows`, and loads them. A failure leaves no table.
  static Result<CreatedDataset> Create(Context& context, const Place& place,
                                       const CreateRequest& request, const Data& rows);
  // `runtime` runs the thread that max_staleness asks for, and must outlive the dataset.
  static Result<Dataset> Open(Context& context, const OpenRequest& request,
                              Runtime& runtime = Runtime::Default());

  bool is_remote() const;

  // Reading.

  Result<TableSchema> Schema(Context& context) const;
  // Paimon's form of the schema, with the table's options. It is all that a Worker needs.
  Result<std::string> SchemaJson(Context& context) const;
  Result<int64_t> Count(Context& context, const std::optional<Where>& where) const;
  // Streams rows in no particular order.
  Result<RowStream> Scan(Context& context, const ScanRequest& request) const;
  // The rows of the keys that exist, in the order of the keys.
  RowsResult Get(Context& context, const GetRequest& request) const;
  Result<TableInfo> Info(Context& context) const;
  // The same without the table's size, which takes a listing of all its files.
  Result<TableInfo> Describe(Context& context) const;
  // The name, dimension, metric and index of the column `vector`, or of the default one, as JSON.
  Result<std::string> VectorInfo(Context& context, const std::optional<std::string>& vector) const;
  // The column and the language of each text index, as JSON. It is far cheaper than Describe.
  Result<std::string> TextInfo(Context& context) const;
  // The snapshot that a read sees, or 0 if the table has none.
  Result<int64_t> SnapshotId(Context& context) const;
  // These three have a row for each operation, for each snapshot, and for each tag.
  RowsResult History(Context& context) const;
  RowsResult Snapshots(Context& context) const;
  RowsResult Tags(Context& context) const;
  // Streams a row for each key that was inserted, updated or deleted between two states.
  Result<RowStream> Changes(Context& context, const ChangesRequest& request) const;
  // Makes a new table of one state of this one. A failure leaves no table.
  Result<CreatedDataset> CopyTo(Context& context, const CopyRequest& request) const;
  Result<Verification> Verify(Context& context) const;
  // Loads what searches read. Returns the id of the snapshot.
  Result<int64_t> Warm(Context& context) const;

  // Searching.

  Result<QueryVectors> ReadQueries(Context& context, const Data& rows,
                                   const SearchRequest& request) const;
  // The result is for SearchRequest::exclude.
  Result<std::shared_ptr<const Exclusions>> ReadExclusions(Context& context,
                                                           const ExcludeRequest& request) const;
  // For each query in turn, its hits, nearest first. Given an `explanation`, it describes its work.
  RowsResult Search(Context& context, const QuerySource& queries, const SearchRequest& request,
                    Explanation* explanation = nullptr) const;
  // A keyword search, or with several routes a hybrid one. Its hits have scores, the best first. A
  // lone route of vectors gives what Search does, unless the request names a ranker.
  RowsResult SearchRoutes(Context& context, std::span<const Route> routes,
                          const SearchRequest& request, Explanation* explanation = nullptr) const;
  // The same for one query, in pages of the request's k hits or groups. No row comes twice.
  Result<PageStream> Pages(Context& context, std::span<const Route> routes,
                           const SearchRequest& request) const;
  // Streams each row of `left`, in order, beside each of its nearest rows.
  Result<RowStream> Join(Context& context, const Data& left, const JoinRequest& request) const;
  // Each pair of keys within the request's max_distance.
  RowsResult Duplicates(Context& context, const SearchRequest& request) const;
  // Both compare with exact search. Without `queries`, they use some of the table's own rows.
  Result<double> Recall(Context& context, std::optional<Matrix> queries,
                        const SearchRequest& request) const;
  Result<std::vector<RecallPoint>> RecallCurve(Context& context, std::optional<Matrix> queries,
                                               const SearchRequest& request) const;
  // Cuts a search into splits for workers.
  Result<SplitPlan> Plan(Context& context, const PlanRequest& request) const;
  // A worker with the table's present schema, which shares this handle's warm files.
  Result<Worker> MakeWorker(Context& context) const;

  // Changing rows. When one of these returns, scans and searches show the change.

  Result<Written> Upsert(Context& context, const UpsertRequest& request) const;
  Result<Written> Update(Context& context, const UpdateRequest& request) const;
  Result<Written> UpdateWhere(Context& context, const UpdateWhereRequest& request) const;
  Result<Written> Delete(Context& context, const DeleteRequest& request) const;
  // Commits the rows of an earlier snapshot. The columns and the history stay, unless the latest
  // snapshot is damaged. A handle at a point in time can restore that state, and no other.
  Result<Written> Restore(Context& context, const RestoreRequest& request) const;

  // Changing the schema.

  // Returns the id of the table's schema afterwards.
  Result<int64_t> Alter(Context& context, const AlterRequest& request) const;
  Result<Written> AddIndex(Context& context, const AddIndexRequest& request) const;
  Result<Written> AddTextIndex(Context& context, const TextIndexRequest& request) const;
  // These two divide the building of a side index among workers, each of which runs BuildSegment
  // on some of the splits. Both take the same request. See side_changes.h.
  Result<SplitPlan> PlanIndex(Context& context, const AddIndexRequest& request,
                              std::optional<int64_t> segment_rows) const;
  Result<Written> CommitIndex(Context& context, const AddIndexRequest& request,
                              std::span<const std::string_view> segments) const;
  // An empty `column` means the vector column that a search uses by default.
  Result<Written> DropIndex(Context& context, const std::string& column) const;

  // Upkeep.

  Result<Written> Compact(Context& context, const CompactRequest& request) const;
  Result<Maintenance> Maintain(Context& context) const;
  // Reports each round of maintenance, until `context` is cancelled.
  void MaintainContinuously(Context& context,
                            const std::function<void(const Result<Maintenance>&)>& report) const;
  Result<ExpireResult> Expire(Context& context, const ExpireRequest& request) const;
  // Returns the id of the snapshot that was tagged.
  Result<int64_t> CreateTag(Context& context, const TagRequest& request) const;
  Done DeleteTag(Context& context, const std::string& name) const;
  // These make lakevec the table's one compactor, and hand that back to other engines.
  Result<Written> Claim(Context& context) const;
  Result<Written> Release(Context& context, const ReleaseRequest& request) const;

 private:
  explicit Dataset(std::shared_ptr<Table> table) : table_(std::move(table)) {}

  SearchScope ScopeFor(Context& context, const SearchRequest& request,
                       std::optional<Matrix> queries = std::nullopt) const;

  std::shared_ptr<Table> table_;
  std::shared_ptr<SplitOpener> split_opener_ = std::make_shared<SplitOpener>();
};

struct CreatedDataset {
  Dataset dataset;
  Written load;
};

}  // namespace lakevec::engine
