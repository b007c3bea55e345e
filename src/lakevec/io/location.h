// What a path or a URI means. Every path that lakevec is given passes through ResolveLocation, once
// and when it is given, so that a later change of the working directory cannot move it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lakevec {

// Who wrote a path, which decides what "~" and "%" mean in it.
enum class PathSource {
  kUser,      // A leading ~ or ~user is a home folder, and a file: URI has percent-escapes.
  kMetadata,  // A manifest or a split. As in Hadoop's paths, each character stands for itself.
};

// An absolute local path, or s3://bucket/key with its scheme (s3, s3a or s3n) in lower case. The
// result has no trailing slash, and resolves to itself. Any other scheme throws kUnsupported. No
// message repeats a URI, which may hold a secret.
std::string ResolveLocation(std::string_view location, PathSource source = PathSource::kUser);

// As ResolveLocation, but an S3 location throws kUnsupported too.
std::string ResolveLocalPath(std::string_view location, PathSource source = PathSource::kUser);

bool IsS3Location(std::string_view location);

// The home folder of `user`, or of this process's user if that is empty.
std::optional<std::string> HomeFolder(const std::string& user = "");

}  // namespace lakevec
