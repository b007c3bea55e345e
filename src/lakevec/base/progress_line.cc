#include "lakevec/base/progress_line.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace lakevec {

constexpr const char* kClearLine = "\r\033[K";

void ProgressLine::Show(const Progress& progress) {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  if (progress.stage.empty() || elapsed.count() < 0.25 || isatty(STDERR_FILENO) == 0) return;
  std::string line = fmt::format("{}{:<12}", kClearLine, progress.stage);
  if (progress.total > 0) {
    const uint64_t percent = std::min(progress.done, progress.total) * 100 / progress.total;
    line += fmt::format("[{:<25}] {:3}%", std::string(percent / 4, '#'), percent);
  } else if (progress.done > 0) {
    line += fmt::format("{} rows", progress.done);
  }
  line += fmt::format("  {:.1f} s", elapsed.count());
  std::fputs(line.c_str(), stderr);
  shown_ = true;
}

void ProgressLine::Erase() {
  if (shown_) std::fputs(kClearLine, stderr);
  shown_ = false;
}

}  // namespace lakevec
