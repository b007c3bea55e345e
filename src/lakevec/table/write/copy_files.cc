#include "lakevec/table/write/copy_files.h"

#include <algorithm>
#include <atomic>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/text.h"
#include "lakevec/table/upkeep/references.h"

namespace lakevec {
namespace {

// A local file that is open stays readable after it expires. So this many are opened before the
// first of them is copied.
constexpr size_t kFilesOpenedAhead = 1024;
// On remote storage, each holds a piece that was read and a part to upload.
constexpr size_t kFilesCopiedAtOnce = 8;

void CopyBytes(Context& context, const ByteSource& source, FileSystem& files,
               const std::string& path) {
  constexpr uint64_t kPieceBytes = 8 << 20;
  const auto sink = files.Create(path);
  for (uint64_t offset = 0; offset < source.size(); offset += kPieceBytes) {
    context.Check();
    const ByteRange piece{offset, std::min(kPieceBytes, source.size() - offset)};
    sink->Append(source.Read(piece.offset, piece.size).bytes);
    source.ReleasePages(piece);
    context.Advance(piece.size);
  }
  sink->Finish();
}

// Streams do not read a copy's first snapshot as changes, and a tag outlives its changelog anyway.
Snapshot WithoutChangelog(Snapshot snapshot) {
  snapshot.changelog_manifest_list.reset();
  snapshot.changelog_manifest_list_size.reset();
  snapshot.changelog_record_count.reset();
  return snapshot;
}

struct FileToCopy {
  std::string from;
  std::string to;
  std::optional<int64_t> size;
};

}  // namespace

bool CanCopyFiles(const Version& version) {
  return std::ranges::all_of(version.buckets, [](const auto& entry) {
    const Bucket& bucket = *entry.second;
    const auto is_external = [](const auto& file) { return file.external_path.has_value(); };
    return std::ranges::none_of(bucket.files(), is_external, &ManifestEntry::file) &&
           std::ranges::none_of(bucket.index_files(), is_external);
  });
}

Schema WithoutPlace(Schema schema) {
  schema.options.erase(kCatalogOption);
  schema.options.erase("path");
  return schema;
}

std::vector<SideColumn> SideColumnsOf(Context& context, const Version& version, SideIndex& side) {
  std::vector<SideColumn> columns;
  const auto view = side.Current(context, version);
  std::ranges::copy_if(view->columns(), std::back_inserter(columns), [&](const SideColumn& column) {
    return FindSideColumn(*version.definition, column).has_value();
  });
  return columns;
}

void StartSideIndex(const Store& store, std::vector<SideColumn> columns) {
  if (columns.empty()) return;
  const SideManifest manifest{TableIdOf(store), Printable(store.root()), std::move(columns)};
  if (!SideFolder::Of(store).TryCommit({}, manifest))
    Fail(Errc::kAlreadyExists, "{} already has a side index", store.root());
}

void FileCopier::CopySnapshot(Context& context, const Version& version) {
  if (!version.snapshot) return;
  const Store& source = *version.store;
  References references(version);
  references.Add(WithoutChangelog(*version.snapshot));
  std::set<std::string> needed;
  std::vector<FileToCopy> missing;
  uint64_t bytes = 0;
  for (const auto& [path, size] : references.files()) {
    if (!source.Owns(path))
      Fail(Errc::kUnsupported, "{} lies outside the table's folder, and cannot be copied", path);
    const std::string& to = *needed.insert(copy_.root() + path.substr(source.root().size())).first;
    if (copied_.contains(to)) continue;
    missing.push_back({path, to, size});
    bytes += size.value_or(0);
  }
  // The smallest files are the likeliest to expire.
  std::ranges::sort(missing, {}, &FileToCopy::size);

  constexpr uint64_t kMebibyte = 1 << 20;
  context.BeginStage("copying", bytes / kMebibyte + 1, "MiB", kMebibyte);
  const bool is_remote = source.remote() || copy_.remote();
  std::mutex mutex;  // Guards `copied_`.
  for (std::span<const FileToCopy> rest = missing; !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), kFilesOpenedAhead));
    rest = rest.subspan(some.size());
    std::vector<std::shared_ptr<const ByteSource>> opened(some.size());
    ParallelIo(source.remote(), some.size(), [&](size_t i) {
      opened[i] = source.files().Open(some[i].from);
      if (some[i].size) CheckFileSize(some[i].from, opened[i]->size(), *some[i].size);
    });
    std::atomic<size_t> next = 0;
    ParallelIo(is_remote, kFilesCopiedAtOnce, [&](size_t /*lane*/) {
      for (size_t i = next++; i < some.size(); i = next++) {
        CopyBytes(context, *std::exchange(opened[i], nullptr), copy_.files(), some[i].to);
        const std::lock_guard lock(mutex);
        copied_.insert(some[i].to);
      }
    });
  }

  std::set<std::string> folders;
  for (const std::string& path : copied_) {
    if (!needed.contains(path)) copy_.files().Remove(path);
    folders.insert(ParentOf(path));
  }
  copied_ = std::move(needed);
  for (const std::string& folder : folders) copy_.files().SyncFolder(folder);
}

void FileCopier::CopyMetadata(const Version& version) const {
  const auto store_schema = [&](int64_t id, std::string_view json) {
    copy_.files().CreateIfAbsent(copy_.SchemaPath(id), json);
  };
  Schema latest = WithoutPlace(version.definition->schema);
  if (!version.snapshot) {
    latest.id = 0;
    return store_schema(0, latest.Encode());
  }
  // Each data file is read through the schema that it was written with. Copying the bytes keeps the
  // keys that only other engines know.
  const Store& source = *version.store;
  for (const int64_t id : source.SchemaIds()) {
    if (id > latest.id) break;
    source.Read(source.SchemaPath(id), [&](std::string_view json) { store_schema(id, json); });
  }
  if (latest != copy_.ReadSchema(latest.id))
    store_schema(latest.id + 1, latest.Successor().Encode());

  const std::string id = std::to_string(version.snapshot_id());
  copy_.files().CreateIfAbsent(copy_.snapshots().NameOf(version.snapshot_id()),
                               WithoutChangelog(*version.snapshot).Encode());
  for (const char* hint : {"snapshot/EARLIEST", "snapshot/LATEST"})
    copy_.files().Overwrite(copy_.Path(hint), id);
}

void FileCopier::CopySideIndex(Context& context, const Version& version, SideIndex& side) const {
  const SideFolder& from = side.folder();
  const SideFolder to = SideFolder::Of(copy_);
  bool has_files = false;
  const auto try_copy = [&](const SideSegment& segment) {
    if (segment.name.empty()) return true;
    try {
      const auto source = from.files()->Open(from.PathOf(segment.name));
      CheckFileSize(source->name(), source->size(), SealOf(segment).file_bytes());
      CopyBytes(context, *source, copy_.files(), to.PathOf(segment.name));
      return has_files = true;
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;
      return false;
    }
  };
  context.BeginStage("copying the side index", 0, "");
  std::vector<SideColumn> columns = SideColumnsOf(context, version, side);
  for (SideColumn& column : columns) {
    for (SideSegment& segment : std::exchange(column.segments, {})) {
      if (try_copy(segment)) column.segments.push_back(std::move(segment));
    }
  }
  if (has_files) copy_.files().SyncFolder(to.path());
  StartSideIndex(copy_, std::move(columns));
}

}  // namespace lakevec
