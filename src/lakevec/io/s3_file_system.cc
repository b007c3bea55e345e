#include "lakevec/io/s3_file_system.h"

#include <algorithm>
#include <set>

#include "lakevec/base/bytes.h"
#include "lakevec/base/context.h"
#include "lakevec/base/error.h"
#include "lakevec/base/parallel_io.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/base/text.h"
#include "lakevec/io/disk_cache.h"
#include "lakevec/io/s3_client.h"
#include "lakevec/io/xml.h"

namespace lakevec {
namespace {

// Open's first read. Nearly every file of unknown size is smaller, and so takes one request.
constexpr uint64_t kFirstReadBytes = 1 << 20;
constexpr size_t kPartsAtOnce = 4;
constexpr size_t kMostParts = 10'000;  // S3's limit for one upload.
constexpr const char* kIfAbsent = "If-None-Match: *";

struct Piece {
  std::string bytes;  // Fewer than were asked for, if the file ends.
  uint64_t file_size;
};

Piece ReadPiece(S3Client& client, const std::string& path, ByteRange range) {
  HttpResponse reply =
      client.Call({.action = "read",
                   .method = "GET",
                   .path = path,
                   .headers = {fmt::format("Range: bytes={}-{}", range.offset, range.end() - 1)},
                   .outcomes = {416}});
  if (reply.status == 416) {  // The file ends before the range.
    const HttpResponse head = client.Call({"examine", "HEAD", path});
    return {"", static_cast<uint64_t>(ParseInt(head.Header("content-length")).value_or(0))};
  }
  ReadMeter::Count(1, reply.body.size());
  if (reply.status != 206) {  // A server may ignore Range and send the whole file.
    return {reply.body.substr(std::min(range.offset, reply.body.size()), range.size),
            reply.body.size()};
  }
  const std::string sent = reply.Header("content-range");
  const std::optional<int64_t> size = ParseInt(sent.substr(sent.rfind('/') + 1));
  if (!size || !sent.starts_with(fmt::format("bytes {}-", range.offset))) {
    Fail(Errc::kIo, "cannot read {}: the store sent another range, '{}'", path, sent);
  }
  return {std::move(reply.body), static_cast<uint64_t>(*size)};
}

class S3Source final : public ByteSource {
 public:
  S3Source(std::shared_ptr<S3Client> client, const std::string& path, uint64_t size)
      : ByteSource(path, size, /*remote=*/true), client_(std::move(client)) {}

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    Piece piece = ReadPiece(*client_, name(), {offset, length});
    CheckFileSize(name(), piece.file_size, size());
    if (piece.bytes.size() != length) {
      Fail(Errc::kIo, "cannot read {}: the store sent {} bytes of {}", name(), piece.bytes.size(),
           length);
    }
    piece.bytes.shrink_to_fit();  // The memory cache counts the size, not the capacity.
    return Blob::Own(std::move(piece.bytes));
  }

  std::shared_ptr<S3Client> client_;
};

// One put for a small file, and an upload in parts for a large one. All parts but the last have one
// size, since R2 accepts no others.
class S3Sink final : public ByteSink {
 public:
  S3Sink(std::shared_ptr<S3Client> client, std::string path)
      : client_(std::move(client)), path_(std::move(path)) {}
  ~S3Sink() override {
    if (upload_.empty()) return;
    CleanUp([&] { client_->Call({"abandon", "DELETE", path_, {{"uploadId", upload_}}}); });
  }

  void Append(std::string_view bytes) override {
    size_ += bytes.size();
    while (!bytes.empty()) {
      const size_t full = kPartsAtOnce * part_bytes();
      if (buffer_.size() == full) {
        SendParts();
        continue;
      }
      const std::string_view some = bytes.substr(0, full - buffer_.size());
      buffer_ += some;
      bytes.remove_prefix(some.size());
    }
  }

  void Finish() override {
    if (upload_.empty() && buffer_.size() <= part_bytes()) {
      client_->Call({.action = "write", .method = "PUT", .path = path_, .body = buffer_});
      return;
    }
    SendParts();
    std::string parts = "<CompleteMultipartUpload>";
    for (size_t i = 0; i < etags_.size(); ++i) {
      parts +=
          fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", i + 1, etags_[i]);
    }
    parts += "</CompleteMultipartUpload>";
    // A 404 may mean that an earlier attempt completed the upload and its reply was lost, so the
    // file's size decides.
    if (!client_->Call({"write", "POST", path_, {{"uploadId", upload_}}, {}, parts, {404}}).ok()) {
      CheckFileSize(path_, ReadPiece(*client_, path_, {0, 1}).file_size, size_);
    }
    upload_.clear();
  }

 private:
  size_t part_bytes() const { return client_->part_bytes(); }

