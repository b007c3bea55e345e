#include "lakevec/base/progress_line.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include <fmt/core.h>
#include <unistd.h>

#include "lakevec/base/system.h"

namespace lakevec {

constexpr const char* kClearLine = "\r\033[K";

namespace {

std::string Abridged(double count) {
  if (count < 1e4) return fmt::format("{:.0f}", count);
  return count < 1e6 ? fmt::format("{:.0f}k", count / 1e3) : fmt::format("{:.1f}M", count / 1e6);
}

std::string Clock(double seconds) {
  const auto whole = std::llround(std::min(seconds, 1e8));
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

void ProgressLine::Show(const Progress& progress) {
  using Seconds = std::chrono::duration<double>;
  const auto now = std::chrono::steady_clock::now();
  if (progress.stage != first_.stage || progress.done < first_.done) {
    first_ = progress;
    first_time_ = now;
  }
  const double elapsed = Seconds(now - start_).count();
  if (progress.stage.empty() || elapsed < 0.25 || isatty(STDERR_FILENO) == 0) return;

  std::string line = fmt::format("{} {:<12}", Clock(elapsed), progress.stage);
  const uint64_t done =
      progress.total > 0 ? std::min(progress.done, progress.total) : progress.done;
  if (progress.total > 0) {
    const uint64_t percent = done * 100 / progress.total;
    line += fmt::format("[{:<20}] {:3}%", std::string(percent / 5, '#'), percent);
  } else if (done > 0) {
    line += fmt::format("{} {}", done / progress.per_item, progress.noun);
  }
  if (done > first_.done) {
    const double rate =
        static_cast<double>(done - first_.done) / Seconds(now - first_time_).count();
    if (!progress.noun.empty()) {
      line += fmt::format("  {} {}/s", Abridged(rate / static_cast<double>(progress.per_item)),
                          progress.noun);
    }
    if (progress.total > 0)
      line += fmt::format("  {} left", Clock(static_cast<double>(progress.total - done) / rate));
  }
  // A line that wraps could not be erased.
  line.resize(std::min(line.size(), TerminalWidth(STDERR_FILENO).value_or(80) - 1));
  std::fputs((kClearLine + line).c_str(), stderr);
  shown_ = true;
}

void ProgressLine::Erase() {
  if (shown_) std::fputs(kClearLine, stderr);
  shown_ = false;
}

}  // namespace lakevec
