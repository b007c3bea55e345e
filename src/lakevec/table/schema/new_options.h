// Checks the options that a user sets. Paimon ignores a key that it does not know, so a typing
// mistake would silently change how rows merge.
#pragma once

#include <string>

#include "lakevec/format/schema.h"

namespace lakevec {

// Throws kInvalidArgument if `key` is unknown but nearly a known key. Any other unknown key passes,
// since users and plug-ins keep their own properties among a table's options.
void RefuseMisspeltKey(const std::string& key, const Schema& schema);

// Checks the keys and the values. Returns them with each value spelt so that Java can parse it.
Properties CheckNewOptions(const Properties& given, const Schema& schema);

}  // namespace lakevec
