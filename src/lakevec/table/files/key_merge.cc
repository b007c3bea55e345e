#include "lakevec/table/files/key_merge.h"

#include <algorithm>

namespace lakevec {

KeyMerger::KeyMerger(Context& context, std::span<const Part> parts, std::span<const SortedRun> runs)
    : context_(context), parts_(parts) {
  for (const SortedRun& run : runs) {
    cursors_.push_back({{run.begin, 0}, run.end, run.level});
    if (run.in_commit_order) first_in_commit_order_ = std::min(first_in_commit_order_, run.begin);
  }
  for (RunCursor& cursor : cursors_) {
    if (SeekLiveRow(cursor)) heap_.push_back(&cursor);
  }
  std::ranges::sort(heap_, {}, &RunCursor::key);
}

bool KeyMerger::SeekLiveRow(RunCursor& cursor) {
  for (RowRef& row = cursor.row; row.source < cursor.end_part; row = {row.source + 1, 0}) {
    const Part& part = parts_[row.source];
    row.position = part.NextLive(row.position);
    if (row.position >= part.file->rows()) {
      cursor.keys = nullptr;
      continue;
    }
    if (!cursor.keys) {
      cursor.keys = part.file->ReadKeys(context_);
      cursor.stamps = part.file->ReadStamps(context_);
    }
    cursor.key = (*cursor.keys)[row.position];
    return true;
  }
  return false;
}

void KeyMerger::SiftDown() {
  for (size_t parent = 0, child = 1; child < heap_.size(); parent = child, child = 2 * child + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1]->key < heap_[child]->key) ++child;
    if (heap_[parent]->key <= heap_[child]->key) return;
    std::swap(heap_[parent], heap_[child]);
  }
}

bool KeyMerger::Next() {
  if (heap_.empty()) return false;
  if (++steps_ % 4096 == 0) context_.Check();
  key_ = heap_.front()->key;
  versions_.clear();
  while (!heap_.empty() && heap_.front()->key == key_) {
    RunCursor& cursor = *heap_.front();
    const uint32_t position = cursor.row.position;
    versions_.push_back({cursor.row, cursor.stamps->sequences[position],
                         cursor.stamps->kinds[position], cursor.level});
    ++cursor.row.position;
    if (!SeekLiveRow(cursor)) {
      heap_.front() = heap_.back();
      heap_.pop_back();
    } else if (cursor.key <= key_) {
      Fail(Errc::kCorrupt, "{}: row {} is out of key order", parts_[cursor.row.source].file->path(),
           cursor.row.position);
    }
    SiftDown();
  }
  if (versions_.size() > 1) {
    std::ranges::sort(versions_, {}, [&](const RowVersion& v) {
      return std::pair(v.row.source < first_in_commit_order_ ? v.sequence : INT64_MAX,
                       v.row.source);
    });
  }
  return true;
}

std::optional<RowRef> KeyLookup::Find(std::string_view key) {
  for (size_t r = 0; r < runs_.size(); ++r) {
    const auto run = parts_.subspan(runs_[r].begin, runs_[r].end - runs_[r].begin);
    const auto part =
        std::ranges::partition_point(run, [&](const Part& p) { return p.file->max_key() < key; });
    if (part == run.end() || key < part->file->min_key()) continue;
    if (loaded_keys_[r].part != &*part) loaded_keys_[r] = {&*part, part->file->ReadKeys(context_)};
    const std::optional<size_t> position = loaded_keys_[r].keys->Find(key);
    if (position && !part->Hides(*position)) {
      return RowRef{static_cast<uint32_t>(&*part - parts_.data()),
                    static_cast<uint32_t>(*position)};
    }
  }
  return std::nullopt;
}

}  // namespace lakevec
