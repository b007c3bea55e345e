// AWS Signature Version 4. libcurl can sign too, but its releases disagree: since 8.14 it refuses
// to sign a path as it is, and some of them decode "%2B" in a query.
#pragma once

#include <chrono>
#include <string_view>

#include "lakevec/io/http.h"
#include "lakevec/io/s3_settings.h"

namespace lakevec {

// Adds the headers that authenticate a request to S3. They cover its other headers, but not its
// body. The URL must be canonical: encoded by EncodeUrl, with its parameters sorted by name.
void SignForS3(HttpRequest& request, const S3Keys& keys, std::string_view region,
               std::chrono::system_clock::time_point now);

}  // namespace lakevec
