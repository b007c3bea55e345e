#include "lakevec/ingest/files/input_files.h"

#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/iterator.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "lakevec/base/context.h"
#include "lakevec/base/text.h"
#include "lakevec/ingest/files/hive_folders.h"
#include "lakevec/ingest/files/matrix_input.h"
#include "lakevec/ingest/files/parquet_input.h"
#include "lakevec/ingest/files/saved_dataset.h"
#include "lakevec/ingest/files/text_input.h"
#include "lakevec/ingest/text/decoding.h"
#include "lakevec/io/arrow_files.h"

namespace lakevec {
namespace {

constexpr int kMaxFolderDepth = 32;

arrow::ipc::IpcReadOptions IpcOptions() {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  return options;
}

InputBatches OpenArrowFile(const ByteSourcePtr& source) {
  const auto file =
      Readable(arrow::ipc::RecordBatchFileReader::Open(ToArrowFile(source), IpcOptions()));
  auto next = [=, number = 0]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
    if (number == file->num_record_batches()) return nullptr;
    source->ReleasePages({0, source->size()});
    return file->ReadRecordBatch(number++);
  };
  return {Readable(arrow::RecordBatchReader::MakeFromIterator(
              arrow::MakeFunctionIterator(std::move(next)), file->schema())),
          false, Readable(file->CountRows())};
}

void RefuseKnownFormats(std::string_view head) {
  using Signature = std::pair<std::string_view, const char*>;
  for (const auto& [magic, what] :
       {Signature{"PK\3\4", "a ZIP archive, as .npz, .xlsx and .pt files are"},
        Signature{"\x89HDF", "HDF5"}, Signature{"\x80\4", "a pickle"},
        Signature{"\x80\5", "a pickle"}, Signature{"\xD0\xCF\x11\xE0", "an .xls workbook"}}) {
    Require(!head.starts_with(magic), "the file is {}; save it as Parquet, CSV, JSON or .npy",
            what);
  }
}

// Whether folders and patterns skip this name, as they do _SUCCESS and .crc files.
bool IsHidden(const std::string& name) {
  return name.starts_with('.') || (name.starts_with('_') && !IsPartitionFolder(name));
}

class InputFinder {
 public:
  explicit InputFinder(const ReadOptions& options) : options_(options) {}

  void Add(const std::string& given) {
    if (given == "-") return AddPipe("standard input", given);
    files_ = FileSystemFor(given, options_.storage);
    // Wildcards are sought below the deepest folder that exists, so a "[" in the name of the
    // working directory or of the home folder is none.
    std::string path = ResolveLocation(given);
    std::vector<std::string> patterns;
    while (path.find_first_of("*?[") != path.npos && (files_->remote() || !files_->Stat(path))) {
      patterns.insert(patterns.begin(), path.substr(path.rfind('/') + 1));
      path = ParentOf(path);
    }
    path = files_->Resolve(path, PathSource::kUser);
    root_length_ = path.size();
    const size_t before = out_.size();
    if (!patterns.empty()) {
      Match(path, patterns, 0);
      if (out_.size() == before) Fail(Errc::kNotFound, "no file matches {}", given);
      return;
    }
    std::error_code ignored;
    if (!files_->remote() && std::filesystem::is_other(path, ignored)) return AddPipe(given, path);
    if (IsFile(path)) return AddFile(given, path);
    if (files_->List(path).empty() && !files_->Stat(path))
      Fail(Errc::kNotFound, "{}: there is no such file", given);
    AddFolder(given, path, 0);
    Require(out_.size() > before, "{} holds no files", given);
  }

  std::vector<Input> Finish() {
    std::vector<std::vector<FolderColumn>> columns = FolderColumns(found_);
    for (size_t i = 0; i < out_.size(); ++i) out_[i].folder_columns = std::move(columns[i]);
    return std::move(out_);
  }

 private:
  void AddFolder(const std::string& given, const std::string& path, int depth) {
    CheckCancellation();
    const std::vector<std::string> names = files_->List(path);
    if (const auto saved = SavedDatasetFiles(*files_, path, names)) {
      for (const std::string& file : *saved) AddFile(file, file);
      return;
    }
    Require(std::ranges::count(names, "_delta_log") == 0,
            "{} is a Delta table, whose files may hold deleted rows; read it with a Delta reader",
            given);
    for (const std::string& name : names) {
      if (IsHidden(name)) continue;
      const std::string child = path + "/" + name;
      if (IsFile(child)) {
        AddFile(child, child);
        continue;
      }
      Require(IsPartitionFolder(name) && depth < kMaxFolderDepth,
              "{} holds the folder '{}'; name the files to read, as in '{}/**/*.parquet'", given,
              name, given);
      AddFolder(given, child, depth + 1);
    }
  }

