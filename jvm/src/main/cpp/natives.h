// What the native methods of lakevec.Native share. Each converts its arguments, calls one function
// of the C interface inside Guard, and converts the result. A handle crosses as its address.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "arrays.h"
#include "callbacks.h"
#include "lakevec/lakevec.hpp"

// Defines the method `name` of lakevec.Native. Its body can use `env`.
#define NATIVE(result, name, ...)                                                      \
  extern "C" JNIEXPORT result Java_lakevec_Native_##name([[maybe_unused]] JNIEnv* env, \
                                                         jclass __VA_OPT__(, ) __VA_ARGS__)

namespace lakevec::jni {

using internal::Call;
using internal::Output;
using internal::Strings;
using internal::Views;

template <typename T>
T* At(jlong address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Returns the handle that function(arguments..., out, error) makes.
template <typename T, typename Function, typename... Arguments>
jlong Make(Function function, Arguments... arguments) {
  return reinterpret_cast<jlong>(Output<T*>(function, arguments...));
}

// Leaves a LakevecException pending.
inline void Throw(JNIEnv* env, int code, std::string_view message) noexcept try {
  jclass type = Checked(env, env->FindClass("lakevec/LakevecException"));
  jmethodID constructor = Checked(env, env->GetMethodID(type, "<init>", "(I[B)V"));
  env->Throw(static_cast<jthrowable>(
      Checked(env, env->NewObject(type, constructor, code, ToArray(env, message)))));
} catch (...) {  // NOLINT(bugprone-empty-catch): making it failed, and that failure is pending.
}

// Returns what `body` does. If that throws, it returns zero and leaves a Java exception pending.
template <typename Body>
auto Guard(JNIEnv* env, Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const Error& error) {
    Throw(env, error.code(), error.what());
  } catch (const JavaException&) {  // NOLINT(bugprone-empty-catch): it is pending already.
  } catch (...) {
    Throw(env, LAKEVEC_OUT_OF_MEMORY, "the system is out of memory");
  }
  return decltype(body())();
}

// Copies Java's text into the forms that C takes. The results are valid while this object lives.
class Texts {
 public:
  explicit Texts(JNIEnv* env) : env_(env) {}

  const char* One(jbyteArray text) {
    return text == nullptr ? nullptr : strings_.emplace_back(ToString(env_, text)).c_str();
  }
  lakevec_names Names(jobjectArray texts) {
    std::vector<const char*>& names = names_.emplace_back();
    for (std::string& text : ToStrings(env_, texts)) {
      names.push_back(strings_.emplace_back(std::move(text)).c_str());
    }
    return {names.data(), names.size()};
  }
  // `texts` alternates keys and values.
  lakevec_options Options(jobjectArray texts) {
    const lakevec_names names = Names(texts);
    std::vector<lakevec_option>& options = options_.emplace_back();
    for (size_t i = 0; i + 1 < names.count; i += 2)
      options.push_back({names.items[i], names.items[i + 1]});
    return {options.data(), options.size()};
  }
  // The first byte of each value is its lakevec_value kind. Call this at most once for each object.
  lakevec_filter Filter(jbyteArray sql, jobjectArray values) {
    for (std::string& value : ToStrings(env_, values)) {
      const std::string& kept = strings_.emplace_back(std::move(value));
      values_.push_back({kept.at(0), kept.data() + 1, kept.size() - 1});
    }
    return {One(sql), values_.data(), values_.size()};
  }

 private:
  JNIEnv* env_;
  std::deque<std::string> strings_;
  std::deque<std::vector<const char*>> names_;
  std::deque<std::vector<lakevec_option>> options_;
  std::vector<lakevec_value> values_;
};

// A lakevec.Search as C takes it, with all that `options` points to.
struct Search {
  Texts texts;
  lakevec_names columns{};
  double mmr = 0;
  SearchOptions options{};
};

inline const lakevec_search_options* OptionsAt(jlong search) {
  return &At<Search>(search)->options;
}

// A copy of the query vectors. Pinning the array instead would block garbage collection for the
// whole search.
class Queries {
 public:
  Queries(JNIEnv* env, jfloatArray values, jint dim) : values_(env->GetArrayLength(values)) {
    env->GetFloatArrayRegion(values, 0, static_cast<jsize>(values_.size()), values_.data());
    view_ = {values_.data(), values_.size() / dim, static_cast<size_t>(dim)};
  }
  const lakevec_vectors* get() const { return &view_; }

 private:
  std::vector<float> values_;
  lakevec_vectors view_{};
};

// A lakevec_place. Make it after every other argument, and pass it to exactly one C call: only that
// call releases the references to `callbacks` and `warnings`. `callbacks` and `index_dir` may be
// null.
class PlaceArgument {
 public:
  PlaceArgument(JNIEnv* env, jbyteArray location, jlong runtime, jobject callbacks,
                jobject warnings, jbyteArray index_dir = nullptr)
      : texts_(env),
        view_{.struct_size = sizeof(lakevec_place),
              .location = texts_.One(location),
              .runtime = At<lakevec_runtime>(runtime),
              .index_dir = texts_.One(index_dir)} {
    view_.warnings = ToWarningHandler(env, warnings);
    if (callbacks == nullptr) return;
    try {
      files_ = ToFileSystem(env, callbacks);
    } catch (...) {
      view_.warnings.release(view_.warnings.state);
      throw;
    }
    view_.files = &files_;
  }
  const lakevec_place* get() const { return &view_; }

 private:
  Texts texts_;
  lakevec_file_system files_{};
  lakevec_place view_;
};

// What a lakevec.Rows points to: a stream, and the batch that Java is reading in place.
struct OpenRows {
  Stream stream;  // First, so that the struct's address is also the stream's.
  Columns schema;
  Batch batch;
};

// Returns the OpenRows of the stream that function(arguments..., out, error) makes, or 0 if that
// gives none, as after the last page.
template <typename Function, typename... Arguments>
jlong MakeRows(Function function, Arguments... arguments) {
  auto rows = std::make_unique<OpenRows>();
  Call(function, arguments..., rows->stream.get());
  if (!rows->stream) return 0;
  rows->schema = rows->stream.Schema();
  return reinterpret_cast<jlong>(rows.release());
}

}  // namespace lakevec::jni
