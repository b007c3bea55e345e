// What commands print for people, other than rows.
#pragma once

#include <span>
#include <string>

#include "lakevec/engine/requests.h"

namespace lakevec::cli {

std::string Summary(const TableInfo& info);
std::string Summary(const Verification& result);

// Draws a bar of queries per second for each point, on a terminal `width` cells wide.
std::string Plot(std::span<const RecallPoint> curve, size_t width);

}  // namespace lakevec::cli
