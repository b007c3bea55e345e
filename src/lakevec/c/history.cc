// The C functions that list, compare and copy a table's states.
#include "lakevec/c/arguments.h"
#include "lakevec/c/streams.h"

using namespace lakevec;
using namespace lakevec::c;
using engine::Dataset;

namespace {

int GiveListing(lakevec_table* table, lakevec_task* task,
                engine::RowsResult (Dataset::*list)(Context&) const, ArrowArrayStream* out,
                lakevec_error* error) {
  return Give(out, error, [&] { return ExportTable(Invoke(Need(table, "table"), task, list)); });
}

}  // namespace

int lakevec_history(lakevec_table* table, lakevec_task* task, ArrowArrayStream* out,
                    lakevec_error* error) {
  return GiveListing(table, task, &Dataset::History, out, error);
}

int lakevec_snapshots(lakevec_table* table, lakevec_task* task, ArrowArrayStream* out,
                      lakevec_error* error) {
  return GiveListing(table, task, &Dataset::Snapshots, out, error);
}

int lakevec_tags(lakevec_table* table, lakevec_task* task, ArrowArrayStream* out,
                 lakevec_error* error) {
  return GiveListing(table, task, &Dataset::Tags, out, error);
}

int lakevec_changes(lakevec_table* table, lakevec_task* task, const lakevec_point_in_time* since,
                    const lakevec_point_in_time* until, const lakevec_names* columns,
                    ArrowArrayStream* out, lakevec_error* error) {
  return Give(out, error, [&] {
    const lakevec_table& own = Need(table, "table");
    const engine::ChangesRequest request{ToPointInTime(&Need(since, "since")), ToPointInTime(until),
                                         ToNames(columns)};
    engine::RowStream rows = Invoke(own, task, &Dataset::Changes, request);
    return ExportRows({own.environment, std::move(rows)}, TaskOf(task));
  });
}

int lakevec_copy_to(lakevec_table* table, lakevec_task* task, const lakevec_place* destination,
                    const lakevec_copy_options* options, lakevec_table** out,
                    lakevec_error* error) {
  return Guard(error, [&] {
    const PlaceArgument given = TakePlace(destination);
    const engine::CreatedDataset copy =
        Invoke(Need(table, "table"), task, &Dataset::CopyTo, ToCopyRequest(given.place, options));
    if (out != nullptr) *out = new lakevec_table{{given.environment, copy.dataset}};
  });
}
