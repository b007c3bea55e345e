#include "lakevec/table/version/run_writer.h"

#include <algorithm>

#include "lakevec/base/bytes.h"
#include "lakevec/table/files/data_file_writer.h"

namespace lakevec {
namespace {

constexpr size_t kMaxFileRows = 4 << 20;  // A file's keys are one cache entry, which this bounds.
// Fetching one value decodes its whole row group's column, so groups are small.
constexpr size_t kMaxGroupBytes = 32 << 20;
constexpr size_t kMaxGroupRows = 32768;

}  // namespace

RunWriter::RunWriter(Context& context, const BucketLayout& bucket, NewFiles& new_files,
                     size_t row_bytes)
    : context_(context),
      bucket_(bucket),
      new_files_(new_files),
      row_bytes_(std::max<size_t>(row_bytes, 1)) {
  const size_t target = bucket.definition()->options.target_file_bytes;
  const size_t group_bytes = std::min(
      kMaxGroupBytes, context.memory().ShareFor(share::kOutputRowGroups) / context.threads());
  file_rows_ = std::clamp<size_t>(target / row_bytes_, 1, kMaxFileRows);
  group_rows_ = std::clamp<size_t>(group_bytes / row_bytes_, 1, kMaxGroupRows);
}

void RunWriter::Write(size_t keys, const Producer& produce) {
  if (keys == 0) return;
  const Definition& definition = *bucket_.definition();
  size_t files = CeilDiv(keys, file_rows_);
  // Rounding up to a multiple of the thread count leaves no thread idle.
  if (files > context_.threads()) files = RoundUp(files, context_.threads());
  const size_t rows_each = CeilDiv(keys, files);
  std::vector<ManifestEntry> written(CeilDiv(keys, rows_each),
                                     {false, bucket_.id(), definition.buckets});
  for (ManifestEntry& entry : written) {
    entry.file.name = new_files_.Name(definition.options.data_file_prefix) + ".parquet";
  }
  context_.ParallelRanges(keys, rows_each, [&](size_t begin, size_t end) {
    const Reservation memory(context_.memory(), 2 * std::min(group_rows_, keys) * row_bytes_,
                             "writing a data file");
    DataFileMeta& meta = written[begin / rows_each].file;
    const std::string name = meta.name;
    const std::string path = bucket_.store().DataPath(definition, bucket_.id(), meta);
    const auto sink = new_files_.Create(path);
    DataFileWriter writer(definition, *sink);
    for (size_t first = begin; first < end; first += group_rows_) {
      const size_t last = std::min(end, first + group_rows_);
      context_.Check();
      SplitOnOverflow(first, last,
                      [&](size_t from, size_t to) { writer.Append(produce(from, to)); });
      context_.Advance(last - first);
    }
    meta = writer.Finish();
    meta.name = name;
    if (meta.rows == 0) new_files_.Discard(path);
  });
  std::ranges::copy_if(written, std::back_inserter(entries_),
                       [](const ManifestEntry& entry) { return entry.file.rows > 0; });
}

}  // namespace lakevec
