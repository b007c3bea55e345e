// Copies between Java's arrays and C++ containers. Text crosses as UTF-8 in byte arrays, since
// JNI's strings use a modified UTF-8 that encodes some characters differently.
#pragma once

#include <jni.h>

#include <exception>
#include <limits>
#include <new>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec::jni {

// Thrown when a JNI call has left a Java exception pending. The native method catches it and
// returns, and the JVM then throws the pending exception.
struct JavaException : std::exception {};

// Returns the result of a JNI call, unless that call has thrown.
template <typename T>
T Checked(JNIEnv* env, T result) {
  if (env->ExceptionCheck() == JNI_TRUE) throw JavaException();
  return result;
}

inline jbyteArray ToArray(JNIEnv* env, std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<jsize>::max()) throw std::bad_alloc();
  const auto size = static_cast<jsize>(bytes.size());
  jbyteArray array = Checked(env, env->NewByteArray(size));
  env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

// A null array gives the empty string.
inline std::string ToString(JNIEnv* env, jbyteArray array) {
  if (array == nullptr) return {};
  std::string bytes(env->GetArrayLength(array), '\0');
  env->GetByteArrayRegion(array, 0, static_cast<jsize>(bytes.size()),
                          reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

inline std::vector<std::string> ToStrings(JNIEnv* env, jobjectArray arrays) {
  std::vector<std::string> strings(arrays == nullptr ? 0 : env->GetArrayLength(arrays));
  for (size_t i = 0; i < strings.size(); ++i) {
    auto* array =
        static_cast<jbyteArray>(env->GetObjectArrayElement(arrays, static_cast<jsize>(i)));
    strings[i] = ToString(env, array);
    env->DeleteLocalRef(array);
  }
  return strings;
}

inline jobjectArray ToArrays(JNIEnv* env, const std::vector<std::string>& strings) {
  jobjectArray arrays = Checked(
      env, env->NewObjectArray(static_cast<jsize>(strings.size()), env->FindClass("[B"), nullptr));
  for (size_t i = 0; i < strings.size(); ++i) {
    jbyteArray array = ToArray(env, strings[i]);
    env->SetObjectArrayElement(arrays, static_cast<jsize>(i), array);
    env->DeleteLocalRef(array);
  }
  return arrays;
}

// A null array gives no values.
inline std::vector<jlong> FromLongs(JNIEnv* env, jlongArray array) {
  if (array == nullptr) return {};
  std::vector<jlong> values(env->GetArrayLength(array));
  env->GetLongArrayRegion(array, 0, static_cast<jsize>(values.size()), values.data());
  return values;
}

inline jlongArray ToLongs(JNIEnv* env, const std::vector<jlong>& values) {
  const auto size = static_cast<jsize>(values.size());
  jlongArray array = Checked(env, env->NewLongArray(size));
  env->SetLongArrayRegion(array, 0, size, values.data());
  return array;
}

}  // namespace lakevec::jni
