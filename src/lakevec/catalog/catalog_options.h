// Reads a catalog's options. They hold secrets, so no message here shows a value.
#pragma once

#include <string>
#include <string_view>

#include "lakevec/format/properties.h"
#include "lakevec/io/file_system.h"

namespace lakevec {

std::string OptionOr(const Properties& options, const std::string& key,
                     std::string_view fallback = "");
// False if the option is absent.
bool OptionIsOn(const Properties& options, const std::string& key);

// The options whose keys start with `prefix`, without it.
Properties OptionsUnder(const Properties& options, std::string_view prefix);

// The S3 settings among a catalog's options or in a data token. Those that lakevec lacks are left
// out, since the same options also tune Hadoop's client.
StorageOptions StorageOptionsIn(const Properties& options);

// `upper` laid over `lower`, whichever spellings they use. Credentials come whole from one of them.
StorageOptions OverlayStorageOptions(const StorageOptions& lower, const StorageOptions& upper);

}  // namespace lakevec
