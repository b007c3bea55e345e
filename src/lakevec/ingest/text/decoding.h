// Turns the bytes of a text file into UTF-8. The encoding is never guessed: it is the `encoding`
// option if that is given, else the one that a byte-order mark names, and else UTF-8.
#pragma once

#include <string>

#include "lakevec/ingest/text/spooled_input.h"

namespace lakevec {

// Returns the text as valid UTF-8 that can be addressed in place, so ReadAll copies nothing. It may
// still start with a byte-order mark. `encoding` is a name that iconv knows, or empty. Throws
// kInvalidArgument, naming the line, for bytes that the encoding does not allow.
ByteSourcePtr AsUtf8(const ByteSourcePtr& source, const std::string& encoding);

}  // namespace lakevec
