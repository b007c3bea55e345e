// A large array that is charged to the budget. It starts uninitialized, so its pages are first
// touched by the threads that fill it.
#pragma once

#include <memory>

#include "lakevec/base/memory.h"
#include "lakevec/base/system.h"

namespace lakevec {

template <typename T>
class WorkArray {
 public:
  WorkArray(MemoryBudget& budget, size_t size, std::string_view purpose)
      : memory_(std::make_unique<Reservation>(budget, size * sizeof(T), purpose)),
        values_(std::make_unique_for_overwrite<Values>(size)) {
    PreferHugePages(data(), size * sizeof(T));
  }

  T* data() const { return values_.get(); }

 private:
  using Values = T[];  // NOLINT(*-c-arrays)

  std::unique_ptr<Reservation> memory_;
  std::unique_ptr<Values> values_;
};

}  // namespace lakevec
