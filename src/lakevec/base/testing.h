// Helpers for tests only.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "lakevec/base/byte_source.h"
#include "lakevec/base/error.h"
#include "lakevec/base/system.h"

namespace lakevec {

// Matches a function that throws an Error with this code, whose message holds `text`.
inline auto FailsWith(Errc code, const std::string& text = "") {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

inline std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

// The base of tests that read files written by other engines, from the folder LAKEVEC_FIXTURES. If
// the folder is missing they are skipped, or in CI they fail.
class FixtureTest : public testing::Test {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("LAKEVEC_FIXTURES");
    if (folder != nullptr && std::filesystem::is_directory(folder)) {
      fixtures_ = folder;
      return;
    }
    ASSERT_EQ(std::getenv("CI"), nullptr) << "LAKEVEC_FIXTURES must name the fixtures in CI";
    GTEST_SKIP() << "LAKEVEC_FIXTURES does not name a folder";
  }

  std::string Fixture(const std::string& name) const { return ReadFile(fixtures_ / name); }

 private:
  std::filesystem::path fixtures_;
};

// A file of random bytes that counts the reads it serves.
struct CountingSource final : ByteSource {
  CountingSource(size_t bytes, bool remote)
      : ByteSource("counted", bytes, remote), contents(bytes, '\0') {
    std::mt19937 random(0);
    for (char& byte : contents) byte = static_cast<char>(random());
  }
  Blob ReadRange(uint64_t offset, uint64_t length) const override {
    ++requests;
    return Blob::Own(contents.substr(offset, length));
  }

  std::string contents;
  mutable std::atomic<int> requests = 0;
};

class TemporaryFolder {
 public:
  TemporaryFolder() { std::filesystem::create_directory(path_); }
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("lakevec-" + RandomUuid());
};

inline std::vector<float> Gaussian(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

}  // namespace lakevec
