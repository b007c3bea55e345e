#include "lakevec/search/explanation.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/format/json.h"

namespace lakevec {

void Explanation::Add(const SearchStep& step) {
  const auto identity = [](const SearchStep& s) {
    return std::tie(s.stage, s.partition, s.bucket, s.level, s.method);
  };
  const auto known = std::ranges::find(steps, identity(step), identity);
  if (known == steps.end()) return steps.push_back(step);
  known->nprobe = std::max(known->nprobe, step.nprobe);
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
    steps.push_back({{"stage", step.stage},
                     {"partition", OrNull(step.partition)},
                     {"bucket", step.bucket ? Json(*step.bucket) : Json()},
                     {"level", step.level ? Json(*step.level) : Json()},
                     {"method", OrNull(step.method)},
                     {"live_rows", step.live_rows},
                     {"width", step.nprobe},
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
                                                 "read", "ms"}};
  double seconds = 0;
  for (const SearchStep& step : explanation.steps) {
    seconds += step.seconds;
    rows.push_back({step.stage,
                    (step.partition.empty() ? "" : Printable(step.partition) + "/") +
                        (step.bucket ? std::to_string(*step.bucket) : ""),
                    step.level ? std::to_string(*step.level) : "", step.method,
                    unless_zero(step.live_rows), unless_zero(step.nprobe),
                    unless_zero(step.work.lists_probed), unless_zero(step.work.nodes_expanded),
                    unless_zero(step.work.rows_scanned), unless_zero(step.requests),
                    step.bytes == 0 ? "" : FormatBytes(step.bytes),
                    fmt::format("{:.2f}", step.seconds * 1000)});
  }
  std::vector<bool> numeric(rows[0].size(), true);
  numeric[0] = numeric[1] = numeric[3] = false;
  return fmt::format(
      "snapshot {}, live rows {}, left out {}, queries {}, shortlist {}, hits {}, {:.2f} ms\n\n{}",
      explanation.snapshot_id, explanation.live_rows, explanation.rows_left_out,
      explanation.queries, explanation.shortlist, explanation.hits, seconds * 1000,
      Align(rows, numeric));
}

StepMeter::StepMeter(Explanation* explanation, const char* stage)
    : explanation_(explanation), step_{stage}, scope_(explanation != nullptr ? &reads_ : nullptr) {}

void StepMeter::Describe(const BucketLayout& bucket, std::optional<int32_t> level,
                         std::string_view method, uint64_t live_rows, uint64_t nprobe) {
  if (explanation_ == nullptr) return;
  step_ = {step_.stage,
           Store::PartitionPath(*bucket.definition(), bucket.id().partition),
           bucket.id().bucket,
           level,
           std::string(method),
           live_rows,
           nprobe};
}

void StepMeter::Finish(const SearchWork& work) {
  if (explanation_ == nullptr) return;
  step_.work = work;
  step_.requests = reads_.requests();
  step_.bytes = reads_.bytes();
  step_.cache_hits = reads_.cache_hits();
  step_.cache_misses = reads_.cache_misses();
  step_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  explanation_->Add(step_);
}

}  // namespace lakevec
