// Brings a bucket's earlier state back. A file that has since been deleted cannot be added again:
// readers would cancel it against its deletion, and expiry would remove it. So it is linked under a
// new name, together with the rest of its level, whose payload lists the names.
#pragma once

#include <memory>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// `old` as a commit could put it in the place of `now`. Other engines' indexes stay as `now` has
// them: each names the files that it covers, so it is ignored where those are gone.
std::shared_ptr<const Bucket> ReviveBucket(Context& context, const Bucket& old, const Bucket& now,
                                           NewFiles& new_files);

}  // namespace lakevec
