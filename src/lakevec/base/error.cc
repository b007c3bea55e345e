#include "lakevec/base/error.h"

#include <new>

namespace lakevec {

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Errc::kOutOfMemory, "the system is out of memory"};
  } catch (const std::exception& error) {
    return {Errc::kInternal, error.what()};
  } catch (...) {
    return {Errc::kInternal, "unknown failure"};
  }
}

}  // namespace lakevec
