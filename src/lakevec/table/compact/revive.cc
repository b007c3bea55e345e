#include "lakevec/table/compact/revive.h"

#include <algorithm>

#include "lakevec/table/compact/compaction.h"

namespace lakevec {
namespace {

class Reviver {
 public:
  Reviver(const Bucket& old, const Bucket& now, NewFiles& new_files)
      : old_(old), now_(now), definition_(*now.definition()), new_files_(new_files) {}

  std::shared_ptr<const Bucket> Revive(Context& context) {
    std::ranges::copy_if(
        now_.index_files(), std::back_inserter(index_files_),
        [&](const IndexFileMeta& file) { return !IsVectorPayload(*now_.definition(), file); });
    for (const SortedRun& run : old_.runs()) ReviveRun(run);
    ReplaceDeletionFile(context, now_, files_, old_.reader().Stored(context)->parts, new_files_,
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
    const Segment* segment = old_.coverage().FindSegment(run.level);
    if (segment == nullptr) return;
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
  NewFiles& new_files_;
  std::vector<ManifestEntry> files_;
  std::vector<IndexFileMeta> index_files_;
};

}  // namespace

std::shared_ptr<const Bucket> ReviveBucket(Context& context, const Bucket& old, const Bucket& now,
                                           NewFiles& new_files) {
  return Reviver(old, now, new_files).Revive(context);
}

}  // namespace lakevec
