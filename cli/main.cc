// The program. Exit status: 0 done, 1 failed, 2 wrong usage, 130 interrupted.
#include <csignal>
#include <cstdio>

#include "grammar/parse.h"
#include "lakevec/engine/monitoring.h"
#include "lakevec/engine/support.h"

namespace lakevec::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

int Complain(std::string_view message, int status) {
  std::fputs(fmt::format("lakevec: {}\n", Printable(message)).c_str(), stderr);
  return status;
}

// The first signal stops the work and lets it clean up. A second ends the process.
void HandleSignals(const Arguments& arguments) {
  const auto interrupt = [](int signal) {
    interrupted = 1;
    std::signal(signal, SIG_DFL);
  };
  std::signal(SIGINT, interrupt);
  if (arguments.follow) std::signal(SIGTERM, interrupt);
  std::signal(SIGPIPE, SIG_IGN);  // A server that hangs up must not end the process.
}

// Sets `shows_counters` if the arguments ask for them.
int RunProgram(int argc, char** argv, bool& shows_counters) try {
  ProgressLine progress;
  Context context([&](const Progress& now) {
    progress.Show(now);
    return interrupted == 0;
  });
  Invocation call{{}, progress, context};
  Run run = nullptr;
  try {
    run = ParseCommandLine(argc, argv, call.arguments);
  } catch (const std::runtime_error& error) {
    return Complain(fmt::format("{} (see --help)", error.what()), 2);
  }
  shows_counters = call.arguments.shows_counters;
  HandleSignals(call.arguments);
  const Context::Scope scope(&context);
  run(call);
  return 0;
} catch (...) {
  const Error error = CurrentError();
  return Complain(error.what(), error.code() == Errc::kCancelled ? 130 : 1);
}

}  // namespace
}  // namespace lakevec::cli

int main(int argc, char** argv) {
  bool shows_counters = false;
  const int status = lakevec::cli::RunProgram(argc, argv, shows_counters);
  if (shows_counters) std::fputs((lakevec::engine::CountersToJson() + "\n").c_str(), stderr);
  return status;
}
