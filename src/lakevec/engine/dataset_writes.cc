// Dataset's operations that change the table.
#include "lakevec/engine/dataset.h"
#include "lakevec/table/upkeep/tags.h"
#include "lakevec/table/write/alter.h"
#include "lakevec/table/write/alter_index.h"
#include "lakevec/table/write/claim.h"
#include "lakevec/table/write/restore.h"

namespace lakevec::engine {
namespace {

// `input` is the user's data that `write` reads, if it reads any.
Result<Written> RunWrite(Context& context, const Data* input,
                         const std::function<WriteResult()>& write) {
  return RunOperation(context, [&] {
    const WriteResult result = write();
    return Written{result.snapshot_id, result.rows, input != nullptr ? input->Report(context) : 0};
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
  return RunOperation(context, [&] {
    CreateRequest complete = request;
    if (place.catalog) ApplyTableDefaults(place.catalog->get()->TableDefaults(), complete);
    const auto allocate = [&](const lakevec::Schema& schema) { return place.Allocate(schema); };
    const auto [table, load] = CreateTable(context, allocate, complete, rows.Inputs());
    return CreatedDataset{Dataset(table), {load.snapshot_id, load.rows, rows.Report(context)}};
  });
}

Result<Written> Dataset::Upsert(Context& context, const UpsertRequest& request) const {
  return RunWrite(context, &request.rows, [&] {
    const WriteTarget target(*table_, request.commit_id);
    const BatchSource rows =
        request.rows.Rows(request.missing_as_null ? Supplies::kRowsWithGaps : Supplies::kWholeRows);
    return request.replace_where ? ReplaceWhere(context, target, rows, *request.replace_where)
                                 : lakevec::Upsert(context, target, rows);
  });
}

Result<Written> Dataset::Update(Context& context, const UpdateRequest& request) const {
  return RunWrite(context, &request.rows, [&] {
    return lakevec::Update(context, {*table_, request.commit_id},
                           request.rows.Rows(Supplies::kSomeColumns));
  });
}

Result<Written> Dataset::UpdateWhere(Context& context, const UpdateWhereRequest& request) const {
  return RunWrite(context, nullptr, [&] {
    return lakevec::UpdateWhere(context, {*table_, request.commit_id}, request.set, request.where);
  });
}

Result<Written> Dataset::Delete(Context& context, const DeleteRequest& request) const {
  const auto* keys = std::get_if<Data>(&request.rows);
  return RunWrite(context, keys, [&] {
    const WriteTarget target(*table_, request.commit_id);
    return keys != nullptr ? lakevec::Delete(context, target, keys->Keys())
                           : DeleteWhere(context, target, std::get<Where>(request.rows));
  });
}

Result<Written> Dataset::Restore(Context& context, const RestoreRequest& request) const {
  return RunWrite(context, nullptr, [&] {
    return lakevec::Restore(context, {*table_, request.commit_id}, request.at);
  });
}

Result<int64_t> Dataset::Alter(Context& context, const AlterRequest& request) const {
  return RunOperation(context, [&] {
    std::visit(Alteration{context, *table_}, request);
    return table_->CurrentDefinition()->schema.id;
  });
}

Result<Written> Dataset::AddIndex(Context& context, const AddIndexRequest& request) const {
  return RunWrite(context, nullptr, [&] {
    return lakevec::AddIndex(context, *table_, request.index, request.replace, request.side);
  });
}

Result<Written> Dataset::AddTextIndex(Context& context, const TextIndexRequest& request) const {
  return RunWrite(context, nullptr,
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
  return RunWrite(context, nullptr, [&] {
    std::vector<SideColumn> built;
    for (const std::string_view bytes : segments) built.push_back(SideColumn::Decode(bytes));
    CommitSideIndex(
        context, [&] { return table_->Latest(); }, table_->side(),
        ResolveSideRequest(context, *table_, request.index), request.replace, built);
    return WriteResult{table_->Latest()->snapshot_id()};
  });
}

Result<Written> Dataset::DropIndex(Context& context, const std::string& column) const {
  return RunWrite(context, nullptr, [&] { return lakevec::DropIndex(context, *table_, column); });
}

Result<Written> Dataset::Compact(Context& context, const CompactRequest& request) const {
  return RunWrite(context, nullptr,
                  [&] { return lakevec::Compact(context, *table_, request.full); });
}

Result<Maintenance> Dataset::Maintain(Context& context) const {
  return RunOperation(context, [&] { return lakevec::Maintain(context, *table_); });
}

void Dataset::MaintainContinuously(
    Context& context, const std::function<void(const Result<Maintenance>&)>& report) const {
  const Context::Scope scope(&context);
  lakevec::MaintainContinuously(
      context, *table_, [&](const Maintenance& round) { report({round, context.TakeWarnings()}); });
}

Result<ExpireResult> Dataset::Expire(Context& context, const ExpireRequest& request) const {
  return RunOperation(context, [&] { return lakevec::Expire(context, *table_, request); });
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
  return RunWrite(context, nullptr, [&] { return lakevec::Claim(context, *table_); });
}

Result<Written> Dataset::Release(Context& context, const ReleaseRequest& request) const {
  return RunWrite(context, nullptr,
                  [&] { return lakevec::Release(context, *table_, request.keep_index); });
}

}  // namespace lakevec::engine
