// What commands print for people, other than rows.
#pragma once

#include <span>
#include <string>

#include "lakevec/search/recall.h"
#include "lakevec/table/read/info.h"

namespace lakevec::cli {

std::string Summary(const TableInfo& info);

// A bar of speed for each recall, in `width` cells.
std::string Plot(std::span<const RecallPoint> curve, size_t width);

// The Markdown of docs/options.md.
std::string OptionReference();

}  // namespace lakevec::cli
