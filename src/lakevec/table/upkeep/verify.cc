#include "lakevec/table/upkeep/verify.h"

#include <algorithm>

#include "lakevec/format/deletion_vector.h"
#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/files/row_sizes.h"
#include "lakevec/table/side/global_index.h"
#include "lakevec/table/upkeep/references.h"
#include "lakevec/table/upkeep/revived_rows.h"
#include "lakevec/table/version/level_vectors.h"
#include "lakevec/table/version/lineage.h"

namespace lakevec {
namespace {

template <typename... Args>
void Expect(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) Fail(Errc::kCorrupt, format, std::forward<Args>(args)...);
}

class Verifier {
 public:
  Verifier(Context& context, const Version& cached)
      : context_(context),
        version_{std::make_shared<Store>(cached.store->file_system(), cached.store->root(),
                                         cached.store->server()),
                 cached.definition, cached.snapshot},
        definition_(*cached.definition) {}

  Verification Run(const SideFolder* side) {
    for (const std::string& complaint : definition_.options.ignored) {
      result_.notes.push_back("an option has no effect: " + complaint);
    }
    CheckSnapshots();
    const bool history_is_whole = result_.problems.empty();
    Check([&] {
      version_ = *Version::Load(version_.store, version_.definition, version_.snapshot, nullptr);
    });
    int64_t rows = 0;
    for (const auto& [id, bucket] : version_.buckets) {
      for (const ManifestEntry& entry : bucket->files()) rows += entry.file.rows;
    }
    if (version_.snapshot && !version_.manifests.empty() &&
        rows != version_.snapshot->total_record_count) {
      result_.problems.push_back(
          fmt::format("snapshot {} counts {} stored rows, but its files have {}",
                      version_.snapshot_id(), version_.snapshot->total_record_count, rows));
    }
    context_.BeginStage("verifying", rows);
    for (const auto& entry : version_.buckets) Check([&] { CheckBucket(*entry.second); });
    if (side != nullptr) Check([&] { CheckSideIndex(*side); });
    for (size_t column = 0; column < definition_.width(); ++column) {
      if (definition_.stored[column].type.is_searchable()) Check([&] { CheckGlobalIndex(column); });
    }
    if (history_is_whole && !definition_.is_append()) Check([&] { CheckOtherEnginesCommits(); });
    if (const size_t files = version_.UnpublishedFiles(); files > 0) {
      result_.notes.push_back(
          fmt::format("{} level-0 files are not published; the next compaction does that", files));
    }
    return result_;
  }

 private:
  // Returns whether `check` passed. A failure becomes a problem, and verification goes on.
  bool Check(const std::function<void()>& check) try {
    context_.Check();
    check();
    return true;
  } catch (const Error& error) {
    if (error.code() == Errc::kCancelled || error.code() == Errc::kOutOfMemory) throw;
    if (std::ranges::count(result_.problems, error.what()) == 0) {
      result_.problems.emplace_back(error.what());
    }
    return false;
  }

  void CheckSnapshots() {
    const Store& store = *version_.store;
    References references(version_);
    bool complete = Check([&] { references.AddTagsAndBranches(); });
    const std::vector<int64_t> ids = store.snapshots().Ids();
    for (size_t i = 0; i < ids.size(); ++i) {
      complete &= Check([&] {
        const Snapshot snapshot = store.snapshots().Read(ids[i]);
        references.Add(snapshot);
        CheckChangelog(snapshot);
        Expect(i == 0 || ids[i - 1] == ids[i] - 1, "{} is missing",
               store.snapshots().NameOf(ids[i] - 1));
      });
    }
    for (const auto& file : references.files()) {
      Check([&] { CheckFileIsWhole(store.files(), file.first, file.second); });
    }
    result_.snapshots = std::ssize(ids);
    result_.files = std::ssize(references.files());
    if (const auto strays =
            complete ? FindStrays(version_, references) : std::vector<std::string>();
        !strays.empty()) {
      result_.notes.push_back(fmt::format(
          "{} files belong to no snapshot, such as {}; expire removes them once they are a day old",
          strays.size(), strays.front()));
    }
  }

