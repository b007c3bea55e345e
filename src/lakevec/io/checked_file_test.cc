#include "lakevec/io/checked_file.h"

#include <random>

#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

TEST(CheckedFile, AReadGivesTheBytesThatWereWrittenOrFails) {
  const TemporaryFolder folder;
  const auto files = LocalFileSystem();
  std::mt19937 random(1);
  for (const size_t size : {size_t{1}, kCheckedBlockBytes, 5 * kCheckedBlockBytes + 77}) {
    std::string contents(size, '\0');
    for (char& byte : contents) byte = static_cast<char>(random());
    const std::string path = folder / std::to_string(size);
    CheckedSink sink(files->Create(path));
    for (size_t at = 0, step = 0; at < size; at += step) {
      step = random() % (2 * kCheckedBlockBytes);
      sink.Append(std::string_view(contents).substr(at, step));
    }
    sink.Finish();
    EXPECT_EQ(OpenChecked(*files, path, sink.seal())->ReadAll().bytes, contents);

    const std::string stored(files->Open(path)->ReadAll().bytes);
    for (int trial = 0; trial < 40; ++trial) {
      std::string damaged = stored;
      const size_t place = trial == 0 ? size : random() % size;
      damaged[place] ^= 1;
      files->Overwrite(path, damaged);
      const size_t offset = random() % size;
      const size_t length = 1 + random() % (size - offset);
      const size_t block = place / kCheckedBlockBytes;
      const auto read = [&] {
        return std::string(OpenChecked(*files, path, sink.seal())->Read(offset, length).bytes);
      };
      if (place == size || (offset / kCheckedBlockBytes <= block &&
                            block <= (offset + length - 1) / kCheckedBlockBytes)) {
        EXPECT_THAT(read, FailsWith(Errc::kCorrupt, "checksum"));
      } else {
        EXPECT_EQ(read(), contents.substr(offset, length));
      }
    }
  }
}

}  // namespace
}  // namespace lakevec
