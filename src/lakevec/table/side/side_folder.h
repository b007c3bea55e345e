// The folder of a side index, and the protocol for changing it.
//
// A *side index* indexes a table without committing to it. Its segments are payloads over data
// files, of any buckets and partitions, and a manifest lists them. Data files are immutable, so a
// segment can be out of date but never wrong.
//
// Manifests are numbered, and the highest counts. A change writes its segments, and then creates
// the next manifest if no rival has. So a crash leaves at most some files that no manifest names.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "lakevec/format/side_manifest.h"
#include "lakevec/io/checked_file.h"
#include "lakevec/table/version/store.h"

namespace lakevec {

inline constexpr const char* kDefaultSideFolder = "lakevec-index";
inline constexpr const char* kSideSegmentPrefix = "side-segment-";

// A handle trusts a manifest for this long after it last checked it, which spares searches that
// follow each other closely two system calls. A commit waits as long, so nobody who has learnt of
// it can miss it.
inline constexpr std::chrono::microseconds kSideManifestLease{200};

// What the folder held at one moment.
struct SideState {
  int64_t id = 0;  // Of the highest manifest, or 0 if there is none.
  std::optional<FileStatus> status;
  SideManifest manifest;         // The highest that can be read.
  std::optional<Error> problem;  // Why the highest cannot.
};

// Immutable and thread-safe.
class SideFolder {
 public:
  SideFolder(std::shared_ptr<FileSystem> files, std::string path)
      : files_(std::move(files)), path_(std::move(path)) {}

  // The folder inside the table's own.
  static SideFolder Of(const Store& store) {
    return {store.file_system(), store.Path(kDefaultSideFolder)};
  }

  const std::shared_ptr<FileSystem>& files() const { return files_; }
  const std::string& path() const { return path_; }
  std::string PathOf(const std::string& name) const { return path_ + "/" + name; }

  // Whether the segment's file is there, and has the right size.
  bool Has(const SideSegment& segment) const;
  // Its reads are checked against the segment's checksums.
  DataFile::Opener Opener(const SideSegment& segment) const;

  // Whether `state` is still what Read would return. This reads no file.
  bool IsCurrent(const SideState& state) const;
  SideState Read() const;

  // Makes `manifest` the successor of `base`, or returns false if a rival made one first.
  bool TryCommit(const SideState& base, const SideManifest& manifest) const;

  // Removes the older manifests, the segments that only they name, and what crashes left long ago.
  // With `spare_readers`, the manifests that have only just been replaced stay, with their
  // segments.
  void Clean(const SideState& state, bool spare_readers) const;

 private:
  std::string ManifestPath(int64_t id) const;
  std::vector<int64_t> ManifestIds() const;
  SideManifest ReadManifest(int64_t id) const;
  // The oldest of `ids` that a search may still be using.
  int64_t FirstSpared(std::span<const int64_t> ids, int64_t latest) const;
  void RemoveOrphans(const std::set<std::string>& needed) const;

  std::shared_ptr<FileSystem> files_;
  std::string path_;
};

inline FileSeal SealOf(const SideSegment& segment) {
  return {static_cast<uint64_t>(segment.bytes), segment.checksum};
}

// Whether `error` says that a file of a side index is damaged or gone, so that trying again is of
// no use.
inline bool IsDamage(const Error& error) {
  return error.code() == Errc::kCorrupt || error.code() == Errc::kNotFound;
}

}  // namespace lakevec
