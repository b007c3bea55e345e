#include "lakevec/ingest/input.h"

#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/iterator.h>

#include <algorithm>

#include "lakevec/base/context.h"
#include "lakevec/ingest/npy.h"
#include "lakevec/ingest/parquet_input.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/io/file_system.h"

namespace lakevec {
namespace {

template <typename T>
T Checked(arrow::Result<T> result) {
  return Unwrap(std::move(result), kUnreadable, Errc::kInvalidArgument);
}

template <typename Next>
Stream StreamOf(std::shared_ptr<arrow::Schema> schema, Next next) {
  return {Checked(arrow::RecordBatchReader::MakeFromIterator(
      arrow::MakeFunctionIterator(std::move(next)), std::move(schema)))};
}

arrow::ipc::IpcReadOptions IpcOptions() {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  return options;
}

Stream OpenArrowFile(const std::shared_ptr<const ByteSource>& source) {
  const auto file =
      Checked(arrow::ipc::RecordBatchFileReader::Open(ToArrowFile(source), IpcOptions()));
  return StreamOf(file->schema(),
                  [file, next = 0]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
                    if (next == file->num_record_batches()) return nullptr;
                    return file->ReadRecordBatch(next++);
                  });
}

Stream OpenFile(const std::string& path) {
  const auto source = LocalFileSystem()->Open(path);
  const Blob head = source->Read(0, std::min<uint64_t>(source->size(), 8));
  if (head.bytes.starts_with("PAR1")) return OpenParquet(source);
  if (head.bytes.starts_with("ARROW1")) return OpenArrowFile(source);
  if (head.bytes.starts_with("\xFF\xFF\xFF\xFF")) {
    return {Checked(arrow::ipc::RecordBatchStreamReader::Open(ToArrowFile(source), IpcOptions()))};
  }
  if (head.bytes.starts_with(kNpyMagic)) return OpenNpy(source->ReadAll());
  Fail(Errc::kInvalidArgument, "the file is {}; expected Parquet, Arrow or NumPy (.npy)",
       head.bytes.empty()               ? "empty"
       : head.bytes.starts_with("PK\3") ? "a ZIP archive, as .npz files are"
                                        : "of an unknown format");
}

std::shared_ptr<arrow::RecordBatch> WithoutPandasIndex(std::shared_ptr<arrow::RecordBatch> batch) {
  for (int c = batch->num_columns() - 1; c >= 0; --c) {
    if (IsPandasIndex(batch->column_name(c))) batch = Unwrap(batch->RemoveColumn(c));
  }
  return batch;
}

}  // namespace

std::vector<Input> FileInputs(std::span<const std::string> paths) {
  const auto files = LocalFileSystem();
  std::vector<Input> inputs;
  const auto add = [&](const std::string& name, const std::string& path) {
    inputs.push_back({name, [path] {
                        return CatchForeign(kUnreadable, Errc::kInvalidArgument,
                                            [&] { return OpenFile(path); });
                      }});
  };
  for (const std::string& given : paths) {
    const std::string path = ResolveLocalPath(given);
    const std::optional<FileStatus> status = files->Stat(path);
    if (!status) Fail(Errc::kNotFound, "{}: there is no such file", given);
    if (!status->is_folder) {
      add(given, path);
      continue;
    }
    const size_t before = inputs.size();
    for (const std::string& name : files->List(path)) {
      if (name.starts_with('.') || name.starts_with('_')) continue;  // Such as _SUCCESS.
      const std::string child = fmt::format("{}/{}", path, name);
      // Its name may hold a partition's value, which reading its files alone would lose.
      if (files->Stat(child).value_or(FileStatus()).is_folder) {
        Fail(Errc::kInvalidArgument, "{} holds the folder '{}'; name the files to read", given,
             name);
      }
      add(child, child);
    }
    if (inputs.size() == before) Fail(Errc::kInvalidArgument, "{} holds no files", given);
  }
  return inputs;
}

Input StreamInput(Stream stream) {
  return {"", [stream = std::move(stream)] { return stream; }};
}

InputReader::InputReader(const Input& input) : name_(input.name) {
  Blaming([&] {
    stream_ = input.open();
    rest_ = WithoutPandasIndex(Checked(arrow::RecordBatch::MakeEmpty(stream_.batches->schema())));
    schema_ = rest_->schema();
  });
}

void InputReader::Blaming(const std::function<void()>& body) const try {
  body();
} catch (const Error& error) {
  const bool about_data =
      error.code() == Errc::kInvalidArgument || error.code() == Errc::kUnsupported;
  if (name_.empty() || !about_data) throw;
  Fail(error.code(), "{}: {}", name_, error.what());
}

std::shared_ptr<arrow::RecordBatch> InputReader::Next(Bounds most) {
  Blaming([&] {
    while (rest_ && rest_->num_rows() == 0) {
      const auto batch = CatchForeign(kUnreadable, Errc::kInvalidArgument,
                                      [&] { return Checked(stream_.batches->Next()); });
      if (batch) Unwrap(batch->ValidateFull(), "the data is malformed", Errc::kInvalidArgument);
      rest_ = batch ? WithoutPandasIndex(batch) : nullptr;
      if (!rest_) return;
      row_bytes_ =
          arrow::util::ReferencedBufferSize(*rest_).ValueOr(0) / (rest_->num_rows() + 1) + 1;
    }
  });
  if (!rest_) return nullptr;
  if (const Context* context = Context::Current()) {
    most.bytes = std::min(most.bytes, static_cast<int64_t>(context->memory().lookahead()));
  }
  const int64_t rows =
      std::min({most.rows, kMaxSliceRows, std::min(most.bytes, kSliceBytes) / row_bytes_});
  auto slice = rest_->Slice(0, std::max<int64_t>(rows, 1));
  rest_ = rest_->Slice(slice->num_rows());
  first_row_ = std::exchange(rows_read_, rows_read_ + slice->num_rows());
  return slice;
}

void ForEachBatch(const Input& input,
                  const std::function<void(const arrow::RecordBatch&, int64_t, bool)>& visit) {
  InputReader reader(input);
  auto batch = reader.Next();
  if (!batch) batch = Unwrap(arrow::RecordBatch::MakeEmpty(reader.schema()));
  for (; batch; batch = reader.Next()) {
    reader.Blaming([&] { visit(*batch, reader.first_row(), reader.is_matrix()); });
  }
}

}  // namespace lakevec
