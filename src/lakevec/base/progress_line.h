#pragma once

#include <chrono>

#include "lakevec/base/context.h"

namespace lakevec {

// Shows a call's progress on one line of standard error, and erases it when destroyed. Shows
// nothing unless that is a terminal and the call has already taken a noticeable time.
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
  Progress first_;  // Of the current stage. The rate is measured from there.
  std::chrono::steady_clock::time_point first_time_;
};

}  // namespace lakevec
