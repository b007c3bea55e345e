// The one exception type. Bad input and bad files throw; ordinary outcomes, such as an absent key
// or a lost race, are return values.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace lakevec {

// The values are stable: front ends map them to their own error types.
enum class Errc {
  kInvalidArgument = 1,
  kNotFound = 2,
  kAlreadyExists = 3,
  kUnsupported = 4,  // Valid Paimon, but a feature that lakevec does not implement.
  kCorrupt = 5,
  kIo = 6,
  kConflict = 7,        // Other writers kept winning. Nothing was committed.
  kOutcomeUnknown = 8,  // The write may have landed. None of its files were removed.
  kCancelled = 9,
  kOutOfMemory = 10,
  kInternal = 11,
};

class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Errc code() const { return code_; }

 private:
  Errc code_;
};

// A message says what is wrong, with the values, and then what to do about it.
template <typename... Args>
[[noreturn]] void Fail(Errc code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
// Throws kInvalidArgument unless `holds`.
void Require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) Fail(Errc::kInvalidArgument, format, std::forward<Args>(args)...);
}

// The exception being handled, whatever its type, as an Error. Call it inside a catch block.
Error CurrentError();

// Runs `body`, and puts "<subject>: " before the message of any failure that does not name it.
template <typename Body>
auto WithErrorContext(const std::string& subject, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(subject) != std::string_view::npos) throw;
    Fail(error.code(), "{}: {}", subject, error.what());
  }
}

}  // namespace lakevec
