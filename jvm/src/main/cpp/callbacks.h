// The C interface's callbacks, implemented by calling Java objects. They may run on any thread: one
// that the JVM does not know is attached to it. Each holds a global reference to its object until
// the C interface calls `release`.
#pragma once

#include <jni.h>

#include "lakevec/lakevec.h"

namespace lakevec::jni {

// A read-only file system over a lakevec.Callbacks.
lakevec_file_system ToFileSystem(JNIEnv* env, jobject callbacks);

// A handler that calls a lakevec.Warnings.
lakevec_warning_handler ToWarningHandler(JNIEnv* env, jobject warnings);

}  // namespace lakevec::jni
