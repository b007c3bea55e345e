#include "lakevec/ingest/rows/repeated_keys.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <queue>

#include "lakevec/base/bytes.h"
#include "lakevec/base/context.h"
#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/table/schema/option_keys.h"
#include "lakevec/table/schema/origin.h"

namespace lakevec {
namespace {

constexpr size_t kMaxRunBytes = 64 << 20;
constexpr size_t kSortBytesPerKey = 20;  // Its row number, and the entry that Keys::Sort makes.
constexpr size_t kSpillPieceBytes = 1 << 20;
constexpr size_t kMergedKeysPerCheck = 1 << 20;

// The inverse of AppendSortKey, for one column.
std::string TakeKeyPart(const DataType& type, bool last, ByteReader& in) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if (type.is_text() || type.is_bytes()) {
    std::string bytes;
    while (in.remaining() > 0) {
      const char byte = in.Little<char>();
      if (!last && byte == 0 && in.Little<char>() == 0) break;
      bytes += byte;
    }
    return "'" + Excerpt(FormatDatum(type, std::string_view(bytes))) + "'";
  }
  const auto bits = in.Big<uint64_t>();
  if (type.is_real()) {
    return FormatDatum(type, std::bit_cast<double>((bits & kSign) != 0 ? bits ^ kSign : ~bits));
  }
  const auto high = static_cast<int64_t>(bits ^ kSign);
  if (!type.is_timestamp() && type.kind != TypeKind::kDecimal) return FormatDatum(type, high);
  return FormatDatum(type, (Int128{high} << 64) + in.Big<uint64_t>());
}

}  // namespace

void RepeatFinder::Add(const Columns& batch) {
  if (repeat_) return;
  held_.Append(batch, key_.indexes);
  const size_t bytes = held_.MemoryBytes() + held_.size() * kSortBytesPerKey;
  memory_.emplace(CurrentOrDefault().memory(), bytes, "checking for repeated keys");
  if (bytes > run_bytes_) SpillHeld();
}

// Returns the order of the held keys, and notes a repeat among them.
std::vector<uint32_t> RepeatFinder::SortHeld() {
  std::vector<uint32_t> order(held_.size());
  std::iota(order.begin(), order.end(), 0);
  held_.Sort(order);
  const auto twin = std::ranges::adjacent_find(order, {}, [&](uint32_t row) { return held_[row]; });
  if (twin != order.end()) repeat_ = held_[*twin];
  return order;
}

void RepeatFinder::SpillHeld() {
  if (!spool_) spool_.emplace();
  ByteRange run{runs_.empty() ? 0 : runs_.back().end()};
  std::string piece;
  const auto flush = [&] {
    spool_->Append(piece);
    run.size += piece.size();
    piece.clear();
  };
  for (const uint32_t row : SortHeld()) {
    PutVarint(piece, held_[row].size());
    piece += held_[row];
    if (piece.size() >= kSpillPieceBytes) flush();
  }
  flush();
  runs_.push_back(run);
  held_ = {};
}

void RepeatFinder::MergeRuns() {
  const ByteSourcePtr file = spool_->Finish();
  const Blob contents = file->ReadAll();
  std::vector<ByteReader> runs;
  for (const ByteRange& run : runs_) runs.emplace_back(contents.bytes.substr(run.offset, run.size));

  using Head = std::pair<std::string_view, size_t>;  // A run's next key, and the run's number.
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto advance = [&](size_t run) {
    if (runs[run].remaining() > 0) heads.emplace(runs[run].Bytes(runs[run].Varint()), run);
  };
  for (size_t run = 0; run < runs.size(); ++run) advance(run);
  for (size_t merged = 1; heads.size() > 1 && !repeat_; ++merged) {
    const auto [key, run] = heads.top();
    heads.pop();
    if (key == heads.top().first) repeat_ = key;
    advance(run);
    if (merged % kMergedKeysPerCheck != 0) continue;
    CheckCancellation();
    file->ReleasePages({0, file->size()});
  }
}

std::optional<std::string> RepeatFinder::Finish() {
  if (runs_.empty()) {
    SortHeld();
  } else if (!repeat_) {
    SpillHeld();
    MergeRuns();
  }
  if (!repeat_) return std::nullopt;
  ByteReader in(*repeat_);
  std::vector<std::string> parts;
  for (const DataType& type : key_.types) {
    parts.push_back(TakeKeyPart(type, &type == &key_.types.back(), in));
  }
  return Join(parts);
}

BatchSource RefusingRepeats(BatchSource rows, std::string advice) {
  return [rows = std::move(rows), advice = std::move(advice)](
             const Definition& definition, const std::function<void(Columns)>& emit) {
    RepeatFinder finder(definition.primary_key,
                        std::min(kMaxRunBytes, CurrentOrDefault().memory().lookahead()));
    rows(definition, [&](Columns batch) {
      finder.Add(batch);
      emit(std::move(batch));
    });
    if (const std::optional<std::string> repeat = finder.Finish()) {
      Fail(Errc::kInvalidArgument,
           "'{}' was taken for the primary key, but its values repeat, such as {}, and those rows "
           "would replace each other; {}",
           Join(definition.schema.primary_keys), *repeat, advice);
    }
  };
}

BatchSource GuardingGuessedKey(BatchSource rows) {
  return [rows = std::move(rows)](const Definition& definition,
                                  const std::function<void(Columns)>& emit) {
    if (!definition.options.key_is_guessed) return rows(definition, emit);
    const std::string advice = fmt::format(
        "if it is the key, confirm it with `lakevec alter TABLE --reset {}`, and otherwise create "
        "the table again and name its key",
        kGuessedKeyOption);
    RefusingRepeats(rows, advice)(definition, emit);
  };
}

}  // namespace lakevec
