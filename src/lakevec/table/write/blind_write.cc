#include "lakevec/table/write/blind_write.h"

#include <arrow/array/array_base.h>

#include <algorithm>

#include "lakevec/table/write/distinct_rows.h"

namespace lakevec {
namespace {

// A larger write gains little from sharing its commit.
constexpr size_t kMostBytesToShare = 2 << 20;

// A group's rows are written under the latest schema, so they must have been read for that.
class SchemaChanged : public Error {
 public:
  SchemaChanged() : Error(Errc::kConflict, "the schema changed during the write") {}
};

// Returns what the batch adds to its write's count.
int64_t AddBlindly(Context& context, const Version& base, Columns batch, bool deletes,
                   DistinctRows& deleted, WriteBuffer& buffer) {
  const int64_t count = deletes ? std::ssize(deleted.Add(FindRows(context, base, batch)))
                                : batch[base.definition->key.indexes.front()]->length();
  FillBlanks(*base.definition, batch);
  buffer.Add(std::move(batch), deletes ? std::optional(RowKind::kDelete) : std::nullopt);
  return count;
}

WriteJob::Member MemberOf(const QueuedWrite& write) {
  return {write.name, write.commit_id, /*is_upsert=*/!write.deletes};
}

// The writes of a group are concurrent, so they may apply in any order. With the deletes first,
// their counts depend only on the stored rows and on each other.
void CommitGroup(Context& context, WriteTurn& turn, std::vector<WriteQueue::Write> group) {
  std::ranges::stable_partition(group, &QueuedWrite::deletes);
  WriteJob job;
  for (const auto& write : group) job.writes.push_back(MemberOf(*write));
  KeysOfWrites keys;
  if (group.size() > 1 && !group.back()->deletes) {
    for (const auto& write : group) keys.Add(*write->definition, write->batches, write->deletes);
    keys.Sort();
    job.keys = &keys;
  }
  job.fill = [&](const Version& base, WriteBuffer& buffer) {
    if (base.definition != group[0]->definition) throw SchemaChanged();
    DistinctRows deleted;
    std::vector<RowCounts> counts;
    for (const auto& write : group) {
      int64_t& count = counts.emplace_back().rows;
      for (const Columns& batch : write->batches)
        count += AddBlindly(context, base, batch, write->deletes, deleted, buffer);
    }
    return counts;
  };
  turn.LockOutRivals(context);
  const std::vector<WriteResult> results = RunWriteJob(context, turn, job);
  for (size_t i = 0; i < group.size(); ++i) group[i]->result = results[i];
}

class BlindWrite {
 public:
  BlindWrite(Context& context, WriteTurn& turn, const WriteTarget& target, bool deletes)
      : context_(context),
        turn_(turn),
        base_(turn.Latest()),
        own_(std::make_shared<QueuedWrite>(QueuedWrite{.definition = base_->definition,
                                                       .deletes = deletes,
                                                       .name = turn.name(),
                                                       .commit_id = target.commit_id})) {}

  void Read(const BatchSource& source) {
    WriteMutex& mutex = turn_.table().write_mutex();
    context_.BeginStage("reading");
    source(*own_->definition, [&](Columns batch) {
      mutex.SetAwaitingInput(false);
      Add(std::move(batch));
      mutex.SetAwaitingInput(true);
    });
    mutex.SetAwaitingInput(false);
  }

  WriteResult Commit() {
    if (!buffer_) {
      WriteQueue& queue = turn_.table().write_queue();
      if (queue.Join(context_, own_)) Lead(queue);
      if (own_->error) throw Error(*own_->error);
      if (own_->result) return *own_->result;
      GoOnAlone();
    }
    StagedRows staged{base_, std::move(files_), buffer_->Finish(), {count_}};
    buffer_.reset();
    return RunWriteJob(context_, turn_, {.writes = {MemberOf(*own_)}}, std::move(staged))[0];
  }

 private:
  void Add(Columns batch) {
    if (buffer_) {
      const bool was_added = UnlessExpired(*base_, [&] {
        count_ += AddBlindly(context_, *base_, std::move(batch), own_->deletes, deleted_, *buffer_);
      });
      // The caller's input cannot be read again.
      if (!was_added)
        Fail(Errc::kConflict, "snapshot {} expired during the write; try again",
             base_->snapshot_id());
      return;
    }
    for (const Column& column : batch) own_->bytes += column ? MemoryBytes(column) : 0;
    own_->batches.push_back(std::move(batch));
    if (own_->bytes > kMostBytesToShare) GoOnAlone();
  }

  // The rows are written under the schema that they were read for, even if it has a successor.
  void GoOnAlone() {
    turn_.Lock(context_);
    if (VersionPtr latest = turn_.Latest(); latest->definition == base_->definition)
      base_ = std::move(latest);
    files_ = std::make_unique<NewFiles>(turn_.files());
    buffer_.emplace(context_, *base_, *files_);
    for (Columns& batch : std::exchange(own_->batches, {})) Add(std::move(batch));
  }

  void Lead(WriteQueue& queue) {
    const std::unique_ptr<WriteQueue, void (*)(WriteQueue*)> leading(
        &queue, [](WriteQueue* led) { led->EndGroup(); });
    turn_.Lock(context_);
    const std::vector<WriteQueue::Write> group = queue.TakeGroup(own_);
    try {
      CommitGroup(context_, turn_, group);
    } catch (const SchemaChanged&) {
      return;
    } catch (const Error& error) {
      if (error.code() != Errc::kOutcomeUnknown && group.size() > 1) return;
      for (const auto& write : group) write->error = error;
    }
  }

  Context& context_;
  WriteTurn& turn_;
  VersionPtr base_;
  const WriteQueue::Write own_;

  // These are for a write that goes on alone.
  std::unique_ptr<NewFiles> files_;
  std::optional<WriteBuffer> buffer_;
  DistinctRows deleted_;
  int64_t count_ = 0;
};

}  // namespace

void FillBlanks(const Definition& definition, Columns& batch) {
  const size_t rows = batch[definition.key.indexes.front()]->length();
  for (size_t c = 0; c < batch.size(); ++c) {
    if (!batch[c]) batch[c] = BlankColumn(definition.stored[c].type, rows);
  }
}

WriteResult WriteBlindly(Context& context, const WriteTarget& target, const BatchSource& source,
                         bool deletes) {
  return WriteTurn::RunUnlocked(target.table, [&](WriteTurn& turn) {
    bool is_repeat = false;
    turn.Retry(context, [&](const VersionPtr& base) {
      base->definition->CheckWritable();
      is_repeat = target.Landed(context, *base).has_value();
      return Attempt::kDone;
    });
    if (is_repeat) {
      turn.Lock(context);
      return RunWriteJob(context, turn, {.writes = {{turn.name(), target.commit_id}}})[0];
    }
    BlindWrite write(context, turn, target, deletes);
    write.Read(source);
    return write.Commit();
  });
}

}  // namespace lakevec
