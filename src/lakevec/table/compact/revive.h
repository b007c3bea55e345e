// Brings a bucket's earlier state back. A file that has since been deleted cannot be added again:
// readers would cancel it against its deletion, and expiry would remove it. So it is linked under a
// new name, together with the rest of its level, whose payload lists the names.
#pragma once

#include <memory>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket.h"

namespace lakevec {

// Returns `old` in a form that a commit can put in the place of `now`. Other engines' indexes stay
// as in `now`: each names the files it covers, so readers ignore it where those are gone.
std::shared_ptr<const Bucket> ReviveBucket(Context& context, const Bucket& old, const Bucket& now,
                                           NewFiles& new_files);

}  // namespace lakevec
