#include "streams.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

namespace lakevec::python {
namespace {

// A producer's release callback may free Python objects, and so wait for the GIL in a destructor,
// where being ended at exit would abort. Taking the GIL beforehand leaves it nothing to wait for.
template <typename Struct>
void ReleaseWithGil(Struct* exported) {
  const WithGil gil;
  ParkIfEnded([&] { exported->release(exported); });
}

// Makes `out` a stand-in for `inner`, which it owns.
template <typename Struct>
void Wrap(std::unique_ptr<Struct> inner, Struct* out) {
  *out = *inner;
  out->private_data = inner.release();
  out->release = [](Struct* self) {
    const std::unique_ptr<Struct> owned(static_cast<Struct*>(self->private_data));
    ReleaseWithGil(owned.get());
    self->release = nullptr;
  };
}

ArrowArrayStream* Inner(ArrowArrayStream* wrapper) {
  return static_cast<ArrowArrayStream*>(wrapper->private_data);
}

int GuardedNext(ArrowArrayStream* self, ArrowArray* out) {
  const InCallersCode outside;
  auto array = std::make_unique<ArrowArray>();
  const int status = ParkIfEnded([&] { return Inner(self)->get_next(Inner(self), array.get()); });
  out->release = nullptr;
  if (status == 0 && array->release != nullptr) Wrap(std::move(array), out);
  return status;
}

// Takes over a producer's stream, and guards each call into it.
ArrowArrayStream GuardStream(ArrowArrayStream& given) {
  Require(given.release != nullptr, "the stream has been read already");
  ArrowArrayStream guarded{};
  Wrap(std::make_unique<ArrowArrayStream>(given), &guarded);
  given.release = nullptr;
  guarded.get_next = GuardedNext;
  guarded.get_schema = [](ArrowArrayStream* self, ArrowSchema* out) {
    const InCallersCode outside;
    return ParkIfEnded([&] { return Inner(self)->get_schema(Inner(self), out); });
  };
  guarded.get_last_error = [](ArrowArrayStream* self) {
    return Inner(self)->get_last_error(Inner(self));
  };
  return guarded;
}

std::shared_ptr<arrow::RecordBatchReader> ImportBatch(const nb::object& schema,
                                                      const nb::object& array) {
  auto& given = *CapsuleContents<ArrowArray>(array, kArrayCapsule);
  ArrowArray guarded{};
  Wrap(std::make_unique<ArrowArray>(given), &guarded);
  given.release = nullptr;
  auto* type = CapsuleContents<ArrowSchema>(schema, kSchemaCapsule);
  return Unwrap(
      arrow::RecordBatchReader::Make({Readable(arrow::ImportRecordBatch(&guarded, type))}));
}

// Chains the items of a Python iterator into one reader. There must be at least one item, and each
// is an Arrow stream or the pair of capsules of one batch. Their schemas may differ; the reader
// reports the first.
class StreamChain final : public arrow::RecordBatchReader {
 public:
  explicit StreamChain(nb::handle streams) : streams_(nb::iter(streams)), current_(Import()) {
    schema_ = current_->schema();
  }
  ~StreamChain() override {
    const WithGil gil;
    ParkIfEnded([&] { Py_DecRef(streams_.release().ptr()); });  // This closes a generator.
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    for (*batch = nullptr; current_;) {
      ARROW_RETURN_NOT_OK(current_->ReadNext(batch));
      if (*batch) break;
      const WithGil gil;
      try {
        current_ = Import();
      } catch (const nb::python_error&) {
        EngineCall::DeferException();
        return arrow::Status::Invalid("its iterator failed");
      }
    }
    return arrow::Status::OK();
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> Import() {
    const nb::object next = nb::steal(ParkIfEnded([&] { return PyIter_Next(streams_.ptr()); }));
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    if (!next.is_valid()) return nullptr;
    if (nb::isinstance<nb::tuple>(next)) return ImportBatch(next[0], next[1]);
    const nb::object capsule = CallMethod(next, "__arrow_c_stream__");
    ArrowArrayStream stream =
        GuardStream(*CapsuleContents<ArrowArrayStream>(capsule, kStreamCapsule));
    const InEngine unlocked;  // The producer may need Python on another thread.
    return Readable(arrow::ImportRecordBatchReader(&stream));
  }

  nb::object streams_;
  std::shared_ptr<arrow::RecordBatchReader> current_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

engine::Data ToData(nb::handle data) {
  const auto options = nb::cast<ReadOptions>(data.attr("reading"));
  std::vector<std::string> paths;
  for (const nb::handle path : data.attr("paths")) {
    paths.push_back(ToString(nb::cast<nb::bytes>(path)));
  }
  if (!paths.empty()) return engine::Data::Files(paths, options);
  const nb::object streams = data.attr("streams");
  return engine::Data::Arrow({.batches = std::make_shared<StreamChain>(streams),
                              .is_matrix = nb::cast<bool>(data.attr("is_matrix")),
                              .marks_problems = nb::cast<bool>(data.attr("marks_problems"))},
                             options);
}

}  // namespace lakevec::python
