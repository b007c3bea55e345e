#include "output.h"

#include <arrow/array/array_base.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <system_error>

#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/table/arrow_types.h"
#include "value_text.h"

namespace lakevec::cli {
namespace {

constexpr size_t kAlignedRows = 4096;  // A readable table is aligned this many rows at a time.

void Put(std::FILE* file, std::string_view bytes, std::string_view name) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size() || std::fflush(file) != 0) {
    Fail(Errc::kIo, "cannot write to {}: {}", name, std::generic_category().message(errno));
  }
}

class OutputSink final : public ByteSink {
 public:
  explicit OutputSink(const std::string& path) : name_(path.empty() ? "standard output" : path) {
    if (path.empty()) return;
    // A device, a pipe or a link must be written through, not replaced.
    std::error_code error;
    const auto status = std::filesystem::symlink_status(path, error);
    if (!exists(status) || is_regular_file(status)) {
      draft_ = path + "." + RandomUuid().substr(0, 8) + ".tmp";
    }
    file_ = std::fopen((draft_.empty() ? path : draft_).c_str(), "wb");
    if (file_ == nullptr) {
      Fail(Errc::kIo, "cannot create {}: {}", path, std::generic_category().message(errno));
    }
  }
  ~OutputSink() override {
    if (file_ != stdout) std::fclose(file_);
    if (!draft_.empty()) std::remove(draft_.c_str());
  }

  bool is_terminal() const { return isatty(fileno(file_)) != 0; }
  void Append(std::string_view bytes) override { Put(file_, bytes, name_); }
  void Finish() override {
    if (!draft_.empty() && std::rename(draft_.c_str(), name_.c_str()) != 0) {
      Fail(Errc::kIo, "cannot create {}: {}", name_, std::generic_category().message(errno));
    }
  }

 private:
  std::string name_;
  std::string draft_;
  std::FILE* file_ = stdout;
};

std::string ChooseFormat(const Destination& destination) {
  if (!destination.format.empty()) return destination.format;
  if (destination.path.empty()) return "table";
  const std::map<std::string, std::string> formats = {
      {".csv", "csv"},     {".jsonl", "jsonl"},   {".ndjson", "jsonl"}, {".parquet", "parquet"},
      {".arrow", "arrow"}, {".feather", "arrow"}, {".txt", "table"}};
  const auto found =
      formats.find(Lower(std::filesystem::path(destination.path).extension().string()));
  if (found != formats.end()) return found->second;
  Fail(Errc::kInvalidArgument, "the name {} does not tell a format; add --format",
       destination.path);
}

// An empty text is quoted, which tells it from a null.
std::string CsvField(const std::string& text, bool is_null) {
  if (is_null || (!text.empty() && text.find_first_of(",\"\r\n") == std::string::npos)) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

class TextWriter {
 public:
  TextWriter(const arrow::Schema& schema, ByteSink& sink)
      : names_(schema.field_names()), sink_(sink) {
    for (const auto& field : schema.fields()) types_.push_back(FromArrowField(*field));
  }

  void Table(const NextBatch& next) {
    std::vector<bool> numeric;
    std::vector<std::vector<std::string>> rows(2);
    for (size_t c = 0; c < names_.size(); ++c) {
      numeric.push_back(types_[c].kind > TypeKind::kBoolean &&
                        types_[c].kind <= TypeKind::kDecimal);
      rows[0].push_back(Printable(names_[c]));
      rows[1].emplace_back(TextWidth(rows[0].back()), '-');
    }
    ForEachRow(next, [&](const arrow::RecordBatch& batch, int64_t row, std::string& out) {
      if (rows.size() == kAlignedRows) out += Align(std::exchange(rows, {}), numeric);
      rows.emplace_back();
      for (int c = 0; c < batch.num_columns(); ++c) {
        rows.back().push_back(ShortText(types_[c], *batch.column(c), row));
      }
    });
    sink_.Append(Align(rows, numeric));
  }

  void Csv(const NextBatch& next) {
    std::vector<std::string> fields;
    for (const std::string& name : names_) fields.push_back(CsvField(name, false));
    sink_.Append(Join(fields, ",") + "\n");
    ForEachRow(next, [&](const arrow::RecordBatch& batch, int64_t row, std::string& out) {
      for (int c = 0; c < batch.num_columns(); ++c) {
        fields[c] =
            CsvField(PlainText(types_[c], *batch.column(c), row), batch.column(c)->IsNull(row));
      }
      out += Join(fields, ",") + "\n";
    });
  }

  void JsonLines(const NextBatch& next) {
    ForEachRow(next, [&](const arrow::RecordBatch& batch, int64_t row, std::string& out) {
      out += '{';
      for (int c = 0; c < batch.num_columns(); ++c) {
        if (c > 0) out += ',';
        AppendJsonString(names_[c], out);
        out += ':';
        AppendJson(types_[c], *batch.column(c), row, out);
      }
      out += "}\n";
    });
  }

 private:
  void ForEachRow(
      const NextBatch& next,
      const std::function<void(const arrow::RecordBatch&, int64_t, std::string&)>& append) {
    std::string out;
    while (const auto batch = next()) {
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        append(*batch, row, out);
        if (out.size() >= 1 << 16) sink_.Append(std::exchange(out, {}));
      }
    }
    sink_.Append(out);
  }

  std::vector<std::string> names_;
  std::vector<DataType> types_;
  ByteSink& sink_;
};

void WriteParquet(const std::shared_ptr<arrow::Schema>& schema, const NextBatch& next,
                  ByteSink& sink) {
  const auto writer = Unwrap(parquet::arrow::FileWriter::Open(
      *schema, arrow::default_memory_pool(), ToArrowStream(sink),
      parquet::WriterProperties::Builder()
          .compression(parquet::Compression::ZSTD)
          ->max_row_group_length(65536)
          ->build(),
      parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  while (const auto batch = next()) {
    Unwrap(writer->WriteRecordBatch(*batch), "the output", Errc::kIo);
  }
  Unwrap(writer->Close(), "the output", Errc::kIo);
}

void WriteArrow(const std::shared_ptr<arrow::Schema>& schema, const NextBatch& next,
                ByteSink& sink) {
  const auto writer = Unwrap(arrow::ipc::MakeFileWriter(ToArrowStream(sink), schema));
  while (const auto batch = next()) {
    Unwrap(writer->WriteRecordBatch(*batch), "the output", Errc::kIo);
  }
  Unwrap(writer->Close(), "the output", Errc::kIo);
}

}  // namespace

void WriteRows(const Destination& destination, const std::shared_ptr<arrow::Schema>& schema,
               const NextBatch& next) {
  const std::string format = ChooseFormat(destination);
  OutputSink sink(destination.path);
  if (format == "parquet" || format == "arrow") {
    if (sink.is_terminal()) {
      Fail(Errc::kInvalidArgument, "{} is not for a terminal; add --output FILE", format);
    }
    (format == "parquet" ? WriteParquet : WriteArrow)(schema, next, sink);
  } else if (format == "csv") {
    TextWriter(*schema, sink).Csv(next);
  } else if (format == "jsonl") {
    TextWriter(*schema, sink).JsonLines(next);
  } else {
    TextWriter(*schema, sink).Table(next);
  }
  sink.Finish();
}

void WriteRows(const Destination& destination, const arrow::Table& rows) {
  arrow::TableBatchReader reader(rows);
  WriteRows(destination, rows.schema(), [&] { return Unwrap(reader.Next()); });
}

void Print(std::string_view text) { Put(stdout, text, "standard output"); }

}  // namespace lakevec::cli
