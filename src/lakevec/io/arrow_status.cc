#include "lakevec/io/arrow_status.h"

#include <parquet/exception.h>

#include <memory>

namespace lakevec {
namespace {

class CarriedError final : public arrow::StatusDetail {
 public:
  explicit CarriedError(Error error) : error_(std::move(error)) {}
  const char* type_id() const override { return "lakevec::Error"; }
  std::string ToString() const override { return "from lakevec"; }
  const Error& error() const { return error_; }

 private:
  Error error_;
};

}  // namespace

void FailArrow(const arrow::Status& status, std::string_view subject, Errc blame) {
  if (const auto* carried = dynamic_cast<const CarriedError*>(status.detail().get())) {
    throw Error(carried->error());
  }
  const Errc code = status.IsOutOfMemory()      ? Errc::kOutOfMemory
                    : status.IsNotImplemented() ? Errc::kUnsupported
                                                : blame;
  Fail(code, "{}: {}", subject, status.message());
}

arrow::Status CurrentStatus() {
  const Error error = CurrentError();
  return {arrow::StatusCode::IOError, error.what(), std::make_shared<CarriedError>(error)};
}

void RethrowForeign(std::string_view subject, Errc blame) {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const parquet::ParquetStatusException& error) {
    FailArrow(error.status(), subject, blame);
  } catch (const std::exception& error) {
    Fail(blame, "{}: {}", subject, error.what());
  }
}

}  // namespace lakevec
