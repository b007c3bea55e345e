#include "lakevec/table/write_turn.h"

namespace lakevec {

void TableIdentity::Check(const Store& store) const {
  if (TableIdentity(store).first_schema_ == first_schema_) return;
  Fail(Errc::kConflict, "the table at {} was removed or replaced during the write", store.root());
}

WriteTurn::WriteTurn(Context& context, Table& table)
    : table_(table),
      lock_(nullptr, [](WriteMutex* mutex) { mutex->Unlock(); }),
      files_(table.store()->file_system()) {
  Require(!table.pinned(),
          "this handle is fixed at snapshot {}; to write, open the table without a snapshot, a tag "
          "or a time",
          table.pinned() ? table.Current()->snapshot_id() : 0);
  if (table.write_mutex().Lock(context)) lock_.reset(&table.write_mutex());
  if (!table.established()) return;
  // In this order: a table that is replaced in between then fails the next check.
  identity_.emplace(*table.store());
  if (auto anchored = files_->AnchoredAt(table.store()->root())) files_ = std::move(anchored);
}

void WriteTurn::CheckSameTable() const {
  if (identity_) identity_->Check(*table_.store());
}

std::shared_ptr<const Version> WriteTurn::Latest() const {
  auto version = table_.Latest();
  CheckSameTable();
  return version;
}

void WriteTurn::Establish() {
  if (table_.established()) return;
  table_.Establish();
  identity_.emplace(*table_.store());
}

bool WriteTurn::TryStoreSchema(const Schema& schema) const {
  CheckSameTable();
  return files_->CreateIfAbsent(table_.store()->SchemaPath(schema.id), schema.Encode());
}

}  // namespace lakevec
