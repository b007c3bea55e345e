#include "stores.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace lakevec::python {
namespace {

// A file up to this size is read whole when it is opened, so that a hint file that is being
// replaced is seen in one state.
constexpr uint64_t kMostBytesReadWhole = 1 << 20;

// Owns the Python object, and turns its exceptions into errors.
class StoreObject {
 public:
  explicit StoreObject(nb::handle store) : store_(nb::borrow(store)) {}
  ~StoreObject() {
    const WithGil gil;
    ParkIfEnded([&] { Py_DecRef(store_.release().ptr()); });
  }
  StoreObject(const StoreObject&) = delete;
  StoreObject& operator=(const StoreObject&) = delete;

  // Returns store.method(path, arguments...). A std::string result comes from bytes.
  template <typename Result, typename... Arguments>
  Result Call(const char* method, const std::string& path, Arguments... arguments) const {
    CheckCancellation();
    const WithGil gil;
    try {
      const nb::object function = store_.attr(method);
      const nb::tuple given = nb::make_tuple(path, arguments...);
      const nb::object result =
          nb::steal(ParkIfEnded([&] { return PyObject_CallObject(function.ptr(), given.ptr()); }));
      if (!result.is_valid()) throw nb::python_error();
      if constexpr (std::is_same_v<Result, std::string>) {
        return ToString(nb::cast<nb::bytes>(result));
      } else {
        return nb::cast<Result>(result);
      }
    } catch (const nb::cast_error&) {
      Fail(Errc::kIo, "cannot read {}: the file system gave a value of the wrong type", path);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) {  // Such as KeyboardInterrupt.
        EngineCall::DeferException();
        Fail(Errc::kCancelled, "interrupted");
      }
      const nb::object cause =
          nb::module_::import_("lakevec._stores").attr("describe")(error.value());
      Fail(error.matches(PyExc_FileNotFoundError) ? Errc::kNotFound : Errc::kIo,
           "cannot read {}: {}", path, nb::cast<std::string>(cause));
    }
  }

 private:
  nb::object store_;
};

class StoreSource final : public ByteSource {
 public:
  StoreSource(std::shared_ptr<const StoreObject> store, const std::string& path, uint64_t size)
      : ByteSource(path, size, /*remote=*/true), store_(std::move(store)) {}

 private:
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    ReadMeter::Count(1, length);
    auto bytes = store_->Call<std::string>("read", name(), offset, length);
    if (bytes.size() != length) {
      Fail(Errc::kCorrupt, "{} gave {} bytes at offset {}, but should have {} there", name(),
           bytes.size(), offset, length);
    }
    return Blob::Own(std::move(bytes));
  }

  std::shared_ptr<const StoreObject> store_;
};

class StoreFiles final : public FileSystem {
 public:
  explicit StoreFiles(nb::handle store) : store_(std::make_shared<StoreObject>(store)) {}

  std::string Resolve(std::string_view location, PathSource /*source*/) const override {
    Require(!location.empty(), "the path is empty");
    return std::string(location.substr(0, std::max<size_t>(1, location.find_last_not_of('/') + 1)));
  }

  bool remote() const override { return true; }

  std::optional<FileStatus> Stat(const std::string& path) override {
    const auto found =
        store_->Call<std::optional<std::tuple<uint64_t, int64_t, bool>>>("stat", path);
    if (!found) return std::nullopt;
    const auto [size, modified_nanos, is_folder] = *found;
    return FileStatus{size, modified_nanos, is_folder};
  }

  std::vector<std::string> List(const std::string& folder) override {
    auto names = store_->Call<Names>("list", folder);
    std::ranges::sort(names);
    return names;
  }

  std::shared_ptr<const ByteSource> Open(const std::string& path) override {
    const std::optional<FileStatus> status = Stat(path);
    if (!status) Fail(Errc::kNotFound, "cannot open {}: there is no such file", path);
    if (status->size > kMostBytesReadWhole)
      return std::make_shared<StoreSource>(store_, path, status->size);
    ReadMeter::Count(1, status->size);
    return MemorySource(path, Blob::Own(store_->Call<std::string>("read_all", path)));
  }

  // Such a file's name has a UUID, so the cache need not know which store it is in.
  std::shared_ptr<const ByteSource> OpenSized(const std::string& path, uint64_t size) override {
    return ThroughDiskCache(std::make_shared<StoreSource>(store_, path, size), "python");
  }

  std::unique_ptr<ByteSink> Create(const std::string& path) override { RefuseWrite(path); }
  void SyncFolder(const std::string& folder) override { RefuseWrite(folder); }
  bool CreateIfAbsent(const std::string& path, std::string_view /*contents*/) override {
    RefuseWrite(path);
  }
  void Overwrite(const std::string& path, std::string_view /*contents*/) override {
    RefuseWrite(path);
  }
  void Remove(const std::string& path) override { RefuseWrite(path); }

 private:
  [[noreturn]] static void RefuseWrite(const std::string& path) {
    throw NoAtomicCreate(fmt::format(
        "cannot write {}: lakevec only reads through pyarrow.fs and fsspec, which cannot create a "
        "file only if it is absent. For a side index, open the table with an index_dir on a local "
        "disk or S3",
        path));
  }

  std::shared_ptr<const StoreObject> store_;
};

}  // namespace

std::shared_ptr<FileSystem> ToFileSystem(nb::handle store) {
  return std::make_shared<StoreFiles>(store);
}

}  // namespace lakevec::python
