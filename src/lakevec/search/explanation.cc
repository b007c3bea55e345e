#include "lakevec/search/explanation.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/format/json.h"

namespace lakevec {
namespace {

// The name of each StopReason that some queries had, with their number.
std::vector<std::pair<const char*, uint64_t>> CountStops(const SearchWork& work) {
  constexpr std::array<const char*, kStopReasons> kNames = {"confident", "given width", "exhausted",
                                                            "scan cheaper"};
  std::vector<std::pair<const char*, uint64_t>> counts;
  for (size_t reason = 0; reason < kStopReasons; ++reason) {
    if (work.stops[reason] > 0) counts.emplace_back(kNames[reason], work.stops[reason]);
  }
  return counts;
}

std::string DescribeStops(const SearchWork& work) {
  const auto counts = CountStops(work);
  if (counts.size() == 1) return counts[0].first;
  std::vector<std::string> items;
  for (const auto& [reason, queries] : counts)
    items.push_back(fmt::format("{} {}", queries, reason));
  return Join(items, ", ");
}

}  // namespace

void Explanation::Add(const SearchStep& step) {
  const auto identity = [](const SearchStep& s) {
    return std::tie(s.stage, s.partition, s.bucket, s.level, s.method);
  };
  const auto known = std::ranges::find(steps, identity(step), identity);
  if (known == steps.end()) return steps.push_back(step);
  known->work += step.work;
  known->requests += step.requests;
  known->bytes += step.bytes;
  known->cache_hits += step.cache_hits;
  known->cache_misses += step.cache_misses;
  known->seconds += step.seconds;
}

std::string ToJson(const Explanation& explanation) {
  Json steps = Json::array();
  for (const SearchStep& step : explanation.steps) {
    Json stopped = Json::object();
    for (const auto& [reason, queries] : CountStops(step.work)) stopped[reason] = queries;
    steps.push_back({{"stage", step.stage},
                     {"partition", OrNull(step.partition)},
                     {"bucket", step.bucket ? Json(*step.bucket) : Json()},
                     {"level", step.level ? Json(*step.level) : Json()},
                     {"method", OrNull(step.method)},
                     {"live_rows", step.live_rows},
                     {"width", step.work.widest},
                     {"stopped", stopped},
                     {"lists_probed", step.work.lists_probed},
                     {"nodes_expanded", step.work.nodes_expanded},
                     {"rows_scanned", step.work.rows_scanned},
                     {"requests", step.requests},
                     {"bytes", step.bytes},
                     {"cache_hits", step.cache_hits},
                     {"cache_misses", step.cache_misses},
                     {"seconds", step.seconds}});
  }
  return WriteReport({{"snapshot_id", OrNull(explanation.snapshot_id)},
                      {"queries", explanation.queries},
                      {"shortlist", explanation.shortlist},
                      {"hits", explanation.hits},
                      {"live_rows", explanation.live_rows},
                      {"rows_left_out", explanation.rows_left_out},
                      {"steps", steps}});
}

std::string ToText(const Explanation& explanation) {
  const auto unless_zero = [](uint64_t count) { return count == 0 ? "" : std::to_string(count); };
  std::vector<std::vector<std::string>> rows = {{"stage", "bucket", "level", "method", "live rows",
                                                 "width", "lists", "nodes", "scanned", "reads",
                                                 "read", "ms", "stopped"}};
  double seconds = 0;
  for (const SearchStep& step : explanation.steps) {
    seconds += step.seconds;
    rows.push_back({step.stage,
                    (step.partition.empty() ? "" : Printable(step.partition) + "/") +
                        (step.bucket ? std::to_string(*step.bucket) : ""),
                    step.level ? std::to_string(*step.level) : "", step.method,
                    unless_zero(step.live_rows), unless_zero(step.work.widest),
                    unless_zero(step.work.lists_probed), unless_zero(step.work.nodes_expanded),
                    unless_zero(step.work.rows_scanned), unless_zero(step.requests),
                    step.bytes == 0 ? "" : FormatBytes(step.bytes),
                    fmt::format("{:.2f}", step.seconds * 1000), DescribeStops(step.work)});
  }
  std::vector<bool> numeric(rows[0].size(), true);
  numeric[0] = numeric[1] = numeric[3] = numeric.back() = false;
  return fmt::format(
      "snapshot {}, live rows {}, left out {}, queries {}, shortlist {}, hits {}, {:.2f} ms\n\n{}",
      explanation.snapshot_id, explanation.live_rows, explanation.rows_left_out,
      explanation.queries, explanation.shortlist, explanation.hits, seconds * 1000,
      Align(rows, numeric));
}

StepMeter::StepMeter(Explanation* explanation, const char* stage) {
  if (explanation != nullptr) measurement_ = std::make_unique<Measurement>(*explanation, stage);
}

void StepMeter::Describe(const BucketLayout* bucket, std::optional<int32_t> level,
                         std::string_view method, uint64_t live_rows) {
  if (!measurement_) return;
  SearchStep& step = measurement_->step;
  step = {
      .stage = step.stage, .level = level, .method = std::string(method), .live_rows = live_rows};
  if (bucket == nullptr) return;
  step.partition = Store::PartitionPath(*bucket->definition(), bucket->id().partition);
  step.bucket = bucket->id().bucket;
}

void StepMeter::Finish(const SearchWork& work) {
  if (!measurement_) return;
  auto& [explanation, step, reads, scope, start] = *measurement_;
  step.work = work;
  step.requests = reads.requests();
  step.bytes = reads.bytes();
  step.cache_hits = reads.cache_hits();
  step.cache_misses = reads.cache_misses();
  step.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  explanation.Add(step);
}

}  // namespace lakevec
