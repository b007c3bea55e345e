// Copies the files of one snapshot as they are, so that the copy needs no new index, keeps the
// snapshot's id and commit ids, and has the same owner. The bytes are copied, and never linked.
#pragma once

#include <set>

#include "lakevec/table/side/side_index.h"

namespace lakevec {

// False if the manifests name a file by its whole path, through which a copy would read the source.
bool CanCopyFiles(const Version& version);

// `schema` without the options that say where its table is.
Schema WithoutPlace(Schema schema);

// The indexes of `side` that apply to `version`, with their segments.
std::vector<SideColumn> SideColumnsOf(Context& context, const Version& version, SideIndex& side);
// Makes `columns` the side index of a new table, whose first schema must be stored.
void StartSideIndex(const Store& store, std::vector<SideColumn> columns);

// For one thread at a time.
class FileCopier {
 public:
  // The copy goes to the folder `root` of `files`.
  FileCopier(std::shared_ptr<FileSystem> files, const std::string& root)
      : copy_(std::move(files), root) {}

  // Copies the manifests, data files and index files of `version`. After a failure, it may be
  // called with another version of the table. It then copies only the files that it lacks, and
  // removes those that it no longer needs.
  void CopySnapshot(Context& context, const Version& version);
  // Stores the schemas and the snapshot itself.
  void CopyMetadata(const Version& version) const;
  // Leaves out the segments that are gone or damaged.
  void CopySideIndex(Context& context, const Version& version, SideIndex& side) const;

 private:
  const Store copy_;
  std::set<std::string> copied_;  // Paths in the copy.
};

}  // namespace lakevec