  void SendParts() {
    if (upload_.empty()) {
      const XmlDocument reply(client_->Call({"write", "POST", path_, {{"uploads", ""}}}).body);
      upload_ = reply.Text("UploadId");
      if (upload_.empty()) Fail(Errc::kIo, "cannot write {}: the store began no upload", path_);
    }
    const size_t each = part_bytes();
    const size_t first = etags_.size();
    etags_.resize(first + CeilDiv(buffer_.size(), each));
    if (etags_.size() > kMostParts) {
      Fail(Errc::kUnsupported,
           "cannot write {}: it needs more than {} parts of {}; raise the storage option part_size",
           path_, kMostParts, FormatBytes(each));
    }
    ParallelIo(true, etags_.size() - first, [&](size_t i) {
      const S3Request put{
          .action = "write",
          .method = "PUT",
          .path = path_,
          .query = {{"partNumber", std::to_string(first + i + 1)}, {"uploadId", upload_}},
          .body = std::string_view(buffer_).substr(i * each, each)};
      etags_[first + i] = client_->Call(put).Header("etag");
    });
    buffer_.clear();
  }

  std::shared_ptr<S3Client> client_;
  std::string path_;
  std::string buffer_;
  uint64_t size_ = 0;
  std::string upload_;
  std::vector<std::string> etags_;
};

class S3ObjectStore final : public FileSystem {
 public:
  explicit S3ObjectStore(const StorageOptions& options)
      : client_(std::make_shared<S3Client>(options)) {}

  // No message repeats the location, since what is wrong with it may be a secret.
  std::string Resolve(std::string_view given, PathSource source) const override {
    if (!IsS3Location(given)) {
      Fail(Errc::kUnsupported, "a table on S3 cannot name a file that is elsewhere");
    }
    std::string location = ResolveLocation(given, source);
    const S3Path path(location);
    Require(!path.bucket.empty() && EncodeUrl(path.bucket) == path.bucket &&
                path.key.find('?') == path.key.npos,
            "an S3 location is s3://bucket/path; give credentials and an endpoint as storage "
            "options");
    for (const char* step : {"//", "/./", "/../"}) {
      Require(path.key.empty() || ("/" + path.key + "/").find(step) == std::string::npos,
              "an S3 location cannot hold '{}'", step);
    }
    return location;
  }

  bool remote() const override { return true; }

  std::optional<FileStatus> Stat(const std::string& path) override {
    if (S3Path(path).key.empty()) return FileStatus{.is_folder = true};
    const HttpResponse reply =
        client_->Call({.action = "examine", .method = "HEAD", .path = path, .outcomes = {404}});
    if (!reply.ok()) return std::nullopt;
    const int64_t modified = ParseHttpDate(reply.Header("last-modified"));
    const std::optional<int64_t> size = ParseInt(reply.Header("content-length"));
    if (modified < 0 || modified > std::numeric_limits<uint32_t>::max() || !size) {
      Fail(Errc::kIo, "cannot examine {}: the store gave no size or time", path);
    }
    // S3 gives whole seconds. Taking the second's end means that no file looks too old.
    return FileStatus{static_cast<uint64_t>(*size), modified * 1'000'000'000 + 999'999'999, false,
                      reply.Header("etag")};
  }

  std::map<std::string, FileStatus> ListTree(const std::string& folder) override {
    std::map<std::string, FileStatus> files;
    bool has_statuses = true;
    ForEachListingPage(folder, {}, [&](const XmlDocument& page, const std::string& prefix) {
      const std::vector<std::string> keys = page.Texts("Key");
      const std::vector<std::string> sizes = page.Texts("Size");
      const std::vector<std::string> etags = page.Texts("ETag");
      has_statuses &= sizes.size() == keys.size() && etags.size() == keys.size();
      for (size_t i = 0; has_statuses && i < keys.size(); ++i) {
        if (!keys[i].starts_with(prefix) || keys[i].ends_with('/')) continue;
        const auto size = static_cast<uint64_t>(ParseInt(sizes[i]).value_or(0));
        files[keys[i].substr(prefix.size())] = {.size = size, .etag = etags[i]};
      }
    });
    return has_statuses ? files : FileSystem::ListTree(folder);
  }

  std::vector<std::string> List(const std::string& folder) override {
    std::set<std::string> names;
    const auto add_names = [&](const XmlDocument& page, const std::string& prefix) {
      for (const char* element : {"Key", "Prefix"}) {
        for (const std::string& key : page.Texts(element)) {
          if (key.size() <= prefix.size() || !key.starts_with(prefix)) continue;
          names.insert(key.substr(prefix.size(), key.find('/', prefix.size()) - prefix.size()));
        }
      }
    };
    ForEachListingPage(folder, "/", add_names);
    for (const char* step : {"", ".", ".."}) names.erase(step);
    return {names.begin(), names.end()};
  }

