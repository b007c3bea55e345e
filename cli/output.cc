#include "output.h"

#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <system_error>

#include "lakevec/engine/support.h"
#include "plain_rows.h"
#include "text_writer.h"

namespace lakevec::cli {
namespace {

void Put(std::FILE* file, std::string_view bytes, std::string_view name) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size() || std::fflush(file) != 0) {
    if (errno == EPIPE) std::_Exit(128 + SIGPIPE);  // The reader has all that it wants.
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
  std::optional<size_t> width() const { return TerminalWidth(fileno(file_)); }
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
      {".csv", "csv"},     {".tsv", "tsv"},       {".json", "json"},
      {".jsonl", "jsonl"}, {".ndjson", "jsonl"},  {".parquet", "parquet"},
      {".arrow", "arrow"}, {".feather", "arrow"}, {".txt", "table"}};
  const auto found =
      formats.find(Lower(std::filesystem::path(destination.path).extension().string()));
  if (found != formats.end()) return found->second;
  Fail(Errc::kInvalidArgument, "the name {} does not tell a format; add --format",
       destination.path);
}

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
  const PlainRows rows = ToPlainRows(format, *schema, next);
  OutputSink sink(destination.path.empty() ? "" : ResolveLocalPath(destination.path));
  if (format == "parquet" || format == "arrow") {
    if (sink.is_terminal()) {
      Fail(Errc::kInvalidArgument, "{} is not for a terminal; add --output FILE", format);
    }
    (format == "parquet" ? WriteParquet : WriteArrow)(rows.schema, rows.next, sink);
  } else if (format == "table") {
    WriteTable(*rows.schema, rows.next, sink.width(), sink);
  } else if (format == "json" || format == "jsonl") {
    WriteJson(*rows.schema, rows.next, /*as_array=*/format == "json", sink);
  } else {
    WriteCsv(*rows.schema, rows.next,
             {.delimiter = format == "tsv" ? '\t' : ',',
              .for_spreadsheet = format == "spreadsheet",
              .for_terminal = sink.is_terminal()},
             sink);
  }
  sink.Finish();
}

void WriteRows(const Destination& destination, const arrow::Table& rows) {
  arrow::TableBatchReader reader(rows);
  WriteRows(destination, rows.schema(), [&] { return Unwrap(reader.Next()); });
}

void Print(std::string_view text) { Put(stdout, text, "standard output"); }

}  // namespace lakevec::cli
