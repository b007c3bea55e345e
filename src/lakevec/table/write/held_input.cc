#include "lakevec/table/write/held_input.h"

namespace lakevec {

HeldInput::HeldInput(Context& context, Table& table, const BatchSource& source)
    : identity_(*table.store()), definition_(table.Latest()->definition) {
  source(*definition_, [&](Columns batch) {
    for (const Column& column : batch) {
      if (column) memory_.emplace_back(context.memory(), MemoryBytes(column), "holding the input");
    }
    batches_.push_back(std::move(batch));
  });
}

const std::vector<Columns>& HeldInput::BatchesFor(const Version& base) const {
  identity_.Check(*base.store);
  if (base.definition->schema.fields != definition_->schema.fields) {
    Fail(Errc::kConflict, "the table's columns changed during the write; try again");
  }
  return batches_;
}

}  // namespace lakevec
