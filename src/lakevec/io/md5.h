// MD5 (RFC 1321), which S3 uses to check uploads and customers' encryption keys for damage in
// transit. It protects against nothing else. libsodium leaves it out, so it comes from libmd.
#pragma once

#include <string>
#include <string_view>

namespace lakevec {

// The digest in Base64, as HTTP's headers have it.
std::string Md5InBase64(std::string_view bytes);

}  // namespace lakevec
