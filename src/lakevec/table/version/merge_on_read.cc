#include "lakevec/table/version/merge_on_read.h"

#include <map>

#include "lakevec/table/files/data_file_writer.h"
#include "lakevec/table/files/merge_rows.h"

namespace lakevec {
namespace {

constexpr size_t kKeysPerChunk = 8192;
// Looking a key up in one run costs about this many steps of a merge.
constexpr size_t kStepsPerLookup = 2;

// The level and the hidden rows of each file of a tree. Its level decides how a file's versions
// rank.
using FileStates = std::map<std::pair<const DataFile*, int32_t>, std::shared_ptr<const Bitmap>>;

FileStates StatesOf(const LsmTree& tree) {
  FileStates states;
  for (const SortedRun& run : tree.runs) {
    for (uint32_t i = run.begin; i < run.end; ++i) {
      states[{tree.parts[i].file.get(), run.level}] = tree.parts[i].hidden;
    }
  }
  return states;
}

// Returns the parts of `tree` with all rows hidden but the versions of the keys in `files`.
std::vector<Part> VersionsOfKeysIn(Context& context, const LsmTree& tree,
                                   std::span<const DataFile* const> files) {
  std::vector<Bitmap> found;
  for (const Part& part : tree.parts) found.emplace_back(part.file->rows());
  for (const DataFile* file : files) {
    const auto keys = file->ReadKeys(context);
    for (const SortedRun& run : tree.runs) {
      context.Check();
      KeyLookup lookup(context, tree.parts, {&run, 1});
      for (size_t i = 0; i < keys->size(); ++i) {
        if (const auto row = lookup.Find((*keys)[i])) found[row->source].Set(row->position);
      }
    }
  }
  std::vector<Part> parts = tree.parts;
  for (size_t i = 0; i < parts.size(); ++i) {
    found[i].Invert();
    parts[i].hidden = std::make_shared<Bitmap>(std::move(found[i]));
  }
  return parts;
}

// Copies the hidden rows of `earlier` to the same files in `tree`. Returns the parts of `tree` with
// only the rows that must be merged again left live: the versions of each key in a file that was
// added or removed since. The earlier in-memory part counts as removed. If that would save no work,
// it leaves `tree` unchanged and returns all of its rows.
std::vector<Part> InheritHiddenRows(Context& context, const LsmTree& earlier, LsmTree& tree) {
  FileStates gone = StatesOf(earlier);
  std::vector<Part> inherited = tree.parts;
  std::vector<const DataFile*> changed;
  size_t rows = 0;
  for (const SortedRun& run : tree.runs) {
    for (Part& part : std::span(inherited).subspan(run.begin, run.end - run.begin)) {
      rows += part.file->rows();
      if (const auto kept = gone.extract({part.file.get(), run.level})) {
        part.hidden = kept.mapped();
      } else {
        changed.push_back(part.file.get());
      }
    }
  }
  for (const auto& [file, hidden] : gone) changed.push_back(file.first);
  size_t changed_rows = 0;
  for (const DataFile* file : changed) changed_rows += file->rows();
  if (changed_rows * tree.runs.size() * kStepsPerLookup > rows) return tree.parts;
  try {
    std::vector<Part> undecided = VersionsOfKeysIn(context, tree, changed);
    tree.parts = std::move(inherited);
    return undecided;
  } catch (const Error& error) {
    if (error.code() != Errc::kNotFound) throw;
    return tree.parts;  // A file that went has expired since.
  }
}

// Decides which of the live rows of `undecided` stand, and shows or hides them in `tree`. Returns
// the keys whose rows must be computed.
KeyGroups HideSupersededRows(Context& context, const MergeEngine& engine,
                             std::span<const Part> undecided, LsmTree& tree) {
  std::vector<Bitmap> hidden;
  for (const Part& part : tree.parts) {
    hidden.push_back(part.hidden ? *part.hidden : Bitmap(part.file->rows()));
  }
  KeyGroups computed;
  std::vector<RowVersion> kept;
  for (KeyMerger merger(context, undecided, tree.runs); merger.Next();) {
    kept = merger.versions();
    engine.Prune(kept);
    if (kept.size() > 1) computed.Add(kept);
    for (const RowVersion& version : merger.versions()) {
      hidden[version.row.source].Set(version.row.position);
    }
    if (kept.size() == 1 && !IsRetraction(kept[0].kind)) {
      hidden[kept[0].row.source].Clear(kept[0].row.position);
    }
  }
  for (size_t i = 0; i < hidden.size(); ++i) {
    tree.parts[i].hidden =
        hidden[i].count() > 0 ? std::make_shared<Bitmap>(std::move(hidden[i])) : nullptr;
  }
  return computed;
}

void AddComputedRows(Context& context, const std::shared_ptr<const Definition>& definition,
                     const KeyGroups& computed, LsmTree& tree) {
  StringSink sink;
  DataFileWriter writer(*definition, sink);
  for (size_t begin = 0; begin < computed.size(); begin += kKeysPerChunk) {
    const size_t end = std::min(computed.size(), begin + kKeysPerChunk);
    const Reservation memory(context.memory(), sink.bytes.size(),
                             "merging a bucket's rows on read");
    SplitOnOverflow(begin, end, [&](size_t from, size_t to) {
      writer.Append(MergeStoredRows(context, *definition, tree.parts, computed, from, to,
                                    Retractions::kDrop));
    });
  }
  const DataFileMeta meta = writer.Finish();
  if (meta.rows == 0) return;
  tree.own_bytes = sink.bytes.size();
  const auto source = MemorySource(tree.parts.front().file->path() + " (merged).parquet",
                                   Blob::Own(std::move(sink.bytes)));
  const auto index = static_cast<uint32_t>(tree.parts.size());
  tree.parts.push_back({std::make_shared<DataFile>(
      source->name(), [source]() -> std::shared_ptr<const ByteSource> { return source; }, meta,
      definition, definition->schema)});
  tree.runs.push_back({0, index, index + 1});
}

}  // namespace

void MergeOnRead(Context& context, const std::shared_ptr<const Definition>& definition,
                 LsmTree& tree, const LsmTree* earlier) {
  const std::vector<Part> undecided =
      earlier != nullptr ? InheritHiddenRows(context, *earlier, tree) : tree.parts;
  const KeyGroups computed = HideSupersededRows(context, definition->engine, undecided, tree);
  if (computed.size() > 0) AddComputedRows(context, definition, computed, tree);
}

}  // namespace lakevec
