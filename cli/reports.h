// What commands print for people, other than rows.
#pragma once

#include <span>
#include <string>

#include "lakevec/engine/requests.h"

namespace lakevec::cli {

std::string Summary(const TableInfo& info);

// A bar of speed for each recall, in `width` cells.
std::string Plot(std::span<const RecallPoint> curve, size_t width);

}  // namespace lakevec::cli
