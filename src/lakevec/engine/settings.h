// What all tables of a process share, and the reference of the options that they take.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lakevec::engine {

struct Settings {
  size_t threads = 0;
  size_t memory_limit = 0;
  std::string simd;          // The name of the kernels in use.
  std::string cache_folder;  // Where remote files are kept on the local disk. Empty if nowhere.
  uint64_t cache_size = 0;
};

// An empty member leaves its setting as it is.
struct SettingsChange {
  std::optional<int64_t> threads;
  std::optional<size_t> memory_limit;
  std::optional<std::string> cache_folder;
  std::optional<uint64_t> cache_size;
};

// Changes the default runtime and the disk cache, and returns the settings then in force. If it
// throws, it has changed nothing.
Settings Configure(const SettingsChange& change = {});

// Every option, as the Markdown of docs/options.md.
std::string OptionReference();

}  // namespace lakevec::engine
