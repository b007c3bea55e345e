#include "lakevec/c/streams.h"

#include <arrow/c/bridge.h>
#include <arrow/table.h>

#include <array>
#include <cerrno>

#include "lakevec/engine/support.h"

namespace lakevec::c {
namespace {

// The errno value that stands for each of lakevec's error codes, indexed by the code.
constexpr std::array kErrnos = {0,   EINVAL, ENOENT,    EEXIST,    ENOSYS, EBADMSG,
                                EIO, EAGAIN, ETIMEDOUT, ECANCELED, ENOMEM, ENOTRECOVERABLE};
static_assert(kErrnos.size() == LAKEVEC_INTERNAL + 1);

// The state and the callbacks of an exported stream. Arrow's own exporter would not do: it lets
// exceptions unwind into the caller, and maps most error codes to the same errno value.
struct Exported {
  std::shared_ptr<arrow::Schema> schema;
  std::function<std::shared_ptr<arrow::RecordBatch>()> next;  // Null at the end. May throw.
  lakevec_error error{};

  static Exported& Of(ArrowArrayStream* stream) {
    return *static_cast<Exported*>(stream->private_data);
  }

  static int GetSchema(ArrowArrayStream* stream, ArrowSchema* out) {
    Exported& self = Of(stream);
    return kErrnos[Guard(&self.error, [&] { Unwrap(arrow::ExportSchema(*self.schema, out)); })];
  }

  // Once a pull has failed, so does every later one. Otherwise a caller that tried again would
  // silently miss the rows of the failed batch.
  static int GetNext(ArrowArrayStream* stream, ArrowArray* out) {
    Exported& self = Of(stream);
    if (self.error.code != LAKEVEC_OK) return kErrnos[self.error.code];
    return kErrnos[Guard(&self.error, [&] {
      out->release = nullptr;
      if (const auto batch = self.next()) Unwrap(arrow::ExportRecordBatch(*batch, out));
    })];
  }

  static const char* GetLastError(ArrowArrayStream* stream) {
    return Of(stream).error.code != LAKEVEC_OK ? Of(stream).error.message : nullptr;
  }

  static void Release(ArrowArrayStream* stream) {
    delete &Of(stream);
    stream->release = nullptr;
  }
};

ArrowArrayStream ExportBatches(std::shared_ptr<arrow::Schema> schema,
                               std::function<std::shared_ptr<arrow::RecordBatch>()> next) {
  return {Exported::GetSchema, Exported::GetNext, Exported::GetLastError, Exported::Release,
          new Exported{std::move(schema), std::move(next)}};
}

}  // namespace

TakenStream::TakenStream(ArrowArrayStream* stream) noexcept {
  if (stream == nullptr) return;
  stream_ = *stream;
  stream->release = nullptr;
}

TakenStream::~TakenStream() {
  if (stream_.release != nullptr) stream_.release(&stream_);
}

engine::Data TakenStream::ToData() {
  Require(stream_.release != nullptr, "the stream is NULL, or has been released");
  return engine::Data::Arrow({Readable(arrow::ImportRecordBatchReader(&stream_))});
}

ArrowArrayStream ExportRows(WithEnvironment<engine::RowStream> rows,
                            std::shared_ptr<TaskState> task) {
  std::shared_ptr<arrow::Schema> schema = rows.value.schema;
  return ExportBatches(std::move(schema), [rows = std::move(rows), task = std::move(task)] {
    OperationScope scope(rows.environment, task);
    return scope.Take(rows.value.next(scope.context()));
  });
}

ArrowArrayStream ExportTable(const std::shared_ptr<arrow::Table>& table) {
  const auto reader = std::make_shared<arrow::TableBatchReader>(table);
  return ExportBatches(table->schema(), [reader] { return Unwrap(reader->Next()); });
}

}  // namespace lakevec::c

int32_t lakevec_code_of_errno(int status) {
  const auto* found = std::ranges::find(lakevec::c::kErrnos, status);
  if (found == lakevec::c::kErrnos.end()) return LAKEVEC_IO;
  return static_cast<int32_t>(found - lakevec::c::kErrnos.begin());
}
