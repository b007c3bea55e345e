#include "lakevec/ingest/rows/input.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>

#include "lakevec/base/context.h"
#include "lakevec/ingest/text/bad_row.h"

namespace lakevec {

Input StreamInput(InputBatches stream, ReadOptions options) {
  return {"", [stream = std::move(stream)] { return stream; }, std::move(options)};
}

InputReader::InputReader(const Input& input)
    : name_(input.name), options_(input.options), folder_columns_(input.folder_columns) {
  WithInputName([&] {
    stream_ = input.open();
    index_ = PandasIndex(stream_.rows);
    // RecordBatch::MakeEmpty fails on an extension type inside another, as in a list of UUIDs.
    const auto schema = stream_.batches->schema();
    Columns empty;
    for (const auto& field : schema->fields()) {
      empty.push_back(Readable(arrow::MakeArrayOfNull(field->type(), 0)));
    }
    empty_slice_ = ToSlice(arrow::RecordBatch::Make(schema, 0, empty));
  });
}

void InputReader::ShowLabels() {
  shows_labels_ = true;
  empty_slice_.InsertLabels(empty_slice_.batch->num_columns(), empty_slice_.LabelNames());
}

InputSlice InputReader::ToSlice(std::shared_ptr<arrow::RecordBatch> batch) {
  InputSlice slice{.batch = std::move(batch),
                   .first_row = rows_read_,
                   .is_matrix = stream_.is_matrix,
                   .styles = stream_.styles.value_or(TextStyles())};
  const auto width = [&] { return slice.batch->num_columns(); };
  slice.styles.resize(width());
  if (stream_.styles || stream_.marks_problems) slice.problems = slice.Remove(width() - 1).values;
  if (stream_.styles) slice.lines = slice.Remove(width() - 1).values;
  index_.Recover(slice);
  for (const FolderColumn& column : folder_columns_) {
    if (FindName(slice.names(), column.name)) continue;  // Some writers keep it in the file too.
    const std::vector<Datum> values(
        slice.size(), column.value ? Datum(std::string_view(*column.value)) : Datum());
    slice.Insert(width(), {arrow::field(column.name, arrow::utf8()),
                           BuildColumn(TextType(), values), column.style});
  }
  if (shows_labels_) slice.InsertLabels(width(), slice.LabelNames());
  return slice;
}

const InputSlice* InputReader::Peek(size_t index) {
  WithInputName([&] {
    while (ahead_.size() <= index && !ended_) {
      const auto batch = CatchForeign(kUnreadable, Errc::kInvalidArgument,
                                      [&] { return Readable(stream_.batches->Next()); });
      ended_ = !batch;
      if (ended_ || batch->num_rows() == 0) continue;
      Unwrap(batch->Validate(), "the data is malformed", Errc::kInvalidArgument);
      for (int c = 0; c < batch->num_columns(); ++c) {
        const arrow::Status status = batch->column(c)->ValidateFull();
        Require(status.ok(), "column '{}' is malformed: {}", batch->column_name(c),
                status.message());
      }
      ahead_.push_back(ToSlice(batch));
      rows_read_ += batch->num_rows();
    }
  });
  return index < ahead_.size() ? &ahead_[index] : nullptr;
}

std::optional<InputSlice> InputReader::Next(Bounds most) {
  if (Peek(0) == nullptr) {
    WithInputName([&] { index_.Verify(); });
    return std::nullopt;
  }
  InputSlice& rest = ahead_.front();
  const int64_t row_bytes =
      arrow::util::ReferencedBufferSize(*rest.batch).ValueOr(0) / rest.size() + 1;
  const auto room = static_cast<int64_t>(CurrentOrDefault().memory().lookahead());
  const int64_t rows = std::clamp<int64_t>(
      std::min(most.rows, std::min(most.bytes, room) / row_bytes), 1, rest.size());
  InputSlice slice = rest.Part(0, rows);
  rest = rest.Part(rows, rest.size() - rows);
  if (rest.size() == 0) ahead_.pop_front();
  return slice;
}

void InputReader::WithInputName(const std::function<void()>& body) const try {
  body();
} catch (const Error& error) {
  const bool about_data =
      error.code() == Errc::kInvalidArgument || error.code() == Errc::kUnsupported;
  if (name_.empty() || !about_data) throw;
  Fail(error.code(), "{}: {}", name_, error.what());
}

void InputReader::Visit(const InputSlice& slice,
                        const std::function<void(const InputSlice&)>& visit) const {
  std::string complaint;
  WithInputName([&] {
    try {
      for (int64_t row = 0; slice.problems && row < slice.size(); ++row) {
        if (slice.problems->IsNull(row)) continue;
        throw BadRow(row,
                     std::string(std::get<std::string_view>(ColumnView(*slice.problems)[row])));
      }
      visit(slice);
    } catch (const BadRow& bad) {
      const bool of_column = std::string_view(bad.what()).starts_with("column '");
      complaint =
          fmt::format("{}{} {}", slice.PlaceOf(bad.row()), of_column ? ',' : ':', bad.what());
      Require(options_.skip_bad_rows && bad.skippable(), "{}", complaint);
    }
  });
  if (complaint.empty()) return;
  // Bisect to isolate the bad rows. Retrying after each one would take quadratic time.
  if (const int64_t half = slice.size() / 2; half > 0) {
    Visit(slice.Part(0, half), visit);
    Visit(slice.Part(half, slice.size() - half), visit);
    return;
  }
  CheckCancellation();
  ReadReport& report = *options_.report;
  if (std::cmp_less(report.skipped++, ReadReport::kMaxListed)) {
    report.skipped_rows.push_back(name_.empty() ? complaint : name_ + ": " + complaint);
  }
}

void ForEachSlice(std::span<const Input> inputs,
                  const std::function<void(const InputSlice&, int64_t)>& visit) {
  int64_t rows = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto reader =
        inputs[i].reader ? inputs[i].reader : std::make_shared<InputReader>(inputs[i]);
    const int64_t before = rows;
    for (std::optional slice = reader->Next({}).value_or(reader->empty_slice()); slice;
         slice = reader->Next({})) {
      // Estimate the total for the progress report by assuming that later inputs are of the same
      // average size.
      if (reader->rows())
        CurrentOrDefault().Expect("reading", (before + *reader->rows()) * inputs.size() / (i + 1));
      reader->Visit(*slice, [&](const InputSlice& some) { visit(some, before); });
      rows += slice->size();
    }
  }
  if (rows == 0 || inputs[0].options.report->skipped < rows) return;
  Fail(Errc::kInvalidArgument, "every row is bad, such as {}",
       inputs[0].options.report->skipped_rows[0]);
}

}  // namespace lakevec
