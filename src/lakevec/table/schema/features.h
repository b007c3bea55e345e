// The Paimon features that lakevec does not implement. Each is refused by name, never ignored.
#pragma once

#include "lakevec/format/properties.h"

namespace lakevec {

enum class Access { kRead, kWrite, kExpire, kTag };

// Throws kUnsupported if an option turns on something that `access` would get wrong.
void RefuseUnsupportedOptions(const Properties& options, Access access);

}  // namespace lakevec
