// The table options that lakevec acts on. Others are stored for other engines, unless features.h
// refuses them.
#pragma once

#include <vector>

#include "lakevec/base/option_info.h"
#include "lakevec/table/options.h"

namespace lakevec {

std::vector<OptionInfo> TableOptionTable();

// Most are read only later, when a mistake would already be stored.
void CheckOptionValues(const Options& options);

}  // namespace lakevec
