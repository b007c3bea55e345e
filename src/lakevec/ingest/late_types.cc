#include "lakevec/ingest/late_types.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <map>

#include "lakevec/base/context.h"

namespace lakevec {
namespace {

using ArrowField = std::shared_ptr<arrow::Field>;

constexpr int64_t kBatchOverheadBytes = 4096;  // What a batch takes besides its values.

bool IsUntold(const ArrowField& field) {
  const arrow::DataType& type = *field->type();
  return type.id() == arrow::Type::NA ||
         (type.id() == arrow::Type::STRUCT && type.num_fields() == 0) ||
         std::ranges::any_of(type.fields(), IsUntold);
}

// pandas gives the type float64 to a column in which every value is missing.
ArrowField ToldField(const InputSlice& slice, int column) {
  const Column values = slice.batch->column(column);
  const ArrowField& field = slice.batch->schema()->field(column);
  const bool is_blank = values->type_id() == arrow::Type::DOUBLE && slice.size() > 0 &&
                        values->null_count() == slice.size();
  return is_blank ? field->WithType(arrow::null()) : field;
}

}  // namespace

void AddLateTypes(std::span<const Input> inputs, InputSlice& sample) {
  std::map<int, ArrowField> fields;  // By the sample's column.
  for (int c = 0; c < sample.batch->num_columns(); ++c) {
    if (const ArrowField field = ToldField(sample, c); IsUntold(field)) fields[c] = field;
  }
  const auto any_untold = [&] {
    return std::ranges::any_of(fields, [](const auto& entry) { return IsUntold(entry.second); });
  };
  const auto learn_from = [&](const InputSlice& later) {
    for (auto& [column, field] : fields) {
      const int own = later.batch->schema()->GetFieldIndex(field->name());
      if (own < 0 || later.style(own) != nullptr) continue;
      // Types that do not merge are reported when their rows are loaded.
      field = field->MergeWith(ToldField(later, own), arrow::Field::MergeOptions::Permissive())
                  .ValueOr(field);
    }
  };

  // A file that knows its length has one schema for all batches.
  InputReader& first = *inputs[0].reader;
  auto room = static_cast<int64_t>(first.rows() ? 0 : CurrentOrDefault().memory().lookahead());
  for (size_t next = 1; any_untold() && room > 0 && first.Peek(next) != nullptr; ++next) {
    learn_from(*first.Peek(next));
    room -= arrow::util::TotalBufferSize(*first.Peek(next)->batch) + kBatchOverheadBytes;
  }
  for (size_t i = 1; any_untold() && i < inputs.size(); ++i) {
    InputReader other(inputs[i]);
    learn_from(other.Peek(0) != nullptr ? *other.Peek(0) : other.empty_slice());
  }

  for (const auto& [column, field] : fields) {
    if (field->type()->Equals(ToldField(sample, column)->type())) continue;
    sample.Remove(column);
    sample.Insert(column, {field, Unwrap(arrow::MakeArrayOfNull(field->type(), sample.size()))});
  }
}

}  // namespace lakevec
