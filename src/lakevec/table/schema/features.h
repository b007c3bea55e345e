// The Paimon features that lakevec does not implement. Each is refused by name, never ignored.
#pragma once

#include "lakevec/format/properties.h"

namespace lakevec {

// The rules of kReadWithoutEvolution hold for every table but one with data evolution.
enum class Access { kRead, kReadWithoutEvolution, kWrite, kExpire, kTag };

// Throws kUnsupported if an option turns on something that `access` would get wrong.
void RefuseUnsupportedOptions(const Properties& options, Access access);

}  // namespace lakevec
