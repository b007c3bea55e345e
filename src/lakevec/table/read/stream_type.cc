#include "lakevec/table/read/stream_type.h"

#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/timestamps.h"
#include "lakevec/table/version/row_selection.h"

namespace lakevec {
namespace {

bool KnownToFitNanoseconds(const Bucket& bucket, size_t column) {
  const auto fits = [](const Datum& bound) {
    return !IsNull(bound) && FitsNanoseconds(std::get<Int128>(bound));
  };
  for (size_t part = 0; part < bucket.visible_parts().size(); ++part) {
    const Bounds bounds = PartBounds(bucket, part, column);
    if (bounds.may_be_set && !(fits(bounds.min) && fits(bounds.max))) return false;
  }
  return true;
}

}  // namespace

std::shared_ptr<arrow::DataType> StreamType(Context& context, const Version& version, size_t column,
                                            const Filter* filter) {
  const Definition& definition = *version.definition;
  auto type = ToResultType(definition.stored[column].type);
  if (!HasWideTimestamps(definition.stored[column].type)) return type;
  for (const auto& [id, bucket] : version.buckets) {
    if (KnownToFitNanoseconds(*bucket, column)) continue;
    const auto selection = bucket->reader().Select(context, filter);
    for (const Part& part : selection->tree()->parts) {
      if (part.live_rows() == 0) continue;
      const std::vector<uint32_t> starts = part.file->ChunkStarts(context, {&column, 1});
      for (size_t chunk = 0; chunk + 1 < starts.size(); ++chunk) {
        std::vector<RowRef> rows;
        for (uint32_t position = starts[chunk]; position < starts[chunk + 1]; ++position) {
          if (!part.Hides(position)) rows.push_back({0, position});
        }
        type = WithUnitsFor(type, TakeRows(context, definition, {&part, 1}, rows, {&column, 1})[0]);
      }
    }
  }
  return type;
}

}  // namespace lakevec