  // References passes over a changelog that is missing, as a tag's may be. A snapshot's may not.
  void CheckChangelog(const Snapshot& snapshot) const {
    if (!snapshot.changelog_manifest_list) return;
    const Manifests manifests = version_.store->ReadManifestList(
        *snapshot.changelog_manifest_list, snapshot.changelog_manifest_list_size);
    int64_t rows = 0;
    for (const ManifestEntry* entry : LiveEntries(manifests)) rows += entry->file.rows;
    const int64_t counted = snapshot.changelog_record_count.value_or(rows);
    Expect(counted == rows, "snapshot {} counts {} changelog rows, but its files have {}",
           snapshot.id, counted, rows);
  }

  void CheckOtherEnginesCommits() {
    Store& store = *version_.store;
    const std::vector<Snapshot> history =
        ReadSnapshots(store, store.snapshots().EarliestId(), version_.snapshot_id());
    for (const Snapshot& lost : FindLostCommits(store, history)) {
      result_.problems.push_back(fmt::format(
          "the table lacks the changes of snapshot {}, which another engine wrote over a rival's; "
          "maintain puts them back",
          lost.id));
    }
    for (const RevivedRows& revived : FindRevivedRows(context_, version_, history)) {
      result_.problems.push_back(fmt::format(
          "{} deleted or replaced rows came back in snapshot {}, another engine's compaction, such "
          "as that of the key {}; to undo that, stop the job and restore snapshot {}",
          revived.rows, revived.compaction, revived.example_key, revived.compaction - 1));
    }
    if (const auto rival = definition_.owned() ? FindRivalCompaction(version_) : std::nullopt) {
      result_.notes.push_back(DescribeRivalCompaction(*rival));
    }
  }

  void CheckBucket(const Bucket& bucket) {
    const auto tree = bucket.reader().Stored(context_);
    bool readable = true;
    for (size_t i = 0; i < tree->parts.size(); ++i) {
      const ManifestEntry& entry = bucket.files()[bucket.OriginOf(i).file];
      readable &= Check([&] { CheckFile(bucket, entry, {tree->parts[i].file}); });
    }
    Check([&] { CheckDeletionVectors(bucket); });
    if (!readable) return;
    Check([&] {
      const auto visible = bucket.reader().Visible(context_);
      if (definition_.is_append()) {
        for (const Part& part : visible->parts)
          result_.rows += static_cast<int64_t>(part.live_rows());
        return;
      }
      for (KeyMerger merger(context_, visible->parts, visible->runs); merger.Next();
           ++result_.rows) {
        if (merger.versions().size() == 1) continue;
        const RowRef a = merger.versions()[0].row;
        const RowRef b = merger.versions()[1].row;
        Fail(Errc::kCorrupt, "one key is live twice: in row {} of {} and in row {} of {}",
             a.position, visible->parts[a.source].file->path(), b.position,
             visible->parts[b.source].file->path());
      }
    });
    for (const Segment& segment : bucket.coverage().segments()) {
      const std::string path = version_.store->IndexPath(definition_, bucket.id(), *segment.file);
      Check([&] { CheckSegment(path, ResolveVectorField(definition_), *tree, segment); });
    }
    NoteCoverage(bucket);
  }

  void CheckSideIndex(const SideFolder& folder) {
    SideIndex side(folder);
    const auto view = side.Latest(version_);
    if (view->state.problem) throw Error(*view->state.problem);
    if (view->is_of_another_table()) {
      result_.notes.push_back(
          fmt::format("the side index in {} was built for another table", folder.path()));
    }
    for (const SideColumn& column : view->columns()) {
      if (column.type.empty() || !FindSideColumn(definition_, column)) continue;
      column.is_text() ? CheckSideColumn<TextCoverage>(folder, column)
                       : CheckSideColumn<ColumnCoverage>(folder, column);
    }
  }

  template <typename Coverage>
  void CheckSideColumn(const SideFolder& folder, const SideColumn& column) {
    const Coverage coverage(std::make_shared<const Version>(version_), folder, column);
    for (size_t i = 0; i < column.segments.size(); ++i) {
      Check([&] { CheckSideSegment(folder, coverage, i); });
    }
    if (coverage.uncovered_parts().empty()) return;
    result_.notes.push_back(fmt::format(
        "the side index of column '{}' does not cover {} files; maintain brings it up to date",
        definition_.stored[coverage.position()].name, coverage.uncovered_parts().size()));
  }

