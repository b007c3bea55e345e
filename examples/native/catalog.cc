// Makes a partitioned table of products, changes it, and searches it. Usage: catalog NEW_FOLDER
#include <cstdio>
#include <lakevec/lakevec.hpp>
#include <random>
#include <string>
#include <vector>

#include "columns.hpp"

namespace {

constexpr size_t kDim = 16;
constexpr int64_t kShops = 3;

// Every `step`-th of the first `count` products, with vectors that follow from `seed`.
example::Columns Products(int64_t count, int64_t step, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<int64_t> ids;
  std::vector<int64_t> shops;
  std::vector<float> vectors;
  for (int64_t id = 0; id < count; id += step) {
    ids.push_back(id);
    shops.push_back(id % kShops);
    for (size_t j = 0; j < kDim; ++j) vectors.push_back(normal(random));
  }
  return example::Columns()
      .Integers("id", ids)
      .Integers("shop", shops)
      .Vectors("embedding", kDim, vectors);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: catalog NEW_FOLDER\n", stderr);
    return 2;
  }
  const std::vector<const char*> key = {"id", "shop"};
  lakevec::CreateOptions options;
  options.primary_key = {key.data(), 2};
  options.partition_by = {&key[1], 1};
  options.buckets = 2;
  options.metric = "l2";
  lakevec::Place place{argv[1]};
  place.on_warning = [](const std::string& message) {
    std::fprintf(stderr, "catalog: warning: %s\n", message.c_str());
  };
  const auto table = lakevec::Table::Create(place, Products(30000, 1, 1).ToStream(), options);
  table.Upsert(Products(30000, 13, 2).ToStream());
  const lakevec_commit deleted = table.Delete(Products(30000, 7, 3).ToStream());
  std::printf("deleted %lld rows\n", static_cast<long long>(deleted.rows));

  const std::vector<float> query(kDim, 0.5F);
  const lakevec_names columns = {key.data(), 1};
  lakevec::SearchOptions search;
  search.k = 3;
  search.columns = &columns;
  search.where.sql = "shop <> 1";
  lakevec::Stream hits = table.Search({query.data(), 1, kDim}, search);
  while (const lakevec::Batch batch = hits.Next()) {  // _query, id, _distance
    for (int64_t row = 0; row < batch->length; ++row) {
      std::printf("id %lld at %.3f\n",
                  static_cast<long long>(example::Values<int64_t>(batch, 1)[row]),
                  example::Values<float>(batch, 2)[row]);
    }
  }
  return 0;
} catch (const lakevec::Error& error) {
  std::fprintf(stderr, "catalog: %s\n", error.what());
  return 1;
}
