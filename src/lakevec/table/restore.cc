#include "lakevec/table/restore.h"

#include <algorithm>

#include "lakevec/table/commit.h"
#include "lakevec/table/index_upkeep.h"
#include "lakevec/table/scan.h"

namespace lakevec {
namespace {

// `old`, as the table could hold it now. A file that has since been deleted cannot be added again:
// readers would cancel it against its deletion, and expiry would remove it. So it is linked under a
// new name, together with the rest of its level, whose payload lists the names.
class Reviver {
 public:
  Reviver(const Bucket& old, const Bucket& now, bool with_payloads, NewFiles& new_files)
      : old_(old),
        now_(now),
        definition_(*now.definition()),
        with_payloads_(with_payloads),
        new_files_(new_files) {}

  std::shared_ptr<const Bucket> Revive(Context& context) {
    const auto tree = old_.Stored(context);
    const size_t runs = definition_.unique_above_level0 ? old_.upper_runs() : old_.runs().size();
    for (const SortedRun& run : std::span(old_.runs()).first(runs)) ReviveRun(run);
    ReplaceDeletionFile(now_, files_, std::span(tree->parts).first(files_.size()), new_files_,
                        index_files_);
    return now_.With(files_, index_files_);
  }

 private:
  void ReviveRun(const SortedRun& run) {
    const auto entries = std::span(old_.files()).subspan(run.begin, run.end - run.begin);
    files_.insert(files_.end(), entries.begin(), entries.end());
    const bool live = std::ranges::all_of(entries, [&](const ManifestEntry& entry) {
      return std::ranges::count(now_.files(), entry) > 0;
    });
    if (!live) {
      // New names sort in the order they are made, so the rows keep their ordinals.
      std::vector<DataFileMeta*> by_name;
      for (uint32_t i = run.begin; i < run.end; ++i) by_name.push_back(&files_[i].file);
      std::ranges::sort(by_name, JavaStringLess, &DataFileMeta::name);
      for (DataFileMeta* file : by_name) Rename(*file);
    }
    const Segment* segment = old_.FindSegment(run.level);
    if (segment == nullptr || !with_payloads_) return;
    IndexFileMeta& payload = index_files_.emplace_back(*segment->file);
    if (live && std::ranges::count(now_.index_files(), payload) > 0) return;
    const std::string from = old_.store().IndexPath(definition_, old_.id(), payload);
    SourceMeta sources = segment->sources.meta;
    for (size_t i = 0; i < sources.files.size(); ++i) {
      sources.files[i].name = files_[segment->sources.parts[i]].file.name;
    }
    payload.global.value().source_meta = sources.Encode();
    payload.name = new_files_.Name("index-");
    payload.external_path.reset();
    new_files_.Copy(from, old_.store().IndexPath(definition_, old_.id(), payload));
  }

  void Rename(DataFileMeta& file) {
    const std::string from = old_.store().DataPath(definition_, old_.id(), file);
    const size_t extension = std::min(file.name.rfind('.'), file.name.size());
    file.name = new_files_.Name(definition_.options.data_file_prefix) + file.name.substr(extension);
    file.external_path.reset();
    file.extra_files.clear();  // Filter indexes, which only save time.
    new_files_.Copy(from, old_.store().DataPath(definition_, old_.id(), file));
  }

  const Bucket& old_;
  const Bucket& now_;
  const Definition& definition_;
  const bool with_payloads_;
  NewFiles& new_files_;
  std::vector<ManifestEntry> files_;
  std::vector<IndexFileMeta> index_files_;
};

bool SameIndex(const Definition& a, const Definition& b) {
  const auto essence = [](const IndexDefinition& index) {
    return std::tie(index.field_id, index.type, index.metric);
  };
  return a.index && b.index ? essence(*a.index) == essence(*b.index) : !a.index && !b.index;
}

WriteResult RestoreInTurn(Context& context, const WriteTurn& turn, const Target& target,
                          const PointInTime& at) {
  Table& table = target.table;
  std::shared_ptr<const Version> past;
  for (Backoff backoff(turn.Latest()->definition->options);; backoff.Wait(context)) {
    const auto base = turn.Latest();
    CheckMayWrite(*base->definition);
    if (const auto rows =
            target.commit_id ? table.commit_log().Find(*base, *target.commit_id) : std::nullopt) {
      return {base->snapshot_id(), *rows};
    }
    if (!past) past = table.VersionAt(at);
    if (base->definition->unique_above_level0 != past->definition->unique_above_level0) {
      Fail(Errc::kUnsupported, "deletion-vectors.enabled has changed since snapshot {}",
           past->snapshot_id());
    }
    const auto old = Version::Load(base->store, base->definition, past->snapshot, base.get());
    auto ids = old->buckets;
    ids.insert(base->buckets.begin(), base->buckets.end());

    const bool same_index = SameIndex(*past->definition, *base->definition);
    NewFiles new_files(turn.files());
    Commit commit{kOverwriteCommit, NewCommitUser(), {}, {&new_files}};
    for (const auto& [id, unused] : ids) {
      context.Check();
      const auto then = old->BucketOrEmpty(id);
      const auto now = base->BucketOrEmpty(id);
      if (then->SameContents(*now) && !now->has_level0()) continue;
      auto& revived = commit.buckets[id] =
          Reviver(*then, *now, same_index, new_files).Revive(context);
      if (same_index) continue;
      revived = UpdateIndex(context, *revived, *revived->Stored(context), revived,
                            IndexScope::kAllLevels, new_files);
    }
    const auto rows = static_cast<int64_t>(CountRows(context, *old));
    commit.properties = CommitLog::Mark(target.commit_id, rows);
    if (TryCommit(context, turn, *base, commit)) return {base->snapshot_id() + 1, rows};
  }
}

}  // namespace

WriteResult Restore(Context& context, const Target& target, const PointInTime& at) {
  return WriteTurn::Run(context, target.table, [&](const WriteTurn& turn) {
    return RestoreInTurn(context, turn, target, at);
  });
}

}  // namespace lakevec
