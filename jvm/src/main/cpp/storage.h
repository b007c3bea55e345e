#pragma once

#include <jni.h>

#include "lakevec/lakevec.h"

namespace lakevec::jni {

// Callbacks into a lakevec.Callbacks, for any thread. They hold it until they are released.
lakevec_file_system ToFileSystem(JNIEnv* env, jobject callbacks);

}  // namespace lakevec::jni