  void CheckGlobalIndex(size_t position) {
    std::optional<SideColumn> column = ListGlobalIndex(version_, position, nullptr);
    if (!column) return;
    const ColumnCoverage coverage(std::make_shared<const Version>(version_),
                                  SideFolder::Of(*version_.store), std::move(*column));
    for (const Segment& segment : coverage.segments()) {
      Check([&] { segment.payload->Open(context_)->CheckStructure(context_); });
    }
  }

  // A handle may hold a segment that it read before the damage, so the file is opened afresh.
  void CheckSideSegment(const SideFolder& folder, const TextCoverage& coverage, size_t number) {
    const SideSegment& stored = coverage.column().segments[number];
    TextPayload(folder.Opener(stored), stored.ordinals()).Open(context_)->CheckStructure(context_);
    ++result_.files;
  }

  void CheckSideSegment(const SideFolder& folder, const ColumnCoverage& coverage, size_t number) {
    constexpr uint64_t kReadBytes = 8 << 20;
    const SideSegment& stored = coverage.column().segments[number];
    if (stored.name.empty()) return;
    const std::string path = folder.PathOf(stored.name);
    const auto source = folder.Opener(stored)();
    for (uint64_t at = 0; at < source->size(); at += kReadBytes) {
      context_.Check();
      source->Read(at, std::min(kReadBytes, source->size() - at));
    }
    ++result_.files;
    // Its codes can be compared with the rows only if all of those are still there.
    const Segment& segment = coverage.segments()[number];
    if (std::ranges::all_of(segment.sources.parts,
                            [&](uint32_t part) { return coverage.IsPresent(part); })) {
      CheckSegment(path, coverage.field(), coverage.files(), segment);
    }
  }

  void CheckKeys(const ManifestEntry& entry, const DataFile& file) {
    const auto keys = file.ReadKeys(context_);
    for (size_t row = 1; row < keys->size(); ++row) {
      Expect((*keys)[row - 1] < (*keys)[row], "{}: row {} is out of key order", file.path(), row);
    }
    Expect(keys->size() == 0 ||
               ((*keys)[0] == file.min_key() && (*keys)[keys->size() - 1] == file.max_key()),
           "{}: its first and last keys are not those in the manifest", file.path());
    const auto retractions = std::ranges::count_if(file.ReadStamps(context_)->kinds, IsRetraction);
    Expect(entry.file.retractions.value_or(retractions) == retractions,
           "{}: it has {} retractions, unlike its manifest entry", file.path(), retractions);
  }

  void CheckFile(const Bucket& bucket, const ManifestEntry& entry, const Part& part) {
    const DataFile& file = *part.file;
    if (!definition_.is_append()) CheckKeys(entry, file);
    const bool hashed = entry.total_buckets > 0 && definition_.hashes_keys();
    const BucketId home{bucket.id().partition, hashed ? bucket.id().bucket : 0};
    const std::vector<uint32_t> starts =
        RowSizes(context_, definition_, {&part, 1}, FirstColumns(definition_.width()))
            .BatchStarts(0);
    for (size_t chunk = 1; chunk < starts.size(); ++chunk) {
      std::vector<RowRef> rows;
      for (uint32_t row = starts[chunk - 1]; row < starts[chunk]; ++row) rows.push_back({0, row});
      Columns batch(definition_.width());
      for (size_t column = 0; column < batch.size(); ++column) {
        const DataType& type = definition_.stored[column].type;
        batch[column] = type.is_blob() ? BlankColumn(type, rows.size())
                                       : TakeRows(context_, definition_, {&part, 1}, rows,
                                                  {&column, 1}, Reuse::kNo)[0];
      }
      RowsByBucket routes;
      RouteRows(definition_, hashed ? entry.total_buckets : 1, batch, starts[chunk - 1], routes);
      for (const auto& [id, strays] : routes) {
        Expect(id == home, "{}: row {} belongs in another partition or bucket", file.path(),
               strays.front());
      }
      context_.Advance(rows.size());
    }
  }

