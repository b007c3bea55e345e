#include "lakevec/c/streams.h"

#include <arrow/c/bridge.h>
#include <arrow/table.h>

#include <array>
#include <cerrno>

#include "lakevec/c/handles.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec::c {
namespace {

// By error code.
constexpr std::array kErrnos = {0,   EINVAL, ENOENT,    EEXIST,    ENOSYS, EBADMSG,
                                EIO, EAGAIN, ETIMEDOUT, ECANCELED, ENOMEM, ENOTRECOVERABLE};
static_assert(kErrnos.size() == LAKEVEC_INTERNAL + 1);

// Arrow's own exporter lets exceptions through, and keeps few of the codes apart.
struct Exported {
  std::shared_ptr<arrow::Schema> schema;
  std::function<std::shared_ptr<arrow::RecordBatch>()> next;
  lakevec_error error{};

  static Exported& Of(ArrowArrayStream* stream) {
    return *static_cast<Exported*>(stream->private_data);
  }

  static int GetSchema(ArrowArrayStream* stream, ArrowSchema* out) {
    Exported& self = Of(stream);
    return kErrnos[Guard(&self.error, [&] { Unwrap(arrow::ExportSchema(*self.schema, out)); })];
  }

  // After a failure it goes on failing, so that the rows that it skipped cannot go unnoticed.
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

}  // namespace

TakenStream::TakenStream(ArrowArrayStream* stream) noexcept {
  if (stream == nullptr) return;
  stream_ = *stream;
  stream->release = nullptr;
}

TakenStream::~TakenStream() {
  if (stream_.release != nullptr) stream_.release(&stream_);
}

std::vector<Input> TakenStream::ToInputs() {
  Require(stream_.release != nullptr, "the stream is NULL, or has been released");
  return {StreamInput({Readable(arrow::ImportRecordBatchReader(&stream_))})};
}

void ExportStream(std::shared_ptr<arrow::Schema> schema,
                  std::function<std::shared_ptr<arrow::RecordBatch>()> next,
                  ArrowArrayStream& out) {
  out = {Exported::GetSchema, Exported::GetNext, Exported::GetLastError, Exported::Release,
         new Exported{std::move(schema), std::move(next)}};
}

void ExportTable(const std::shared_ptr<arrow::Table>& table, ArrowArrayStream& out) {
  const auto reader = std::make_shared<arrow::TableBatchReader>(table);
  ExportStream(table->schema(), [reader] { return Unwrap(reader->Next()); }, out);
}

}  // namespace lakevec::c

int32_t lakevec_code_of_errno(int status) {
  const auto* found = std::ranges::find(lakevec::c::kErrnos, status);
  if (found == lakevec::c::kErrnos.end()) return LAKEVEC_IO;
  return static_cast<int32_t>(found - lakevec::c::kErrnos.begin());
}
