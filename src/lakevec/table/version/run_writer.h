// Writes merged rows as the data files of one sorted run. One thread calls a RunWriter, which
// writes several files in parallel.
#pragma once

#include <functional>
#include <vector>

#include "lakevec/table/files/new_files.h"
#include "lakevec/table/version/bucket_layout.h"

namespace lakevec {

// A changelog file is a data file under another name, in which a key may repeat.
enum class FileRole { kData, kChangelog };

class RunWriter {
 public:
  // Returns the stored rows of keys `begin` to `end`. It is called from several threads.
  using Producer = std::function<Columns(size_t begin, size_t end)>;
  // Estimates the memory that producing one key takes. It is called from the caller's thread.
  using Sizer = std::function<size_t(size_t key)>;

  // `row_bytes` estimates the size of a row in a file. The other arguments must outlive the writer.
  RunWriter(Context& context, const BucketLayout& bucket, NewFiles& new_files, size_t row_bytes,
            FileRole role = FileRole::kData);

  // The number of keys that gives every thread one full file to write.
  size_t keys_per_round() const { return file_rows_ * context_.threads(); }

  // Writes `keys` keys, which follow those of earlier calls, as files of even size.
  void Write(size_t keys, const Sizer& bytes_of, const Producer& produce);

  // The files written so far, in key order, marked as appended at level 0.
  const std::vector<ManifestEntry>& entries() const { return entries_; }

 private:
  Context& context_;
  const BucketLayout& bucket_;
  NewFiles& new_files_;
  FileRole role_;
  size_t file_rows_;
  size_t group_bytes_;
  std::vector<ManifestEntry> entries_;
};

}  // namespace lakevec
