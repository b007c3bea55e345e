#include "lakevec/engine/worker.h"

#include "lakevec/table/side/side_changes.h"

namespace lakevec::engine {
namespace {

std::shared_ptr<const Definition> DefinitionOf(std::string_view schema_json) try {
  return std::make_shared<const Definition>(Schema::Decode(schema_json));
} catch (const Error& error) {  // The schema is an argument here, and not one of a table's files.
  Fail(error.code() == Errc::kCorrupt ? Errc::kInvalidArgument : error.code(), "the schema: {}",
       error.what());
}

WorkerTable OpenTable(const Place& place, std::string_view schema_json) {
  const auto store = std::make_shared<Store>(place.OpenFileSystem(), place.location);
  return {store, DefinitionOf(schema_json),
          place.OpenSideFolder().value_or(SideFolder::Of(*store))};
}

}  // namespace

Result<QueryVectors> OpenSplits::ReadQueries(Context& context, const Data& rows,
                                             const SearchRequest& request) const {
  return RunOperation(context,
                      [&] { return QueryVectors::Read(context, scope_.FieldFor(request), rows); });
}

RowsResult OpenSplits::Search(Context& context, const QuerySource& queries,
                              const SearchRequest& request, Explanation* explanation) const {
  return RunCountedSearch(context, [&] {
    return WithQueries(context, queries, [&](const Queries& given) {
      return lakevec::Search(context, scope_, given, request, explanation);
    });
  });
}

int64_t OpenSplits::Shortlist(const SearchRequest& request) const {
  return PlanShortlist(scope_, request);
}

std::vector<SplitSize> OpenSplits::Measure(const SearchRequest& request) const {
  return MeasureSplits(scope_, request);
}

Result<std::string> OpenSplits::FindCandidates(Context& context, Matrix queries,
                                               const SearchRequest& request,
                                               Explanation* explanation) const {
  return RunCountedSearch(context, [&] {
    return lakevec::FindCandidates(context, scope_, queries, request, explanation).Encode();
  });
}

RowsResult OpenSplits::Fetch(Context& context, Matrix queries, const SearchRequest& request,
                             std::string_view candidates, Explanation* explanation) const {
  return RunOperation(context, [&] {
    return FetchHits(context, scope_, queries, request, WorkerCandidates::Decode(candidates),
                     explanation);
  });
}

Result<std::vector<std::string>> OpenSplits::Locate(Context& context, Matrix query,
                                                    const SearchRequest& request,
                                                    std::string_view candidates) const {
  return RunOperation(context, [&] {
    return LocateHits(context, scope_, query, request, WorkerCandidates::Decode(candidates));
  });
}

Worker::Worker(const Place& place, std::string_view schema_json)
    : Worker(OpenTable(place, schema_json), std::make_shared<SplitOpener>()) {
  // A table that cannot be searched fails now, and not at the first search.
  RequireSearchableColumn(*table_.definition);
}

OpenSplits Worker::Open(std::span<const std::string_view> splits) const {
  return OpenSplits(opener_->Open(table_, splits));
}

Result<std::string> Worker::BuildSegment(Context& context, std::string_view split) const {
  return RunOperation(context, [&] {
    // A temporary opener is used, so that the build's files do not stay in the worker's cache.
    const auto coverage = SplitOpener().Open(table_, {&split, 1}).shards.front().coverage;
    Require(coverage != nullptr, "the split was planned for a search, not for building an index");
    return BuildSideSegments(context, *coverage, table_.side_folder).Encode();
  });
}

std::string MergeCandidates(std::span<const std::string_view> candidates) {
  std::vector<WorkerCandidates> parts;
  for (const std::string_view bytes : candidates) parts.push_back(WorkerCandidates::Decode(bytes));
  return WorkerCandidates::Merge(parts).Encode();
}

std::vector<std::string> DivideCandidates(std::string_view candidates,
                                          std::span<const size_t> sizes) {
  const WorkerCandidates whole = WorkerCandidates::Decode(candidates);
  std::vector<std::string> pieces;
  size_t first = 0;
  for (const size_t size : sizes) {
    pieces.push_back(whole.Slice(first, first + size).Encode());
    first += size;
  }
  return pieces;
}

}  // namespace lakevec::engine
