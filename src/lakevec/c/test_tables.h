// For tests of the C interface and its C++ wrapper, which use the shared library and the public
// headers alone: random rows, readers of results, and a fixture with a folder and queries.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "columns.hpp"
#include "lakevec/lakevec.hpp"

namespace lakevec {

using Ids = std::vector<int64_t>;

inline constexpr size_t kDim = 8;
inline constexpr const char* kId = "id";
inline constexpr lakevec_names kOnlyId = {&kId, 1};

inline auto FailsWith(int code, const std::string& text = "") {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

inline std::vector<float> Random(size_t rows, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(rows * kDim);
  std::ranges::generate(values, [&] { return std::normal_distribution<float>()(random); });
  return values;
}

inline Ids Range(int64_t count, int64_t step = 1) {
  Ids ids;
  for (int64_t id = 0; id < count; id += step) ids.push_back(id);
  return ids;
}

inline Stream Rows(const Ids& ids, unsigned seed) {
  return example::Columns()
      .Integers(kId, ids)
      .Vectors("v", kDim, Random(ids.size(), seed))
      .ToStream();
}

struct Hit {
  int64_t query;
  int64_t id;
  float distance;

  bool operator==(const Hit&) const = default;
};

inline std::vector<Hit> Drain(Stream stream) {
  std::vector<Hit> hits;
  while (const Batch batch = stream.Next()) {
    for (int64_t i = 0; i < batch->length; ++i) {
      hits.push_back({example::Values<int64_t>(batch, 0)[i], example::Values<int64_t>(batch, 1)[i],
                      example::Values<float>(batch, 2)[i]});
    }
  }
  return hits;
}

inline Ids SortedIds(Stream stream) {
  Ids ids;
  while (const Batch batch = stream.Next()) {
    std::copy_n(example::Values<int64_t>(batch, 0), batch->length, std::back_inserter(ids));
  }
  std::ranges::sort(ids);
  return ids;
}

class CInterface : public testing::Test {
 protected:
  CInterface() { search_.columns = &kOnlyId; }
  ~CInterface() override { std::filesystem::remove_all(path_); }

  // Two levels in each of three buckets, with deletions.
  static Table Changed(const Place& place, int64_t rows = 4000) {
    CreateOptions options;
    options.buckets = 3;
    options.metric = "l2";
    const Table table = Table::Create(place, Rows(Range(rows), 1), options);
    table.Upsert(Rows(Range(rows, 20), 2));
    table.Delete(example::Columns().Integers(kId, Range(rows, 7)).ToStream());
    return table;
  }

  std::string path_ = std::filesystem::temp_directory_path() /
                      ("lakevec-" + std::to_string(std::random_device()()));
  std::vector<float> values_ = Random(20, 9);
  Vectors queries_{values_.data(), 20, kDim};
  SearchOptions search_;
};

}  // namespace lakevec
