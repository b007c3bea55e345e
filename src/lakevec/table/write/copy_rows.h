// Copies a version's rows into a new table that lakevec owns, which may have other buckets, another
// index or other options. Everything else is as in the source: the columns with their exact types,
// the keys, the options, and the definitions of the side index.
#pragma once

#include "lakevec/table/write/copy.h"

namespace lakevec {

class RowCopier {
 public:
  // Throws if lakevec could not write the table that `changes` ask for.
  RowCopier(Context& context, VersionPtr version, SideIndex& side, const CopyChanges& changes);

  // Makes the table in the empty folder `root` of `files`.
  void CopyTo(Context& context, const std::shared_ptr<FileSystem>& files,
              const std::string& root) const;

 private:
  void ChangeOptions(const CopyChanges& changes);
  void ChangeIndex(Context& context, SideIndex& side, IndexRequest request);

  const VersionPtr version_;
  Schema schema_;
  std::vector<SideColumn> side_columns_;   // Without segments.
  std::optional<IndexRequest> new_index_;  // It is added once the rows are loaded.
};

}  // namespace lakevec
