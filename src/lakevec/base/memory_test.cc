#include "lakevec/base/memory.h"

#include "lakevec/base/context.h"
#include "lakevec/base/memory_charge.h"
#include "lakevec/base/testing.h"

namespace lakevec {
namespace {

struct Kilobyte {
  size_t id;
  Cached<Kilobyte> child;

  static size_t MemoryBytes() { return 1000 - sizeof(Kilobyte); }
};

class MemoryTest : public testing::Test {
 protected:
  std::shared_ptr<const Kilobyte> Get(const Cached<Kilobyte>& slot, size_t id = 0) {
    return slot.Get(runtime_.memory, [&] {
      ++loads_;
      auto value = std::make_shared<Kilobyte>();
      value->id = id;
      return value;
    });
  }

  Runtime runtime_{ThreadPool(4), MemoryBudget(3000)};
  std::atomic<int> loads_ = 0;
};

TEST_F(MemoryTest, EntriesGoWithTheirOwner) {
  {
    const Cached<Kilobyte> slot;
    Get(Get(slot)->child);
    Get(slot);
    EXPECT_EQ(loads_, 2);
    EXPECT_EQ(runtime_.memory.cached_bytes(), 2000);
  }
  EXPECT_EQ(runtime_.memory.cached_bytes(), 0);
}

TEST_F(MemoryTest, ReservationsEvictAndThenRefuse) {
  const Cached<Kilobyte> slot;
  const auto held = Get(slot, 7);
  {
    const Reservation work(runtime_.memory, 2500, "sorting");
    EXPECT_EQ(runtime_.memory.cached_bytes(), 0);
    EXPECT_EQ(held->id, 7);
    EXPECT_THAT([&] { const Reservation more(runtime_.memory, 501, "merging"); },
                FailsWith(Errc::kOutOfMemory, "merging needs 501 B"));
  }
  const Reservation all(runtime_.memory, 3000, "anything");
}

TEST_F(MemoryTest, TheCacheLeavesAQuarterOfTheLimit) {
  runtime_.memory.set_limit(8000);
  const std::vector<Cached<Kilobyte>> slots(20);
  for (const auto& slot : slots) Get(slot);
  EXPECT_EQ(runtime_.memory.cached_bytes(), 6000);
  EXPECT_FALSE(runtime_.memory.has_room());
  const Reservation work(runtime_.memory, 2000, "sorting");
  EXPECT_EQ(runtime_.memory.cached_bytes(), 4000);
}

TEST_F(MemoryTest, TheCacheMakesWayForChargesButKeepsAQuarter) {
  runtime_.memory.set_limit(16000);
  const std::vector<Cached<Kilobyte>> slots(20);
  const auto fill = [&] {
    for (const auto& slot : slots) Get(slot);
    return runtime_.memory.cached_bytes();
  };
  auto text = MakeCharged<std::string>(2000 - sizeof(std::string), "metadata");
  EXPECT_EQ(*text, "metadata");
  EXPECT_EQ(fill(), 10000);
  {
    const MemoryCharge beyond_the_limit(1 << 20);
    EXPECT_EQ(fill(), 3000);
    const Reservation work(runtime_.memory, 9000, "sorting");
    EXPECT_EQ(fill(), 3000);
    const Reservation rest(runtime_.memory, 7000, "merging");
    EXPECT_EQ(fill(), 0);
  }
  const std::weak_ptr<std::string> remembered = std::exchange(text, nullptr);
  EXPECT_TRUE(remembered.expired());
  EXPECT_EQ(fill(), 12000);
}

TEST_F(MemoryTest, ThreadsThatMissTogetherLoadOnce) {
  const Cached<Kilobyte> slot;
  Context(nullptr, runtime_).ParallelFor(64, [&](size_t) { Get(slot); });
  EXPECT_EQ(loads_, 1);
}

TEST_F(MemoryTest, StaysWithinTheLimitUnderContention) {
  const std::vector<Cached<Kilobyte>> slots(20);
  Context(nullptr, runtime_).ParallelFor(20000, [&](size_t i) {
    const size_t id = i * 7 % slots.size();
    ASSERT_EQ(Get(Get(slots[id], id)->child, id + 100)->id, id + 100);
    ASSERT_LE(runtime_.memory.cached_bytes(), 3000);
  });
}

}  // namespace
}  // namespace lakevec