  std::shared_ptr<const ByteSource> Open(const std::string& path) override {
    Piece start = ReadPiece(*client_, path, {0, kFirstReadBytes});
    if (start.bytes.size() < start.file_size) {
      return std::make_shared<S3Source>(client_, path, start.file_size);
    }
    return MemorySource(path, Blob::Own(std::move(start.bytes)));
  }

  std::shared_ptr<const ByteSource> OpenSized(const std::string& path, uint64_t size) override {
    return ThroughDiskCache(std::make_shared<S3Source>(client_, path, size), client_->endpoint());
  }

  std::unique_ptr<ByteSink> Create(const std::string& path) override {
    CheckConditionalPuts(path);
    return std::make_unique<S3Sink>(client_, path);
  }

  void Copy(const std::string& from, const std::string& to) override {
    CheckConditionalPuts(to);
    const S3Path source(from);
    const std::string header =
        fmt::format("x-amz-copy-source: /{}/{}", source.bucket, EncodeUrl(source.key, "/"));
    const S3Request copy{.action = "write",
                         .method = "PUT",
                         .path = to,
                         .headers = {header},
                         .outcomes = {400, 404, 501},
                         .is_copy = true};
    // Falls back to reading and writing: S3 refuses to copy a file above 5 GiB, and if the source
    // is missing, the read's error names the right file.
    if (!client_->Call(copy).ok()) FileSystem::Copy(from, to);
  }

  void SyncFolder(const std::string& /*folder*/) override {}

  bool CreateIfAbsent(const std::string& path, std::string_view contents) override {
    CheckConditionalPuts(path);
    const HttpResponse reply =
        client_->Call({"create", "PUT", path, {}, {kIfAbsent}, contents, {412}});
    // A 412 may come from this call's own first attempt, since libcurl and proxies repeat requests
    // silently. Equal contents therefore count as success.
    return reply.ok() || Open(path)->ReadAll().bytes == contents;
  }

  void Overwrite(const std::string& path, std::string_view contents) override {
    client_->Call({.action = "replace", .method = "PUT", .path = path, .body = contents});
  }

  void Remove(const std::string& path) override {
    if (S3Path(path).key.empty()) return;  // An empty key would delete the bucket.
    client_->Call({.action = "remove", .method = "DELETE", .path = path, .outcomes = {404}});
  }

 private:
  // Calls visit(page, prefix) for each page of a listing, whose keys start with that prefix.
  // Without a `delimiter`, the listing includes all folders below.
  void ForEachListingPage(
      const std::string& folder, const std::string& delimiter,
      const std::function<void(const XmlDocument&, const std::string&)>& visit) const {
    std::string prefix = S3Path(folder).key;
    if (!prefix.empty()) prefix += '/';
    S3Request request{.action = "list",
                      .method = "GET",
                      .path = folder,
                      .query = {{"list-type", "2"}, {"prefix", prefix}},
                      .to_bucket = true};
    if (!delimiter.empty()) request.query["delimiter"] = delimiter;
    for (std::set<std::string> tokens;;) {
      const XmlDocument page(client_->Call(request).body);
      visit(page, prefix);
      const bool whole = page.root_name() == "ListBucketResult";
      if (whole && page.Text("IsTruncated") == "false") break;
      const std::string token = page.Text("NextContinuationToken");
      if (!whole || token.empty() || !tokens.insert(token).second) {
        Fail(Errc::kIo, "cannot list {}: the store's listing is incomplete", folder);
      }
      request.query["continuation-token"] = token;
    }
  }

  // Once for each bucket, puts a draft twice with If-None-Match. The second put must fail.
  void CheckConditionalPuts(const std::string& path) {
    const std::string bucket = S3Path(path).bucket;
    const std::lock_guard lock(mutex_);
    if (tested_.contains(bucket)) return;
    const std::string probe = DraftName(path);
    const S3Request put{"write", "PUT", probe, {}, {kIfAbsent}, {}, {412, 501}};
    client_->Call(put);
    const bool refused = client_->Call(put).status == 412;
    CleanUp([&] { Remove(probe); });
    if (!refused) {
      Fail(Errc::kUnsupported,
           "the store of bucket '{}' ignores If-None-Match, so two writers could overwrite each "
           "other's commits; lakevec only reads there",
           bucket);
    }
    tested_.insert(bucket);
  }

  const std::shared_ptr<S3Client> client_;
  std::mutex mutex_;  // Guards `tested_`.
  std::set<std::string> tested_;
};

}  // namespace

std::shared_ptr<FileSystem> S3FileSystem(const StorageOptions& options) {
  return std::make_shared<S3ObjectStore>(options);
}

}  // namespace lakevec
