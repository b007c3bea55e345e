#include "lakevec/base/system.h"

#include <malloc.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <memory>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"

namespace lakevec {

namespace {

// Returns the folders of the process's control group and its ancestors, each of which may set a
// limit. `controller` selects the hierarchy under cgroup v1.
std::vector<std::string> ControlGroups(const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = SplitText(line, ':');
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(SplitText(fields[1], ','), controller) == 0) continue;
    std::string folder = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    for (const std::string& level : SplitText(fields[2], '/'))
      folders.push_back(folder += level + "/");
  }
  return folders;
}

}  // namespace

size_t AvailableCpus() {
  cpu_set_t allowed;
  int64_t cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
  for (const std::string& folder : ControlGroups("cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(folder + "cpu.max") >> quota >> period) &&
        std::ifstream(folder + "cpu.cfs_quota_us") >> quota) {
      std::ifstream(folder + "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cpus = std::min(cpus, (quota + period - 1) / period);
  }
  return std::max<int64_t>(cpus, 1);
}

size_t AvailableMemory() {
  size_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& folder : ControlGroups("memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (size_t limit = 0; std::ifstream(folder + name) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

void TrimHeap() {
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

void PreferHugePages(void* start, size_t bytes) {
  // A smaller block may be part of the heap, where the advice would outlast the block.
  constexpr size_t kOwnMappingBytes = 32 << 20;
  constexpr size_t kHugePageBytes = 2 << 20;
  if (bytes >= kOwnMappingBytes && std::align(kHugePageBytes, 1, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  }
}

std::optional<size_t> TerminalWidth(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

int64_t NowMillis() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) Fail(Errc::kIo, "the system gave no random bytes");
  return bytes;
}

std::string RandomUuid() {
  std::string bytes = RandomBytes(16);
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);  // Version 4.
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);  // RFC 4122 variant.
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<uint8_t>(bytes[i]));
  }
  return text;
}

}  // namespace lakevec
