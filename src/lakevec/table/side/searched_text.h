// Decides which text columns a keyword search reads.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lakevec/table/side/side_index.h"

namespace lakevec {

using TextCoverages = std::vector<std::shared_ptr<const TextCoverage>>;

// One for each column that has a text index.
TextCoverages FindTextIndexes(Context& context, const VersionPtr& version, SideIndex& side);

// The columns called `names`, which need no index. By default, all that have a text index, or else
// the only text column outside the primary key. Throws kInvalidArgument if there is no default.
TextCoverages ResolveSearchedText(Context& context, const VersionPtr& version, SideIndex& side,
                                  std::span<const std::string> names);

}  // namespace lakevec
