#include "lakevec/table/write/held_input.h"

#include <arrow/array/array_base.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/io/spool.h"

namespace lakevec {
namespace {

// A column that has been written to the spool, as a batch of its own in Arrow's IPC form.
struct SpooledColumn {
  size_t batch;
  size_t column;
  std::shared_ptr<arrow::Schema> schema;
};

}  // namespace

HeldInput::HeldInput(Context& context, Table& table, const BatchSource& source)
    : identity_(*table.store()), definition_(table.Latest()->definition) {
  size_t bytes = 0;
  std::optional<Spool> spool;
  std::vector<SpooledColumn> spooled;
  source(*definition_, [&](Columns batch) {
    for (size_t c = 0; c < batch.size(); ++c) {
      if (!batch[c]) continue;
      bytes += MemoryBytes(batch[c]);
      if (bytes <= context.memory().ShareFor(share::kHeldInput)) {
        memory_.emplace_back(context.memory(), MemoryBytes(batch[c]), "holding the input");
        continue;
      }
      const Column column = std::move(batch[c]);
      const auto schema = arrow::schema({arrow::field("", column->type())});
      const auto rows = arrow::RecordBatch::Make(schema, column->length(), {column});
      if (!spool) spool.emplace();
      spool->Append(std::string_view(*Unwrap(
          arrow::ipc::SerializeRecordBatch(*rows, arrow::ipc::IpcWriteOptions::Defaults()))));
      spooled.push_back({batches_.size(), c, schema});
    }
    batches_.push_back(std::move(batch));
  });
  if (!spool) return;

  spooled_ = spool->Finish();
  arrow::io::BufferReader reader(ToArrowBuffer(spooled_->Map()));
  for (const auto& [batch, column, schema] : spooled) {
    batches_[batch][column] =
        Unwrap(arrow::ipc::ReadRecordBatch(schema, nullptr, arrow::ipc::IpcReadOptions::Defaults(),
                                           &reader))
            ->column(0);
  }
}

void HeldInput::ReleasePages() const {
  if (spooled_) spooled_->ReleasePages({0, spooled_->size()});
}

const std::vector<Columns>& HeldInput::BatchesFor(const Version& base) const {
  identity_.Check(*base.store);
  if (base.definition->schema.fields != definition_->schema.fields) {
    Fail(Errc::kConflict, "the table's columns changed during the write; try again");
  }
  return batches_;
}

}  // namespace lakevec
