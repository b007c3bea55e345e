// Rows cross the C interface as Arrow C streams. This wraps the caller's streams for the engine to
// read, and the engine's results for the caller.
#pragma once

#include "lakevec/c/handles.h"

namespace lakevec::c {

// Moves the caller's stream, which may be null, into this object. An entry point makes one before
// anything can fail, since the header promises that an input stream is always consumed.
class TakenStream {
 public:
  explicit TakenStream(ArrowArrayStream* stream) noexcept;
  ~TakenStream();
  TakenStream(const TakenStream&) = delete;
  TakenStream& operator=(const TakenStream&) = delete;

  // Passes the stream on to the result, so it can be called once. Throws if there is no stream.
  engine::Data ToData();

 private:
  ArrowArrayStream stream_{};
};

// Each pull from the result is an operation of `task`, which may be null, and delivers its own
// warnings.
ArrowArrayStream ExportRows(WithEnvironment<engine::RowStream> rows,
                            std::shared_ptr<TaskState> task);
ArrowArrayStream ExportTable(const std::shared_ptr<arrow::Table>& table);

}  // namespace lakevec::c
