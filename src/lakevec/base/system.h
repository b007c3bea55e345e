// What lakevec asks of the machine: its size, its clock and its randomness.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lakevec {

// Both honour a container's limits.
size_t AvailableCpus();
size_t AvailableMemory();

// Gives the heap's free pages back to the system, where the allocator has a way to.
void TrimHeap();

// Asks for huge pages under a large allocation, which then takes far fewer faults to fill.
void PreferHugePages(void* start, size_t bytes);

// The width in characters. Empty unless `descriptor` is a terminal that reports its size.
std::optional<size_t> TerminalWidth(int descriptor);

int64_t NowMillis();

// Drawn from the system each time, so a forked child never repeats its parent.
std::string RandomBytes(size_t count);
std::string RandomUuid();

}  // namespace lakevec
