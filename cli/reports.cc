#include "reports.h"

#include <algorithm>
#include <cmath>

#include "lakevec/engine/support.h"

namespace lakevec::cli {
namespace {

// Rounded down, so that 100% means all.
std::string Percent(double share) {
  return fmt::format("{}%", std::floor(share * 1000 + 1e-9) / 10);
}

}  // namespace

std::string Summary(const TableInfo& info) {
  std::vector<std::vector<std::string>> facts = {
      {"table", info.path},
      {"snapshot", info.snapshot_id > 0 ? std::to_string(info.snapshot_id) : "none"},
      {"rows", std::to_string(info.rows)},
      {"primary key", info.primary_key.empty() ? "none" : Join(info.primary_key)},
      {"buckets", std::to_string(info.buckets)},
      {"merge engine", info.merge_engine},
      {"compacted by", info.owned ? "lakevec" : "other engines, or not yet recorded"}};
  if (!info.partition_by.empty()) facts.push_back({"partitioned by", Join(info.partition_by)});
  if (!info.vector.empty()) {
    facts.push_back(
        {"vector", fmt::format("{}, {} dimensions, {}", info.vector, info.dimension, info.metric)});
  }
  facts.push_back({"index", info.index.empty() ? "none"
                                               : fmt::format("{}, covering {} ({})", info.index,
                                                             Count(info.indexed_rows, "row"),
                                                             Percent(info.index_coverage()))});
  for (const SideIndexInfo& side : info.side_indexes) {
    facts.push_back(
        {side.table_wide ? "table-wide index" : "side index",
         fmt::format("{}: {}, {}, covering {} in {} of {}, at {}", side.column, side.index,
                     side.metric, Count(side.indexed_rows, "row"), Count(side.segments, "segment"),
                     FormatBytes(side.bytes), side.path)});
  }
  for (const TextIndexInfo& text : info.text_indexes) {
    facts.push_back(
        {"text index",
         fmt::format("{}: {}, covering {} in {} of {}, at {}", text.column, text.language,
                     Count(text.indexed_rows, "row"), Count(text.segments, "segment"),
                     FormatBytes(text.bytes), text.path)});
  }
  facts.push_back({"deleted", Percent(info.deleted_share()) + " of the stored rows"});
  if (info.storage) {
    facts.push_back({"size", fmt::format("{}, of which {} is reclaimable",
                                         FormatBytes(info.storage->total_bytes),
                                         FormatBytes(info.storage->reclaimable_bytes))});
  }
  if (info.unpublished_files > 0) {
    facts.push_back({"unpublished", Count(info.unpublished_files, "level-0 file")});
  }
  if (!info.tags.empty()) facts.push_back({"tags", Join(info.tags)});
  for (const auto& [name, type] : info.columns) {
    facts.push_back(
        {name == info.columns[0].first ? "columns" : "", fmt::format("{} {}", name, type)});
  }
  for (auto& fact : facts) fact[1] = Printable(fact[1]);

  std::vector<std::vector<std::string>> levels = {
      {"bucket", "level", "files", "rows", "deleted", "size", "index"}};
  for (const LevelInfo& level : info.levels) {
    levels.push_back(
        {Printable(level.partition.empty() ? "" : level.partition + "/") +
             std::to_string(level.bucket),
         std::to_string(level.level), std::to_string(level.files), std::to_string(level.rows),
         std::to_string(level.deleted_rows), FormatBytes(level.bytes),
         level.index.empty()
             ? "none"
             : fmt::format("{}, {}, {}", Printable(level.index), Count(level.lists, "list"),
                           FormatBytes(level.index_bytes))});
  }
  return Align(facts) +
         (info.levels.empty() ? "" : "\n" + Align(levels, {false, true, true, true, true, true}));
}

std::string Summary(const Verification& result) {
  std::string text;
  for (const std::string& problem : result.problems)
    text += "problem: " + Printable(problem) + "\n";
  for (const std::string& note : result.notes) text += "note: " + Printable(note) + "\n";
  if (!result.problems.empty()) return text;
  return text + fmt::format("ok: {}, {}, {}\n", Count(result.snapshots, "snapshot"),
                            Count(result.files, "file"), Count(result.rows, "row"));
}

std::string Plot(std::span<const RecallPoint> curve, size_t width) {
  constexpr size_t kLabels = 28;
  const auto room = static_cast<double>(std::clamp<size_t>(width, kLabels + 10, 100) - kLabels);
  const double fastest =
      std::ranges::max(curve, {}, &RecallPoint::queries_per_second).queries_per_second;
  std::vector<std::vector<std::string>> rows = {{"asked", "recall", "queries/s"}};
  for (const RecallPoint& point : curve) {
    const double share = fastest > 0 ? point.queries_per_second / fastest : 0;
    std::string bar = share * room < 0.5 ? "▏" : "";
    for (int64_t cell = 0; cell < std::llround(share * room); ++cell) bar += "█";
    rows.push_back({point.target ? fmt::format("{}", *point.target) : "exact",
                    fmt::format("{:.4f}", point.recall),
                    fmt::format("{:.0f}", point.queries_per_second), bar});
  }
  return Align(rows, {false, true, true});
}

}  // namespace lakevec::cli
