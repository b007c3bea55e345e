// Expands the paths that a user gives into Inputs, and picks the reader for each file's format.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lakevec/ingest/rows/input.h"
#include "lakevec/ingest/text/spooled_input.h"

namespace lakevec {

// One input for each file. A path may be a folder of files, a pattern with *, ? and **, on S3, or
// "-" for standard input. A file is opened only when it is read. Partition folders above a file,
// such as lang=de, give it columns.
std::vector<Input> FileInputs(std::span<const std::string> paths, const ReadOptions& options = {});

// The lines of one local text file, or of standard input for "-", without the blank ones.
std::vector<std::string> ReadLines(const std::string& path, const ReadOptions& options);

// Detects the format from the content. The extension of `name` decides only between CSV and JSON,
// and for .fvecs and its relatives, which have no magic bytes.
InputBatches OpenFile(ByteSourcePtr source, std::string name, ReadOptions options);

}  // namespace lakevec
