#include "lakevec/table/version/run_writer.h"

#include <algorithm>

#include "lakevec/base/bytes.h"
#include "lakevec/table/files/data_file_writer.h"
#include "lakevec/table/parquet/columnar_file.h"

namespace lakevec {
namespace {

constexpr size_t kMaxFileRows = 4 << 20;  // A file's keys are one cache entry, which this bounds.
// A row group is built in memory, and a short column of it is decoded whole, so groups are small.
constexpr size_t kMaxGroupBytes = 32 << 20;
constexpr size_t kMaxGroupRows = 32768;

}  // namespace

RunWriter::RunWriter(Context& context, const BucketLayout& bucket, NewFiles& new_files,
                     size_t row_bytes, FileRole role)
    : context_(context), bucket_(bucket), new_files_(new_files), role_(role) {
  const size_t target = bucket.definition()->options.target_file_bytes;
  group_bytes_ = std::min(kMaxGroupBytes,
                          context.memory().ShareFor(share::kOutputRowGroups) / context.threads());
  const size_t footer_bytes_per_group = bucket.definition()->stored.size() * kFooterBytesPerChunk;
  const size_t most_groups = CeilDiv(context.memory().ShareFor(share::kOutputFooters),
                                     context.threads() * footer_bytes_per_group);
  const size_t file_bytes = std::min(target, most_groups * group_bytes_);
  file_rows_ = std::clamp<size_t>(file_bytes / std::max<size_t>(row_bytes, 1), 1, kMaxFileRows);
}

void RunWriter::Write(size_t keys, const Sizer& bytes_of, const Producer& produce) {
  if (keys == 0) return;
  const Definition& definition = *bucket_.definition();
  size_t files = CeilDiv(keys, file_rows_);
  // Rounding up to a multiple of the thread count leaves no thread idle.
  if (files > context_.threads()) files = RoundUp(files, context_.threads());
  const size_t rows_each = CeilDiv(keys, files);
  std::vector<ManifestEntry> written(CeilDiv(keys, rows_each),
                                     {false, bucket_.id(), definition.buckets});
  const std::string& prefix = role_ == FileRole::kData ? definition.options.data_file_prefix
                                                       : definition.options.changelog_file_prefix;
  for (ManifestEntry& entry : written) entry.file.name = new_files_.Name(prefix) + ".parquet";
  std::vector<std::vector<BatchRange>> groups;  // By file.
  for (size_t first = 0; first < keys; first += rows_each) {
    groups.push_back(CutIntoBatches(first, std::min(keys, first + rows_each), kMaxGroupRows,
                                    group_bytes_, bytes_of));
  }
  context_.ParallelFor(written.size(), [&](size_t file) {
    const size_t largest = std::ranges::max(groups[file], {}, &BatchRange::bytes).bytes;
    const Reservation memory(context_.memory(), 2 * largest, "writing a data file");
    DataFileMeta& meta = written[file].file;
    const std::string name = meta.name;
    const std::string path = bucket_.store().DataPath(definition, bucket_.id(), meta);
    const auto sink = new_files_.Create(path);
    DataFileWriter writer(definition, *sink);
    for (const BatchRange& group : groups[file]) {
      context_.Check();
      SplitOnOverflow(group.begin, group.end,
                      [&](size_t from, size_t to) { writer.Append(produce(from, to)); });
      context_.Advance(group.end - group.begin);
    }
    meta = writer.Finish();
    meta.name = name;
    if (meta.rows == 0) new_files_.Discard(path);
  });
  std::ranges::copy_if(written, std::back_inserter(entries_),
                       [](const ManifestEntry& entry) { return entry.file.rows > 0; });
}

}  // namespace lakevec
