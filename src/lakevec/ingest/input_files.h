#pragma once

#include <span>
#include <string>
#include <vector>

#include "lakevec/ingest/input.h"
#include "lakevec/ingest/spool.h"

namespace lakevec {

// One input for each file. A path may be a folder of files, a pattern with *, ? and **, on S3, or
// "-" for standard input. A file is opened only when it is read. Partition folders above a file,
// such as lang=de, give it columns.
std::vector<Input> FileInputs(std::span<const std::string> paths, const ReadOptions& options = {});

// The format is told by content, and `name` counts only where that cannot tell.
Stream OpenFile(Source source, std::string name, ReadOptions options);

}  // namespace lakevec