  // A handle holds the vectors that it wrote or read before any damage, so they are read afresh.
  void CheckDeletionVectors(const Bucket& bucket) {
    const auto is_deletions = [](const IndexFileMeta& file) {
      return file.type == kDeletionVectorsType;
    };
    Expect(
        definition_.is_append() || std::ranges::count_if(bucket.index_files(), is_deletions) <= 1,
        "{} has several deletion-vector files",
        version_.store->BucketFolder(definition_, bucket.id()));
    std::map<std::string_view, int64_t> rows_by_file;
    for (const ManifestEntry& entry : bucket.files())
      rows_by_file[entry.file.name] = entry.file.rows;
    const Store& store = *version_.store;
    for (const IndexFileMeta& file : bucket.index_files()) {
      if (!is_deletions(file) || !file.deletion_ranges) continue;
      const auto source =
          store.Opener(store.IndexPath(definition_, bucket.id(), file), file.size)();
      for (const DeletionRange& range : *file.deletion_ranges) {
        const auto rows = rows_by_file.find(range.data_file);
        if (rows == rows_by_file.end()) continue;
        const auto count =
            static_cast<int64_t>(ReadDeletionVector(*source, range, rows->second).count());
        Expect(range.cardinality.value_or(count) == count,
               "{} deletes {} rows of {}, unlike its manifest entry", file.name, count,
               range.data_file);
      }
    }
  }

  void CheckSegment(const std::string& path, const VectorField& field, const LsmTree& tree,
                    const Segment& segment) {
    const LevelVectors vectors(field, tree, segment.sources);
    Bitmap indexed(vectors.ordinals());
    if (segment.payload) CheckRows(*segment.payload->Open(context_), field, tree, vectors, indexed);
    Expect(std::cmp_equal(indexed.count(), segment.file->rows),
           "{} holds {} rows, but its entry says {}", path, indexed.count(), segment.file->rows);
    vectors.Read(context_, [&](uint32_t first, std::span<const RawVector> rows) {
      for (uint32_t i = 0; i < rows.size(); ++i) {
        if (rows[i] == nullptr || indexed.Test(first + i)) continue;
        Expect(FindUnusableElement(rows[i], vectors.dim()) < vectors.dim(),
               "{} lacks the row with ordinal {}", path, first + i);
      }
    });
  }

  void CheckRows(const Index& index, const VectorField& field, const LsmTree& tree,
                 const LevelVectors& vectors, Bitmap& indexed) {
    index.CheckStructure(context_);
    const IndexFacts facts = index.facts();
    VectorLocator locate(context_, tree.parts, field.column, field.dim);
    index.CheckRows(context_, [&](std::span<const uint32_t> ordinals) {
      std::vector<float> rows(ordinals.size() * facts.dim);
      float* row = rows.data();
      for (const uint32_t ordinal : ordinals) {
        const RawVector stored = locate(vectors.RowOf(ordinal));
        Expect(!indexed.Test(ordinal) && stored != nullptr,
               "{}: its entry for ordinal {} is repeated, or that row has no vector", facts.name,
               ordinal);
        indexed.Set(ordinal);
        std::memcpy(row, stored, facts.dim * sizeof(float));
        if (facts.metric == Metric::kCosine) Normalize(row, facts.dim);
        row += facts.dim;
      }
      locate.Release();
      return rows;
    });
  }

  void NoteCoverage(const Bucket& bucket) {
    if (!definition_.index) return;
    const size_t uncovered = bucket.coverage().CountUnindexedFiles();
    const size_t stale =
        std::ranges::count_if(bucket.index_files(),
                              [&](auto& file) { return IsPayload(*bucket.definition(), file); }) -
        bucket.coverage().segments().size();
    if (uncovered + stale == 0) return;
    result_.notes.push_back(fmt::format(
        "{} has {} files that no payload covers and {} stale payloads; compact mends both",
        version_.store->BucketFolder(definition_, bucket.id()), uncovered, stale));
  }

  Context& context_;
  Version version_;
  const Definition& definition_;
  Verification result_;
};

}  // namespace

Verification Verify(Context& context, const Version& version, const SideFolder* side) {
  return Verifier(context, version).Run(side);
}

}  // namespace lakevec
