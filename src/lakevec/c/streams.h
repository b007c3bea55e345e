// Arrow's C streams, in and out.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>

#include "lakevec/ingest/rows/input.h"
#include "lakevec/lakevec.h"

namespace lakevec::c {

// Owns a caller's stream from the start, so that it is released whatever fails.
class TakenStream {
 public:
  explicit TakenStream(ArrowArrayStream* stream) noexcept;
  ~TakenStream();
  TakenStream(const TakenStream&) = delete;
  TakenStream& operator=(const TakenStream&) = delete;

  std::vector<Input> ToInputs();

 private:
  ArrowArrayStream stream_{};
};

// `next` returns null at the end, and may throw.
void ExportStream(std::shared_ptr<arrow::Schema> schema,
                  std::function<std::shared_ptr<arrow::RecordBatch>()> next, ArrowArrayStream& out);
void ExportTable(const std::shared_ptr<arrow::Table>& table, ArrowArrayStream& out);

}  // namespace lakevec::c
