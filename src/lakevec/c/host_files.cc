#include "lakevec/c/host_files.h"

#include <algorithm>
#include <cstring>

namespace lakevec::c {
namespace {

// Appends are gathered to this size, since Parquet writes a few bytes at a time and a call to the
// host can be expensive.
constexpr size_t kAppendBytes = 1 << 20;

// Owns the host's callbacks, and turns their error codes into exceptions.
class Host {
 public:
  explicit Host(const lakevec_file_system& given) : callbacks(given) {}
  ~Host() {
    if (callbacks.release != nullptr) callbacks.release(callbacks.host);
  }
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  // Calls callback(host, arguments..., error). Returns true if it succeeds and false if it
  // returns the code `outcome`, which the caller expects. Throws for any other code.
  template <typename Callback, typename... Arguments>
  bool Try(int outcome, const char* action, const std::string& path, Callback callback,
           Arguments... arguments) const {
    if (callback == nullptr) {
      Fail(Errc::kUnsupported, "cannot {} {}: the host's file system only reads", action, path);
    }
    lakevec_error error{};
    const int code = callback(callbacks.host, arguments..., &error);
    if (code == LAKEVEC_OK || code == outcome) return code == LAKEVEC_OK;
    // Any other code becomes kIo. One such as kConflict would promise the caller that nothing was
    // committed, which a host cannot know.
    const bool kept = code == LAKEVEC_NOT_FOUND || code == LAKEVEC_CANCELLED ||
                      code == LAKEVEC_OUT_OF_MEMORY || code == LAKEVEC_UNSUPPORTED;
    Fail(kept ? static_cast<Errc>(code) : Errc::kIo, "cannot {} {}: {}", action, path,
         std::string_view(error.message, strnlen(error.message, sizeof(error.message))));
  }

  template <typename... Arguments>
  void Do(const char* action, const std::string& path, Arguments... arguments) const {
    Try(LAKEVEC_OK, action, path, arguments...);
  }

  const lakevec_file_system callbacks;
};

class HostSource final : public ByteSource {
 public:
  HostSource(std::shared_ptr<const Host> host, const std::string& path, uint64_t size)
      : ByteSource(path, size, host->callbacks.is_remote != 0), host_(std::move(host)) {}

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    std::string bytes(length, '\0');
    ReadMeter::Count(1, length);
    host_->Do("read", name(), host_->callbacks.read, name().c_str(), offset, length, bytes.data());
    return Blob::Own(std::move(bytes));
  }

  std::shared_ptr<const Host> host_;
};

class HostSink final : public ByteSink {
 public:
  HostSink(std::shared_ptr<const Host> host, std::string path)
      : host_(std::move(host)), path_(std::move(path)) {
    host_->Do("create", path_, host_->callbacks.create, path_.c_str(), &file_);
  }
  ~HostSink() override {
    lakevec_error ignored{};
    if (open_) host_->callbacks.close(host_->callbacks.host, file_, 0, &ignored);
  }

  void Append(std::string_view bytes) override {
    buffer_ += bytes;
    if (buffer_.size() >= kAppendBytes) Flush();
  }

  void Finish() override {
    Flush();
    open_ = false;
    host_->Do("finish", path_, host_->callbacks.close, file_, 1);
  }

 private:
  void Flush() {
    if (buffer_.empty()) return;
    host_->Do("write", path_, host_->callbacks.append, file_, buffer_.data(), buffer_.size());
    buffer_.clear();
  }

  std::shared_ptr<const Host> host_;
  std::string path_;
  void* file_ = nullptr;
  bool open_ = true;
  std::string buffer_;
};

class HostFiles final : public FileSystem {
 public:
  explicit HostFiles(const lakevec_file_system& callbacks)
      : host_(std::make_shared<Host>(callbacks)), calls_(host_->callbacks) {
    Require(calls_.stat && calls_.list && calls_.read, "a file system needs stat, list and read");
    const int writers =
        !!calls_.create + !!calls_.append + !!calls_.close + !!calls_.put + !!calls_.remove;
    Require(writers == 0 || writers == 5,
            "a file system needs all or none of create, append, close, put and remove");
  }

  std::string Resolve(std::string_view location, PathSource /*source*/) const override {
    Require(!location.empty() && location.find('\0') == location.npos,
            "the path is empty or holds a NUL character");
    return std::string(location.substr(0, std::max<size_t>(1, location.find_last_not_of('/') + 1)));
  }

  // The host must ask for this, since remote files are read and decoded on extra I/O threads, which
  // exceed the number of threads that it has allowed.
  bool remote() const override { return calls_.is_remote != 0; }

  std::optional<FileStatus> Stat(const std::string& path) override {
    lakevec_file_status status{};
    if (!host_->Try(LAKEVEC_NOT_FOUND, "examine", path, calls_.stat, path.c_str(), &status)) {
      return std::nullopt;
    }
    return FileStatus{status.size, status.modified_nanos, status.is_folder != 0};
  }

  std::vector<std::string> List(const std::string& folder) override {
    struct Listing {
      std::vector<std::string> names;
      bool whole = true;
    } listing;
    const auto add = +[](void* names, const char* name) {
      auto& own = *static_cast<Listing*>(names);
      try {
        if (name != nullptr) own.names.emplace_back(name);
      } catch (...) {  // An exception must not unwind through the host's frames.
        own.whole = false;
      }
    };
    host_->Try(LAKEVEC_NOT_FOUND, "list", folder, calls_.list, folder.c_str(), add, &listing);
    if (!listing.whole) throw std::bad_alloc();
    std::erase_if(listing.names,
                  [](const std::string& name) { return name == "." || name == ".."; });
    std::ranges::sort(listing.names);
    return std::move(listing.names);
  }

  std::shared_ptr<const ByteSource> Open(const std::string& path) override {
    const std::optional<FileStatus> status = Stat(path);
    if (!status) Fail(Errc::kNotFound, "cannot open {}: there is no such file", path);
    return std::make_shared<HostSource>(host_, path, status->size);
  }

  std::unique_ptr<ByteSink> Create(const std::string& path) override {
    return std::make_unique<HostSink>(host_, path);
  }

  // The host's `close` has already made each file's name durable.
  void SyncFolder(const std::string& /*folder*/) override {}

  bool CreateIfAbsent(const std::string& path, std::string_view contents) override {
    return host_->Try(LAKEVEC_ALREADY_EXISTS, "create", path, calls_.put, path.c_str(),
                      contents.data(), contents.size(), 0);
  }

  void Overwrite(const std::string& path, std::string_view contents) override {
    host_->Do("replace", path, calls_.put, path.c_str(), contents.data(), contents.size(), 1);
  }

  void Remove(const std::string& path) override {
    host_->Try(LAKEVEC_NOT_FOUND, "remove", path, calls_.remove, path.c_str());
  }

 private:
  std::shared_ptr<const Host> host_;
  const lakevec_file_system& calls_;
};

}  // namespace

std::shared_ptr<FileSystem> HostFileSystem(const lakevec_file_system& callbacks) {
  return std::make_shared<HostFiles>(callbacks);
}

}  // namespace lakevec::c
