// The one file that knows every storage back end. file_system.h says how to add one.
#include "lakevec/io/file_system.h"
#include "lakevec/io/s3_file_system.h"

namespace lakevec {

std::shared_ptr<FileSystem> FileSystemFor(std::string_view location,
                                          const StorageOptions& options) {
  return IsS3Location(location) ? S3FileSystem(options) : LocalFileSystem();
}

}  // namespace lakevec
