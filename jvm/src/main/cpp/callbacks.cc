#include "callbacks.h"

#include <algorithm>
#include <array>
#include <string>

#include "arrays.h"

namespace lakevec::jni {
namespace {

// Attaches a native thread to the JVM on first use, and detaches it when the thread ends. Returns
// null if the JVM refuses.
JNIEnv* EnvOfThisThread(JavaVM* vm) {
  struct Attachment {
    JavaVM* vm = nullptr;
    ~Attachment() {
      if (vm != nullptr) vm->DetachCurrentThread();
    }
  };
  thread_local Attachment attachment;
  void* env = nullptr;
  if (vm->GetEnv(&env, JNI_VERSION_1_8) == JNI_EDETACHED &&
      vm->AttachCurrentThreadAsDaemon(&env, nullptr) == JNI_OK) {
    attachment.vm = vm;
  }
  return static_cast<JNIEnv*>(env);
}

// The `host` of a lakevec_file_system: a lakevec.Callbacks and its methods.
struct Host {
  JavaVM* vm = nullptr;
  jobject callbacks;
  jmethodID stat;
  jmethodID list;
  jmethodID read;
  jmethodID describe;

  // Runs body(env, host, path), and turns a Java exception into a code and a message.
  template <typename Body>
  static int Call(void* host, const char* path, lakevec_error* error, Body body) noexcept {
    const Host& self = *static_cast<Host*>(host);
    JNIEnv* env = EnvOfThisThread(self.vm);
    if (env == nullptr || env->PushLocalFrame(8) != JNI_OK) return LAKEVEC_OUT_OF_MEMORY;
    int code = LAKEVEC_OUT_OF_MEMORY;
    try {
      code = body(env, self, ToArray(env, path));
    } catch (...) {  // NOLINT(bugprone-empty-catch): a JavaException is still pending.
    }
    if (jthrowable thrown = env->ExceptionOccurred()) {
      env->ExceptionClear();
      jobject message = env->NewDirectByteBuffer(error->message, sizeof(error->message) - 1);
      if (message != nullptr)
        code = env->CallIntMethod(self.callbacks, self.describe, thrown, message);
      if (env->ExceptionCheck() == JNI_TRUE) code = LAKEVEC_IO;
      env->ExceptionClear();
    }
    env->PopLocalFrame(nullptr);
    return code;
  }
};

int Stat(void* host, const char* path, lakevec_file_status* out, lakevec_error* error) {
  return Host::Call(host, path, error, [&](JNIEnv* env, const Host& self, jbyteArray name) {
    auto* fields = static_cast<jlongArray>(
        Checked(env, env->CallObjectMethod(self.callbacks, self.stat, name)));
    std::array<jlong, 3> status{};
    env->GetLongArrayRegion(fields, 0, status.size(), status.data());
    *out = {static_cast<uint64_t>(status[0]), status[1], static_cast<int32_t>(status[2])};
    return LAKEVEC_OK;
  });
}

int List(void* host, const char* folder, void (*add)(void*, const char*), void* names,
         lakevec_error* error) {
  return Host::Call(host, folder, error, [&](JNIEnv* env, const Host& self, jbyteArray name) {
    auto* found = static_cast<jobjectArray>(
        Checked(env, env->CallObjectMethod(self.callbacks, self.list, name)));
    for (const std::string& entry : ToStrings(env, found)) add(names, entry.c_str());
    return LAKEVEC_OK;
  });
}

int Read(void* host, const char* path, uint64_t offset, size_t size, void* out,
         lakevec_error* error) {
  return Host::Call(host, path, error, [&](JNIEnv* env, const Host& self, jbyteArray name) {
    constexpr size_t kPieceBytes = 64 << 20;  // A ByteBuffer holds less than 2 GiB.
    for (size_t done = 0; done < size; done += kPieceBytes) {
      const auto length = static_cast<jlong>(std::min(kPieceBytes, size - done));
      jobject piece =
          Checked(env, env->NewDirectByteBuffer(static_cast<char*>(out) + done, length));
      env->CallVoidMethod(self.callbacks, self.read, name, static_cast<jlong>(offset + done),
                          piece);
      env->DeleteLocalRef(Checked(env, piece));
    }
    return LAKEVEC_OK;
  });
}

// The `state` of a lakevec_warning_handler: a lakevec.Warnings and its method.
struct WarningReceiver {
  JavaVM* vm = nullptr;
  jobject callbacks;
  jmethodID warn;
};

void Warn(void* state, const char* message) {
  const auto& self = *static_cast<WarningReceiver*>(state);
  JNIEnv* env = EnvOfThisThread(self.vm);
  if (env == nullptr) return;
  try {
    jbyteArray text = ToArray(env, message);
    env->CallVoidMethod(self.callbacks, self.warn, text);
    env->DeleteLocalRef(text);
  } catch (...) {  // NOLINT(bugprone-empty-catch): a pending exception is printed below.
  }
  // The call that warns has succeeded, so a handler's exception is printed and cleared, not thrown.
  if (env->ExceptionCheck() == JNI_TRUE) env->ExceptionDescribe();
}

template <typename State>
void Release(void* state) {
  auto* self = static_cast<State*>(state);
  if (JNIEnv* env = EnvOfThisThread(self->vm)) env->DeleteGlobalRef(self->callbacks);
  delete self;
}

}  // namespace

lakevec_file_system ToFileSystem(JNIEnv* env, jobject callbacks) {
  jclass type = env->GetObjectClass(callbacks);
  const auto method = [&](const char* name, const char* signature) {
    return Checked(env, env->GetMethodID(type, name, signature));
  };
  Host host{.stat = method("stat", "([B)[J"),
            .list = method("list", "([B)[[B"),
            .read = method("read", "([BJLjava/nio/ByteBuffer;)V"),
            .describe = method("describe", "(Ljava/lang/Throwable;Ljava/nio/ByteBuffer;)I")};
  env->GetJavaVM(&host.vm);
  host.callbacks = Checked(env, env->NewGlobalRef(callbacks));
  return {sizeof(lakevec_file_system), new Host(host), Release<Host>, Stat, List, Read};
}

lakevec_warning_handler ToWarningHandler(JNIEnv* env, jobject warnings) {
  WarningReceiver receiver{
      .warn = Checked(env, env->GetMethodID(env->GetObjectClass(warnings), "warn", "([B)V"))};
  env->GetJavaVM(&receiver.vm);
  receiver.callbacks = Checked(env, env->NewGlobalRef(warnings));
  return {Warn, new WarningReceiver(receiver), Release<WarningReceiver>};
}

}  // namespace lakevec::jni
