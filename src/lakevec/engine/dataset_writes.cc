// Dataset's operations that make or change a table.
#include "lakevec/engine/dataset.h"
#include "lakevec/table/upkeep/tags.h"
#include "lakevec/table/write/alter.h"
#include "lakevec/table/write/alter_index.h"
#include "lakevec/table/write/claim.h"
#include "lakevec/table/write/restore.h"

namespace lakevec::engine {
namespace {

Written ToWritten(const WriteResult& result, int64_t skipped_rows = 0) {
  return {result.snapshot_id, result.rows,     skipped_rows,
          result.inserted,    result.replaced, result.deleted};
}

// Runs an operation that may commit. `name` is what the table's history calls it.
template <typename Body>
auto RunNamed(Context& context, std::string_view name, Body body) {
  const OperationName named(name);
  return RunOperation(context, std::move(body));
}

Result<Written> RunWrite(Context& context, std::string_view name,
                         const std::function<WriteResult()>& write) {
  return RunNamed(context, name, [&] { return ToWritten(write()); });
}

// The same, for an operation that counts as a write. `input` is the user's data that it reads, if
// it reads any.
Result<Written> ChangeRows(Context& context, std::string_view name, const Data* input,
                           const std::function<WriteResult()>& write) {
  const CountedCall counted(Counter::kWrites, Counter::kWriteNanos);
  return RunNamed(context, name, [&] {
    const WriteResult result = write();
    Counters::Add(Counter::kRowsWritten, result.rows);
    return ToWritten(result, input != nullptr ? input->Report(context) : 0);
  });
}

struct Alteration {
  Context& context;
  Table& table;

