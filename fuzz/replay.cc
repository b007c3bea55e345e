// Feeds files to one of the fuzzers' targets, in a build without libFuzzer: replay TARGET FOLDER.
// It prints each file's name before it tries it, and then "taken" or "refused".
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>

#include "targets.h"

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  for (const auto& entry : std::filesystem::directory_iterator(argv[2])) {
    std::cout << entry.path().filename().string() << ' ' << std::flush;
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    std::cout << (lakevec::fuzz::Feed(argv[1], bytes) ? "taken\n" : "refused\n");
  }
  return 0;
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
