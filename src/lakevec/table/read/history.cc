#include "lakevec/table/read/history.h"

#include <arrow/table.h>

#include <deque>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"

namespace lakevec {

std::shared_ptr<arrow::Table> History(Context& context, const Version& version) {
  const Store& store = *version.store;
  std::map<int64_t, std::vector<std::string>> tags;
  for (const std::string& name : store.TagNames()) {
    tags[store.Read(store.Path("tag/tag-" + name), Snapshot::Decode).id].push_back(name);
  }
  Schema schema;
  for (const auto& [name, type] : {std::pair{"snapshot_id", "BIGINT"},
                                   {"time", "TIMESTAMP_LTZ(3)"},
                                   {"kind", "STRING"},
                                   {"stored_rows", "BIGINT"},
                                   {"delta_rows", "BIGINT"},
                                   {"schema_id", "BIGINT"},
                                   {"tags", "STRING"},
                                   {"user", "STRING"}}) {
    schema.AddField(name, DataType::Parse(type));
  }
  std::deque<std::string> texts;
  const auto text = [&](std::string value) -> Datum {
    return std::string_view(texts.emplace_back(std::move(value)));
  };
  std::vector<std::vector<Datum>> values(schema.fields.size());
  for (const int64_t id : store.snapshots().Ids()) {
    context.Check();
    if (id > version.snapshot_id()) break;
    const std::optional<Snapshot> found = store.snapshots().Find(id);
    if (!found) continue;  // It has just expired.
    const Snapshot& snapshot = *found;
    const std::vector<Datum> row = {id,
                                    Int128{snapshot.time_millis} * kNanosPerMilli,
                                    text(snapshot.commit_kind),
                                    snapshot.total_record_count,
                                    snapshot.delta_record_count,
                                    snapshot.schema_id,
                                    text(Join(tags[id])),
                                    text(snapshot.commit_user)};
    for (size_t c = 0; c < row.size(); ++c) values[c].push_back(row[c]);
  }
  arrow::FieldVector fields;
  Columns columns;
  for (size_t c = 0; c < values.size(); ++c) {
    fields.push_back(ToArrowField(schema.fields[c]));
    columns.push_back(BuildColumn(schema.fields[c].type, values[c]));
  }
  return arrow::Table::Make(arrow::schema(fields), columns);
}

}  // namespace lakevec