  void operator()(const alter::AddColumn& change) const {
    AddColumn(context, table, change.name, change.type);
  }
  void operator()(const alter::RenameColumn& change) const {
    RenameColumn(context, table, change.name, change.new_name);
  }
  void operator()(const alter::DropColumn& change) const {
    DropColumn(context, table, change.name);
  }
  void operator()(const alter::SetOptions& change) const {
    SetOptions(context, table, change.options, change.reset);
  }
};

}  // namespace

Result<CreatedDataset> Dataset::Create(Context& context, const Place& place,
                                       const CreateRequest& request, const Data& rows) {
  Created created;
  Result<Written> load = ChangeRows(context, "create", &rows, [&] {
    CreateRequest complete = request;
    if (place.catalog) ApplyTableDefaults(place.catalog->get()->TableDefaults(), complete);
    const auto allocate = [&](const lakevec::Schema& schema) { return place.Allocate(schema); };
    created = CreateTable(context, allocate, complete, rows.Inputs());
    return created.load;
  });
  return {{Dataset(created.table), load.value}, std::move(load.warnings)};
}

Result<CreatedDataset> Dataset::CopyTo(Context& context, const CopyRequest& request) const {
  return RunNamed(context, "copy_to", [&] {
    const Place& place = request.destination;
    Require(!place.catalog && place.index_dir.empty(),
            "a copy goes to a folder, and has its side index there");
    const TableAddress address = place.Find();
    const WriteResult copied = CopyTable(context, *table_, request.at, request.changes, address);
    const auto copy = std::make_shared<Table>(address.location, PointInTime(), address.files);
    return CreatedDataset{Dataset(copy), ToWritten(copied)};
  });
}

Result<Written> Dataset::Upsert(Context& context, const UpsertRequest& request) const {
  return ChangeRows(context, "upsert", &request.rows, [&] {
    const WriteTarget target(*table_, request.commit_id);
    const BatchSource rows =
        request.rows.Rows(request.missing_as_null ? Supplies::kRowsWithGaps : Supplies::kWholeRows);
    return request.replace_where ? ReplaceWhere(context, target, rows, *request.replace_where)
                                 : lakevec::Upsert(context, target, rows);
  });
}

Result<Written> Dataset::Update(Context& context, const UpdateRequest& request) const {
  return ChangeRows(context, "update", &request.rows, [&] {
    return lakevec::Update(context, {*table_, request.commit_id},
                           request.rows.Rows(Supplies::kSomeColumns));
  });
}

Result<Written> Dataset::UpdateWhere(Context& context, const UpdateWhereRequest& request) const {
  return ChangeRows(context, "update", nullptr, [&] {
    return lakevec::UpdateWhere(context, {*table_, request.commit_id}, request.set, request.where);
  });
}

Result<Written> Dataset::Delete(Context& context, const DeleteRequest& request) const {
  const auto* keys = std::get_if<Data>(&request.rows);
  return ChangeRows(context, "delete", keys, [&] {
    const WriteTarget target(*table_, request.commit_id);
    return keys != nullptr ? lakevec::Delete(context, target, keys->Keys())
                           : DeleteWhere(context, target, std::get<Where>(request.rows));
  });
}

Result<Written> Dataset::Restore(Context& context, const RestoreRequest& request) const {
  return ChangeRows(context, "restore", nullptr, [&] {
    return lakevec::Restore(context, {*table_, request.commit_id}, request.at);
  });
}

Result<int64_t> Dataset::Alter(Context& context, const AlterRequest& request) const {
  // Only new options can make it commit, by merging the stored rows first.
  return RunNamed(context, "set_options", [&] {
    std::visit(Alteration{context, *table_}, request);
    return table_->CurrentDefinition()->schema.id;
  });
}

Result<Written> Dataset::AddIndex(Context& context, const AddIndexRequest& request) const {
  return RunWrite(context, "add_index", [&] {
    return lakevec::AddIndex(context, *table_, request.index, request.replace, request.side);
  });
}

Result<Written> Dataset::AddTextIndex(Context& context, const TextIndexRequest& request) const {
  return RunWrite(context, "add_text_index",
                  [&] { return lakevec::AddTextIndex(context, *table_, request); });
}

Result<SplitPlan> Dataset::PlanIndex(Context& context, const AddIndexRequest& request,
                                     std::optional<int64_t> segment_rows) const {
  // Each segment adds to the cost of every query, so they are large by default.
  constexpr int64_t kUsualSegmentRows = 4 << 20;
  return RunOperation(context, [&] {
    const IndexRequest index = ResolveSideRequest(context, *table_, request.index);
    const VersionPtr version = table_->Latest();
    SplitPlan plan{version->snapshot_id(), version->definition->schema.Encode()};
    for (const SegmentSplit& split :
         PlanSideIndex(context, version, table_->side(), index, request.replace,
                       segment_rows.value_or(kUsualSegmentRows))) {
      plan.splits.push_back(split.Encode());
    }
    return plan;
  });
}

Result<Written> Dataset::CommitIndex(Context& context, const AddIndexRequest& request,
                                     std::span<const std::string_view> segments) const {
  return RunWrite(context, "commit_index", [&] {
    std::vector<SideColumn> built;
    for (const std::string_view bytes : segments) built.push_back(SideColumn::Decode(bytes));
    CommitSideIndex(
        context, [&] { return table_->Latest(); }, table_->side(),
        ResolveSideRequest(context, *table_, request.index), request.replace, built);
    return WriteResult{table_->Latest()->snapshot_id()};
  });
}

Result<Written> Dataset::DropIndex(Context& context, const std::string& column) const {
  return RunWrite(context, "drop_index",
                  [&] { return lakevec::DropIndex(context, *table_, column); });
}

Result<Written> Dataset::Compact(Context& context, const CompactRequest& request) const {
  return RunWrite(context, "compact",
                  [&] { return lakevec::Compact(context, *table_, request.full); });
}

Result<Maintenance> Dataset::Maintain(Context& context) const {
  return RunNamed(context, "maintain", [&] { return lakevec::Maintain(context, *table_); });
}

void Dataset::MaintainContinuously(
    Context& context, const std::function<void(const Result<Maintenance>&)>& report) const {
  const Context::Scope scope(&context);
  const OperationName named("maintain");
  lakevec::MaintainContinuously(context, *table_, [&](const Maintenance& round) {
    report({round, TakeCountedWarnings(context)});
  });
}

Result<ExpireResult> Dataset::Expire(Context& context, const ExpireRequest& request) const {
  return RunNamed(context, "expire", [&] { return lakevec::Expire(context, *table_, request); });
}

Result<int64_t> Dataset::CreateTag(Context& context, const TagRequest& request) const {
  return RunOperation(context, [&] {
    return lakevec::CreateTag(context, *table_, request.name, request.snapshot);
  });
}

Done Dataset::DeleteTag(Context& context, const std::string& name) const {
  return RunOperation(context, [&] { lakevec::DeleteTag(context, *table_, name); });
}

Result<Written> Dataset::Claim(Context& context) const {
  return RunWrite(context, "claim", [&] { return lakevec::Claim(context, *table_); });
}

Result<Written> Dataset::Release(Context& context, const ReleaseRequest& request) const {
  return RunWrite(context, "release",
                  [&] { return lakevec::Release(context, *table_, request.keep_index); });
}

}  // namespace lakevec::engine