  bool IsFile(const std::string& path) const {
    const std::optional<FileStatus> status = files_->Stat(path);
    return status && !status->is_folder;
  }

  void Match(const std::string& path, std::span<const std::string> patterns, int depth) {
    CheckCancellation();
    if (patterns.empty()) {
      if (IsFile(path)) AddFile(path, path);
      return;
    }
    const bool deep = patterns[0] == "**";
    if (deep) Match(path, patterns.subspan(1), depth);
    for (const std::string& name :
         depth < kMaxFolderDepth ? files_->List(path) : std::vector<std::string>()) {
      if ((IsHidden(name) && !IsHidden(patterns[0])) ||
          (name != patterns[0] && fnmatch(patterns[0].c_str(), name.c_str(), 0) != 0))
        continue;
      Match(path + "/" + name, patterns.subspan(deep ? 0 : 1), depth + 1);
    }
  }

  void AddFile(const std::string& name, const std::string& path) {
    found_.push_back({path, root_length_});
    out_.push_back({name,
                    [path, files = files_, options = options_] {
                      return OpenFile(files->Open(path), path, options);
                    },
                    options_});
  }

  // A pipe can be read only once, so it is spooled at the first open, and later opens share the
  // copy.
  void AddPipe(const std::string& name, const std::string& path) {
    const auto open = [path, options = options_, spooled = std::make_shared<ByteSourcePtr>()] {
      if (!*spooled) *spooled = SpoolPipe(path);
      return OpenFile(*spooled, path, options);
    };
    found_.emplace_back();
    out_.push_back({name, open, options_});
  }

  const ReadOptions& options_;
  std::vector<Input> out_;
  std::vector<FoundFile> found_;  // One for each of `out_`.
  std::shared_ptr<FileSystem> files_;
  size_t root_length_ = 0;  // FoundFile::root_length for the path being expanded.
};

}  // namespace

std::vector<std::string> ReadLines(const std::string& path, const ReadOptions& options) {
  const Blob contents =
      WithErrorContext(path, [&] { return AsUtf8(SpoolPipe(path), options.encoding)->ReadAll(); });
  std::string_view text = contents.bytes;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Require(!Trim(text).starts_with("{\"") && !Trim(text).starts_with("[\""),
          "{} is JSON; expected plain text, with a query on each line", path);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!Trim(line).empty()) lines.emplace_back(line);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

InputBatches OpenFile(ByteSourcePtr source, std::string name, ReadOptions options) try {
  name = Lower(name);
  const auto named = [&](const std::string& extension) {
    return name.ends_with("." + extension) || name.ends_with("." + extension + ".gz");
  };
  for (const char* format : {"fvecs", "bvecs", "ivecs"}) {
    if (options.format.empty() && named(format)) options.format = format;
  }
  // An .fvecs file starts with a dimension, which can look like a codec's magic bytes.
  if (!name.ends_with("vecs")) source = Decompressed(source);
  Require(source->size() > 0, "the file is empty");
  if (options.format.ends_with("vecs")) return OpenVecs(source, options.format);

  const Blob head = source->Read(0, std::min<uint64_t>(source->size(), 8));
  if (head.bytes.starts_with("PAR1")) return OpenParquet(source);
  if (head.bytes.starts_with("ARROW1")) return OpenArrowFile(source);
  if (head.bytes.starts_with("\xFF\xFF\xFF\xFF")) {
    return {Readable(arrow::ipc::RecordBatchStreamReader::Open(ToArrowFile(source), IpcOptions()))};
  }
  if (head.bytes.starts_with(kNpyMagic)) return OpenNpy(source);
  if (const std::string_view format = GuessVecs(*source); !format.empty())
    return OpenVecs(source, format);
  RefuseKnownFormats(head.bytes);
  if (options.format.empty() && (named("csv") || named("tsv"))) options.format = "csv";
  if (options.format.empty() && (named("json") || named("jsonl") || named("ndjson"))) {
    options.format = "json";
  }
  return OpenText(source, options);
} catch (...) {
  RethrowForeign(kUnreadable, Errc::kInvalidArgument);
}

std::vector<Input> FileInputs(std::span<const std::string> paths, const ReadOptions& options) {
  InputFinder finder(options);
  for (const std::string& path : paths) finder.Add(path);
  return finder.Finish();
}

}  // namespace lakevec
