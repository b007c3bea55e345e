#include "lakevec/table/upkeep/automatic_tags.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "lakevec/base/system.h"
#include "lakevec/format/civil_time.h"
#include "lakevec/table/upkeep/tags.h"

namespace lakevec {
namespace {

constexpr int64_t kMinuteMillis = 60'000;
constexpr int64_t kHourMillis = 60 * kMinuteMillis;

// The periods of a table's tags. All times are in wall millis.
class TagSchedule {
 public:
  explicit TagSchedule(const TableOptions& options)
      : options_(options), period_(PeriodOf(options)), names_(NamePatternOf(options)) {
    Require(
        period_ > 0 && period_ % kMinuteMillis == 0,
        "tag.creation-period-duration must be a whole number of minutes, since those name a tag");
    Require(options.tag_delay_millis < period_, "tag.creation-delay must be below the period");
    WallMillis(0, zone());  // Throws if the time zone is unknown.
  }

  // Under `batch`, Flink's sink makes the tags itself, also in a write-only job.
  static bool Applies(const TableOptions& options) {
    return options.tag_clock == TagClock::kProcessTime || options.tag_clock == TagClock::kWatermark;
  }

  int64_t Now() const { return WallMillis(NowMillis(), zone()); }

  // Empty if tags go by watermarks and the snapshot has no usable one.
  std::optional<int64_t> TimeOf(const Snapshot& snapshot) const {
    constexpr int64_t kYear10000 = 253'402'300'800'000;
    const int64_t instant = options_.tag_clock == TagClock::kProcessTime
                                ? snapshot.time_millis
                                : snapshot.watermark.value_or(-1);
    // Flink's first and last watermarks are the least and the greatest integer.
    if (instant < 0 || instant >= kYear10000) return std::nullopt;
    return WallMillis(instant, zone());
  }

  // The automatic tags among `names`, by the starts of their periods.
  std::map<int64_t, std::string> Select(const std::vector<std::string>& names) const {
    std::map<int64_t, std::string> tags;
    for (const std::string& name : names) {
      if (const std::optional<int64_t> start = names_.Parse(name)) tags[*start] = name;
    }
    return tags;
  }

  // Whether the period after the last one that was tagged is over at `time`.
  bool IsDue(std::optional<int64_t> time, std::optional<int64_t> last_tagged) const {
    return time &&
           (!last_tagged || *time - options_.tag_delay_millis >= *last_tagged + 2 * period_);
  }

  // The period to tag at `time`: the one just over, or under automatic completion the first missed.
  int64_t PeriodToTag(int64_t time, std::optional<int64_t> last_tagged) const {
    if (options_.completes_tags && last_tagged) return *last_tagged + period_;
    return time / period_ * period_ - period_;
  }

  std::string NameOf(int64_t period_start) const { return names_.Format(period_start); }

 private:
  static int64_t PeriodOf(const TableOptions& options) {
    constexpr std::array kHours = {24, 1, 2};
    return options.tag_period_millis.value_or(kHours.at(static_cast<size_t>(options.tag_period)) *
                                              kHourMillis);
  }

  static std::string_view NamePatternOf(const TableOptions& options) {
    constexpr std::array kDaily = {"yyyy-MM-dd", "yyyyMMdd", "yyyyMMdd"};
    constexpr std::array kHourly = {"yyyy-MM-dd HH", "yyyyMMdd HH", "yyyyMMddHH"};
    if (options.tag_period_millis) return "yyyyMMddHHmm";
    if (options.tag_period == TagPeriod::kTwoHours) return kHourly[0];
    return (options.tag_period == TagPeriod::kDaily ? kDaily : kHourly)
        .at(static_cast<size_t>(options.tag_spelling));
  }

  std::optional<std::string> zone() const {
    return options_.tag_clock == TagClock::kWatermark ? options_.watermark_time_zone
                                                      : options_.process_time_zone;
  }

  const TableOptions& options_;
  int64_t period_;
  TimePattern names_;
};

std::optional<int64_t> LastTagged(const std::map<int64_t, std::string>& tags) {
  return tags.empty() ? std::nullopt : std::optional(tags.rbegin()->first);
}

}  // namespace

void CheckAutomaticTagOptions(const TableOptions& options) {
  if (TagSchedule::Applies(options)) TagSchedule{options};
}

bool AutomaticTagAwaitsSnapshot(const Version& latest) {
  const TableOptions& options = latest.definition->options;
  if (options.tag_clock != TagClock::kProcessTime || !latest.snapshot) return false;
  const TagSchedule schedule(options);
  const std::optional<int64_t> last = LastTagged(schedule.Select(latest.store->TagNames()));
  return schedule.IsDue(schedule.Now(), last) &&
         !schedule.IsDue(schedule.TimeOf(*latest.snapshot), last);
}

int64_t CreateAutomaticTags(const WriteTurn& turn, const Version& latest) {
  if (!TagSchedule::Applies(latest.definition->options) || !latest.snapshot) return 0;
  const TagSchedule schedule(latest.definition->options);
  const Store& store = *latest.store;
  const std::map<int64_t, std::string> tags = schedule.Select(store.TagNames());
  std::optional<int64_t> last = LastTagged(tags);
  if (!schedule.IsDue(schedule.TimeOf(*latest.snapshot), last)) return 0;

  int64_t id = store.snapshots().EarliestId();
  if (last) id = std::max(id, store.Read(store.TagPath(tags.at(*last)), Snapshot::Decode).id + 1);
  int64_t created = 0;
  for (; id <= latest.snapshot_id(); ++id) {
    CheckCancellation();
    const std::optional<Snapshot> snapshot = store.snapshots().Find(id);
    const std::optional<int64_t> time = snapshot ? schedule.TimeOf(*snapshot) : std::nullopt;
    if (!time || !schedule.IsDue(time, last)) continue;
    last = schedule.PeriodToTag(*time, last);
    created += TryCreateTag(turn, latest, schedule.NameOf(*last), id) ? 1 : 0;
  }
  return created;
}

int64_t TrimAutomaticTags(const WriteTurn& turn, const Version& latest) {
  const TableOptions& options = latest.definition->options;
  if (!options.max_automatic_tags) return 0;
  std::map<int64_t, std::string> tags = TagSchedule(options).Select(latest.store->TagNames());
  int64_t deleted = 0;
  for (; std::ssize(tags) > *options.max_automatic_tags; tags.erase(tags.begin())) {
    deleted += TryDeleteTag(turn, latest, tags.begin()->second) ? 1 : 0;
  }
  return deleted;
}

}  // namespace lakevec
