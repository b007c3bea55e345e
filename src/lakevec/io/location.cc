#include "lakevec/io/location.h"

#include <arrow/util/uri.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

constexpr size_t kPasswdEntryBytes = 64 << 10;

bool IsS3Scheme(std::string_view scheme) {
  return scheme == "s3" || scheme == "s3a" || scheme == "s3n";
}

// The URI scheme in lower case, or empty for a plain path. One slash after the colon is enough,
// since Python's pathlib turns "gs://bucket" into "gs:/bucket". A name such as "12:30.csv" has no
// scheme.
std::string SchemeOf(std::string_view location) {
  const std::string_view first = location.substr(0, location.find('/'));
  const size_t colon = first.find(':');
  if (colon == first.npos) return "";
  const std::string scheme = Lower(first.substr(0, colon));
  return first.ends_with(':') || scheme == "file" || IsS3Scheme(scheme) ? scheme : "";
}

[[noreturn]] void RefuseScheme(const std::string& scheme) {
  Fail(Errc::kUnsupported, "{}:// locations are not supported here", Printable(scheme));
}

bool PathExists(std::string_view path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// `rest` is what follows "file:".
std::string PathOfFileUri(std::string_view rest, PathSource source) {
  const bool has_host = rest.starts_with("//");
  const size_t start = has_host ? rest.find('/', 2) : 0;
  const std::string host = has_host ? Lower(rest.substr(2, start - 2)) : "";
  Require(rest.starts_with('/') && start != rest.npos && (host.empty() || host == "localhost"),
          "a file: URI must name an absolute path on this machine, as file:///data/items does");
  const std::string_view path = rest.substr(start);
  const size_t escape = path.rfind('%');
  if (source == PathSource::kMetadata || escape == path.npos) return std::string(path);
  // Hadoop prints file:/a%20b for a folder with just that name, and java.io.File prints it for
  // "/a b". Only the disk can tell which was meant.
  if (!has_host && PathExists(path.substr(0, path.find('/', escape)))) return std::string(path);
  return arrow::util::UriUnescape(path);
}

std::string ExpandTilde(std::string_view path) {
  if (!path.starts_with('~')) return std::string(path);
  const std::string_view first = path.substr(0, path.find('/'));
  if (const auto home = HomeFolder(std::string(first.substr(1)))) {
    return *home + std::string(path.substr(first.size()));
  }
  Require(first != "~" && PathExists(first),
          "the home folder {0} is unknown; for a file or folder of that name, write ./{0}",
          Printable(first));
  return std::string(path);
}

// Keeps "..", since what that means after a symbolic link is for the system to say.
std::string AbsolutePath(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) Fail(Errc::kIo, "cannot resolve {}: {}", path, error.message());
  std::string tidy;
  for (const std::filesystem::path& step : absolute.relative_path()) {
    if (!step.empty() && step != ".") tidy.append("/").append(step.native());
  }
  return tidy.empty() ? "/" : tidy;
}

// `rest` is what follows the scheme's colon.
std::string S3Location(const std::string& scheme, std::string_view rest) {
  Require(rest.starts_with('/'), "an S3 location is s3://bucket/path");
  rest.remove_prefix(rest.starts_with("//") ? 2 : 1);
  return fmt::format("{}://{}", scheme, rest.substr(0, rest.find_last_not_of('/') + 1));
}

void CheckPathText(std::string_view path) {
  Require(!path.empty() && path.find('\0') == path.npos,
          "the path is empty or holds a NUL character");
}

}  // namespace

std::string ResolveLocation(std::string_view location, PathSource source) {
  CheckPathText(location);
  const std::string scheme = SchemeOf(location);
  if (scheme.empty()) {
    return AbsolutePath(source == PathSource::kUser ? ExpandTilde(location)
                                                    : std::string(location));
  }
  const std::string_view rest = location.substr(scheme.size() + 1);
  if (IsS3Scheme(scheme)) return S3Location(scheme, rest);
  if (scheme != "file") RefuseScheme(scheme);
  const std::string path = PathOfFileUri(rest, source);
  CheckPathText(path);  // The URI may have held %00.
  return AbsolutePath(path);
}

std::string ResolveLocalPath(std::string_view location, PathSource source) {
  if (IsS3Location(location)) RefuseScheme(SchemeOf(location));
  return ResolveLocation(location, source);
}

bool IsS3Location(std::string_view location) { return IsS3Scheme(SchemeOf(location)); }

std::optional<std::string> HomeFolder(const std::string& user) {
  const char* home = std::getenv("HOME");
  if (user.empty() && home != nullptr && *home != '\0') return home;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(kPasswdEntryBytes);
  if (user.empty()) {
    getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  } else {
    getpwnam_r(user.c_str(), &entry, buffer.data(), buffer.size(), &found);
  }
  if (found == nullptr || *found->pw_dir == '\0') return std::nullopt;
  return found->pw_dir;
}

}  // namespace lakevec
