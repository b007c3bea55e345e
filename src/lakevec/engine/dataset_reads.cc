// Dataset's operations that change nothing.
#include <arrow/record_batch.h>

#include <algorithm>

#include "lakevec/engine/dataset.h"
#include "lakevec/ingest/join_reader.h"
#include "lakevec/search/duplicates.h"
#include "lakevec/search/pages.h"
#include "lakevec/table/read/changes.h"
#include "lakevec/table/read/history.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/read/warm.h"
#include "lakevec/table/upkeep/references.h"

namespace lakevec::engine {
namespace {

// Returns use(routes in the search layer's form), and reports on the reading of any keys.
template <typename Use>
auto WithRoutes(Context& context, std::span<const Route> routes, Use use) {
  std::vector<lakevec::Route> converted;
  std::vector<const Data*> keys;
  for (const auto& [queries, vector, options, weight, limit] : routes) {
    lakevec::Route& route =
        converted.emplace_back(lakevec::Route{{}, vector, options, weight, limit});
    if (const auto* text = std::get_if<TextQueries>(&queries)) {
      route.queries = *text;
    } else if (const auto* matrix = std::get_if<Matrix>(&std::get<QuerySource>(queries))) {
      route.queries = *matrix;
    } else {
      route.queries = keys.emplace_back(&std::get<Data>(std::get<QuerySource>(queries)))->Keys();
    }
  }
  auto result = use(converted);
  for (const Data* own : keys) own->Report(context);
  return result;
}

}  // namespace

Result<Dataset> Dataset::Open(Context& context, const OpenRequest& request, Runtime& runtime) {
  return RunOperation(context, [&] {
    const TableAddress address = request.place.Find();
    const auto table = std::make_shared<Table>(address.location, request.at, address.files,
                                               request.place.OpenSideFolder(), address.server);
    table->Follow(request.max_staleness, runtime);
    return Dataset(table);
  });
}

SearchScope Dataset::ScopeFor(Context& context, const SearchRequest& request,
                              std::optional<Matrix> queries) const {
  return SearchScope::Of(context, table_->Current(), table_->side(), request,
                         queries ? queries->dim : 0);
}

bool Dataset::is_remote() const { return table_->store()->remote(); }

Result<TableSchema> Dataset::Schema(Context& context) const {
  return RunOperation(context, [&] {
    const auto definition = table_->Current()->definition;
    return TableSchema{definition->ArrowSchema(definition->Select(std::nullopt)),
                       definition->schema.primary_keys};
  });
}

Result<std::string> Dataset::SchemaJson(Context& context) const {
  return RunOperation(context, [&] { return table_->CurrentDefinition()->schema.Encode(); });
}

Result<int64_t> Dataset::Count(Context& context, const std::optional<Where>& where) const {
  return RunOperation(context, [&] {
    const VersionPtr version = table_->Current();
    const auto filter = Filter::Bind(where, version->definition->schema);
    return static_cast<int64_t>(CountRows(context, *version, filter.get()));
  });
}

Result<RowStream> Dataset::Scan(Context& context, const ScanRequest& request) const {
  return RunOperation(context, [&] {
    Require(request.limit.value_or(0) >= 0, "limit is {}, but cannot be negative",
            request.limit.value_or(0));
    const VersionPtr version = table_->Current();
    const auto scanner = std::make_shared<TableScanner>(
        version, version->definition->Select(request.columns), request.where);
    auto next = [scanner, remaining = request.limit.value_or(std::numeric_limits<int64_t>::max())](
                    Context& pull) mutable {
      return RunOperation(pull, [&] {
        auto batch = remaining > 0 ? scanner->Next(pull) : nullptr;
        if (batch && batch->num_rows() > remaining) batch = batch->Slice(0, remaining);
        remaining -= batch ? batch->num_rows() : 0;
        return batch;
      });
    };
    return RowStream{scanner->schema(), next};
  });
}

RowsResult Dataset::Get(Context& context, const GetRequest& request) const {
  return RunOperation(context, [&] {
    auto rows = GetRows(context, *table_->Current(), request.keys.Keys(), request.columns);
    request.keys.Report(context);
    return rows;
  });
}

Result<TableInfo> Dataset::Info(Context& context) const {
  return RunOperation(context, [&] {
    const VersionPtr version = table_->Current();
    TableInfo info = lakevec::Describe(context, version, table_->side());
    try {
      info.storage = MeasureStorage(*version);
    } catch (const Error& error) {  // A damaged tag must not hide the rest.
      if (error.code() == Errc::kCancelled) throw;
      context.Warn(fmt::format("the table's size is unknown: {}", error.what()));
    }
    return info;
  });
}

Result<TableInfo> Dataset::Describe(Context& context) const {
  return RunOperation(
      context, [&] { return lakevec::Describe(context, table_->Current(), table_->side()); });
}

Result<std::string> Dataset::VectorInfo(Context& context,
                                        const std::optional<std::string>& vector) const {
  return RunOperation(context, [&] {
    return DescribeVectorColumn(context, table_->Current(), table_->side(), vector);
  });
}

Result<std::string> Dataset::TextInfo(Context& context) const {
  return RunOperation(
      context, [&] { return DescribeTextIndexes(context, *table_->Current(), table_->side()); });
}

Result<int64_t> Dataset::SnapshotId(Context& context) const {
  return RunOperation(context, [&] { return table_->Current()->snapshot_id(); });
}

RowsResult Dataset::History(Context& context) const {
  return RunOperation(context, [&] { return ListOperations(context, *table_->Current()); });
}

RowsResult Dataset::Snapshots(Context& context) const {
  return RunOperation(context, [&] { return ListSnapshots(context, *table_->Current()); });
}

RowsResult Dataset::Tags(Context& context) const {
  return RunOperation(context, [&] { return ListTags(*table_->store()); });
}

Result<RowStream> Dataset::Changes(Context& context, const ChangesRequest& request) const {
  return RunOperation(context, [&] {
    Require(!request.since.is_latest(), "name the snapshot, tag or time since which to compare");
    const VersionPtr after =
        request.until.is_latest() ? table_->Current() : table_->VersionAt(request.until);
    // Without its key, a change would not say which row it is of.
    std::vector<size_t> columns = after->definition->Select(request.columns);
    std::vector<size_t> lacking = after->definition->primary_key.indexes;
    std::erase_if(lacking, [&](size_t key) { return std::ranges::count(columns, key) > 0; });
    columns.insert(columns.begin(), lacking.begin(), lacking.end());
    const auto scanner = std::make_shared<ChangeScanner>(context, table_->VersionAt(request.since),
                                                         after, std::move(columns));
    const auto next = [scanner](Context& pull) {
      return RunOperation(pull, [&] { return scanner->Next(pull); });
    };
    return RowStream{scanner->schema(), next};
  });
}

Result<Verification> Dataset::Verify(Context& context) const {
  return RunOperation(context, [&] {
    return lakevec::Verify(context, *table_->Current(), &table_->side().folder());
  });
}

Result<int64_t> Dataset::Warm(Context& context) const {
  return RunOperation(context, [&] {
    const VersionPtr version = table_->Current();
    lakevec::Warm(context, version, table_->side());
    return version->snapshot_id();
  });
}

Result<QueryVectors> Dataset::ReadQueries(Context& context, const Data& rows,
                                          const SearchRequest& request) const {
  return RunOperation(context, [&] {
    return QueryVectors::Read(context, ScopeFor(context, request).FieldFor(request), rows);
  });
}

Result<std::shared_ptr<const Exclusions>> Dataset::ReadExclusions(
    Context& context, const ExcludeRequest& request) const {
  return RunOperation(context, [&] {
    auto exclusions = WithErrorContext("exclude", [&] {
      return Exclusions::Read(context, *table_->CurrentDefinition(), request.keys.Keys(),
                              request.counts);
    });
    request.keys.Report(context);
    return std::make_shared<const Exclusions>(std::move(exclusions));
  });
}

RowsResult Dataset::Search(Context& context, const QuerySource& queries,
                           const SearchRequest& request, Explanation* explanation) const {
  return RunCountedSearch(context, [&] {
    return WithQueries(context, queries, [&](const Queries& given) {
      return lakevec::Search(context, *table_, given, request, explanation);
    });
  });
}

RowsResult Dataset::SearchRoutes(Context& context, std::span<const Route> routes,
                                 const SearchRequest& request, Explanation* explanation) const {
  return RunCountedSearch(context, [&] {
    return WithRoutes(context, routes, [&](std::span<const lakevec::Route> given) {
      return lakevec::SearchRoutes(context, *table_, given, request, explanation);
    });
  });
}

Result<PageStream> Dataset::Pages(Context& context, std::span<const Route> routes,
                                  const SearchRequest& request) const {
  return RunOperation(context, [&] {
    const VersionPtr version = table_->CurrentForSearch(context);
    table_->WarnOfUnpublishedRows(context, *version);
    const auto pages = WithRoutes(context, routes, [&](std::span<const lakevec::Route> given) {
      return std::make_shared<lakevec::Pages>(
          RouteSearch(context, version, table_->side(), given, request));
    });
    return PageStream{[pages](Context& pull) {
      return RunCountedSearch(pull, [&] { return pages->Next(pull); });
    }};
  });
}

Result<RowStream> Dataset::Join(Context& context, const Data& left,
                                const JoinRequest& request) const {
  return RunOperation(context, [&] {
    const VersionPtr version = table_->Current();
    const auto reader = std::make_shared<JoinReader>(
        context, *version, SearchScope::Of(context, version, table_->side(), request.search),
        request, left.Inputs());
    left.Report(context);
    const auto next = [reader, left](Context& pull) {
      return RunOperation(pull, [&] {
        auto batch = reader->Next(pull);
        left.Report(pull);
        return batch;
      });
    };
    return RowStream{reader->schema(), next};
  });
}

RowsResult Dataset::Duplicates(Context& context, const SearchRequest& request) const {
  return RunOperation(context,
                      [&] { return FindDuplicates(context, ScopeFor(context, request), request); });
}

Result<double> Dataset::Recall(Context& context, std::optional<Matrix> queries,
                               const SearchRequest& request) const {
  return RunOperation(context, [&] {
    return MeasureRecall(context, ScopeFor(context, request, queries), queries, request);
  });
}

Result<std::vector<RecallPoint>> Dataset::RecallCurve(Context& context,
                                                      std::optional<Matrix> queries,
                                                      const SearchRequest& request) const {
  return RunOperation(context, [&] {
    return lakevec::RecallCurve(context, ScopeFor(context, request, queries), queries, request);
  });
}

Result<SplitPlan> Dataset::Plan(Context& context, const PlanRequest& request) const {
  return RunOperation(context, [&] {
    const VersionPtr version = table_->Current();
    table_->WarnOfUnpublishedRows(context, *version);
    const SearchRequest* search = request.search ? &*request.search : nullptr;
    return SplitPlan{version->snapshot_id(), version->definition->schema.Encode(),
                     PlanSplits(context, version, table_->side(), request.where,
                                search ? search->vector : request.vector, search)};
  });
}

Result<Worker> Dataset::MakeWorker(Context& context) const {
  return RunOperation(context, [&] {
    return Worker({table_->store(), table_->CurrentDefinition(), table_->side().folder()},
                  split_opener_);
  });
}

}  // namespace lakevec::engine
