#include "lakevec/table/files/new_files.h"

#include "lakevec/base/testing.h"
#include "lakevec/io/simulated_disk.h"

namespace lakevec {
namespace {

constexpr size_t kLargeFileBytes = 9 << 20;

TEST(NewFiles, SyncCoversFilesFromBeforeAndAfterAnEarlyStart) {
  SimulatedDisk disk;
  const SimulatedDisk::Contents expected = {{"/t/after", "some bytes"},
                                            {"/t/before", std::string(kLargeFileBytes, 'x')}};
  NewFiles files(disk);
  files.Write("/t/before", expected.at("/t/before"));
  files.StartSync();
  files.Write("/t/after", expected.at("/t/after"));
  files.Sync();
  disk.SyncFolder("/t");

  disk.Doom(0, SimulatedDisk::Fault::kPowerCut);
  disk.Restart(0);
  EXPECT_TRUE(disk.contents() == expected);
}

TEST(NewFiles, EverySyncReportsTheFailureOfAnEarlyStart) {
  SimulatedDisk disk;
  {
    NewFiles files(disk);
    files.Write("/t/large", std::string(kLargeFileBytes, 'x'));
    disk.Doom(0, SimulatedDisk::Fault::kError);
    files.StartSync();
    EXPECT_THROW(files.Sync(), Error);
    EXPECT_THROW(files.Sync(), Error);
  }
  EXPECT_TRUE(disk.contents().empty());
}

}  // namespace
}  // namespace lakevec
