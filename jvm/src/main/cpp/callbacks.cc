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
  jmethodID create;
  jmethodID append;
  jmethodID close;
  jmethodID put;
  jmethodID remove;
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

// A `file` is a global reference to the object that Callbacks.create returned.
int Create(void* host, const char* path, void** file, lakevec_error* error) {
  return Host::Call(host, path, error, [&](JNIEnv* env, const Host& self, jbyteArray name) {
    jobject output = Checked(env, env->CallObjectMethod(self.callbacks, self.create, name));
    *file = Checked(env, env->NewGlobalRef(output));
    return LAKEVEC_OK;
  });
}

int Append(void* host, void* file, const void* data, size_t size, lakevec_error* error) {
  return Host::Call(host, "", error, [&](JNIEnv* env, const Host& self, jbyteArray /*name*/) {
    constexpr size_t kPieceBytes = 4 << 20;  // Each piece is copied to Java's heap.
    const std::string_view bytes(static_cast<const char*>(data), size);
    for (size_t done = 0; done < size; done += kPieceBytes) {
      jbyteArray piece = ToArray(env, bytes.substr(done, kPieceBytes));
      env->CallVoidMethod(self.callbacks, self.append, static_cast<jobject>(file), piece);
      env->DeleteLocalRef(Checked(env, piece));
    }
    return LAKEVEC_OK;
  });
}

int Close(void* host, void* file, int32_t keep, lakevec_error* error) {
  return Host::Call(host, "", error, [&](JNIEnv* env, const Host& self, jbyteArray /*name*/) {
    env->CallVoidMethod(self.callbacks, self.close, static_cast<jobject>(file), keep != 0);
    env->DeleteGlobalRef(static_cast<jobject>(file));
    return LAKEVEC_OK;
  });
}

int Put(void* host, const char* path, const void* data, size_t size, int32_t replace,
        lakevec_error* error) {
  return Host::Call(host, path, error, [&](JNIEnv* env, const Host& self, jbyteArray name) {
    jbyteArray contents = ToArray(env, {static_cast<const char*>(data), size});
    const jboolean is_put =
        env->CallBooleanMethod(self.callbacks, self.put, name, contents, replace != 0);
    return is_put == JNI_TRUE ? LAKEVEC_OK : LAKEVEC_ALREADY_EXISTS;
  });
}

int Remove(void* host, const char* path, lakevec_error* error) {
  return Host::Call(host, path, error, [&](JNIEnv* env, const Host& self, jbyteArray name) {
    env->CallVoidMethod(self.callbacks, self.remove, name);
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
            .create = method("create", "([B)Llakevec/Callbacks$Output;"),
            .append = method("append", "(Llakevec/Callbacks$Output;[B)V"),
            .close = method("close", "(Llakevec/Callbacks$Output;Z)V"),
            .put = method("put", "([B[BZ)Z"),
            .remove = method("remove", "([B)V"),
            .describe = method("describe", "(Ljava/lang/Throwable;Ljava/nio/ByteBuffer;)I")};
  const auto ask = [&](const char* name) {
    const jboolean answer = env->CallBooleanMethod(callbacks, method(name, "()Z"));
    Checked(env, callbacks);
    return answer == JNI_TRUE;
  };
  const bool writes = ask("writes");
  const bool is_remote = ask("isRemote");
  env->GetJavaVM(&host.vm);
  host.callbacks = Checked(env, env->NewGlobalRef(callbacks));
  lakevec_file_system files{
      sizeof(lakevec_file_system), new Host(host), Release<Host>, Stat, List, Read};
  files.is_remote = is_remote ? 1 : 0;
  if (writes) {
    files.create = Create;
    files.append = Append;
    files.close = Close;
    files.put = Put;
    files.remove = Remove;
  }
  return files;
}

lakevec_warning_handler ToWarningHandler(JNIEnv* env, jobject warnings) {
  WarningReceiver receiver{
      .warn = Checked(env, env->GetMethodID(env->GetObjectClass(warnings), "warn", "([B)V"))};
  env->GetJavaVM(&receiver.vm);
  receiver.callbacks = Checked(env, env->NewGlobalRef(warnings));
  return {Warn, new WarningReceiver(receiver), Release<WarningReceiver>};
}

}  // namespace lakevec::jni
