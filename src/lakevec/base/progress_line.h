// Shows a call's progress on one line of standard error, and erases it when destroyed. Shows
// nothing unless that is a terminal and the call has already taken a noticeable time. Not
// thread-safe.
#pragma once

#include <chrono>

#include "lakevec/base/context.h"

namespace lakevec {

class ProgressLine {
 public:
  ProgressLine() = default;
  ~ProgressLine() { Erase(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void Show(const Progress& progress);
  void Erase();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool shown_ = false;
  Progress first_;  // The current stage's first report, from which the rate is measured.
  std::chrono::steady_clock::time_point first_time_;
};

}  // namespace lakevec
