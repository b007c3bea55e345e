#include "lakevec/table/write/claim.h"

#include "lakevec/table/commit/ownership.h"
#include "lakevec/table/compact/recovery.h"
#include "lakevec/table/version/lineage.h"
#include "lakevec/table/write/alter.h"
#include "lakevec/table/write/alter_index.h"

namespace lakevec {
namespace {

constexpr const char* kClaimCaveat =
    "restart every job that writes this table: one that is still running goes on compacting, and "
    "lakevec will stop writing when it does";
constexpr const char* kPathCaveat =
    ". If a REST catalog has the table, it must be claimed and written through that catalog, since "
    "commits by path do not reach the catalog's server";

void TurnOnDeletionVectors(const Definition& definition, Schema& schema) {
  if (!definition.unique_above_level0) schema.options["deletion-vectors.enabled"] = "true";
}

// A REST server applies Java's rule, which allows that change only if the schema before it says so.
void AlterToDeletionVectors(Context& context, WriteTurn& turn) {
  constexpr const char* kPermission = "deletion-vectors.modifiable";
  const bool needs_permission =
      turn.table().store()->server() &&
      !Options(turn.Latest()->definition->schema.options).Flag(kPermission);
  if (needs_permission) {
    Alter(context, turn,
          [&](const Definition&, Schema& next) { next.options[kPermission] = "true"; });
  }
  Alter(context, turn, [&](const Definition& old, Schema& next) {
    TurnOnDeletionVectors(old, next);
    if (needs_permission) next.options.erase(kPermission);
  });
}

// Throws unless the table can be owned, as it will be at the end of the claim.
void CheckClaimable(const Version& version) {
  const Definition& definition = *version.definition;
  Schema schema = definition.schema;
  MarkOwned(schema.options);
  TurnOnDeletionVectors(definition, schema);
  CheckNewSchema(schema);
}

// Commits even if nothing changes, since lakevec looks for rivals only after its own last snapshot.
WriteResult CompactFully(Context& context, WriteTurn& turn) {
  if (turn.Latest()->UnpublishedFiles() > 0) Compactor(turn, Effort::kPublish).Run(context);
  Compactor compactor(turn, Effort::kFull);
  const int64_t id = CommitAndSeal(context, turn, [&](Context& current, const VersionPtr& base) {
    return TryCommit(current, turn, *base, compactor.Prepare(current, InCommitOrder(*base)));
  });
  return {id};
}

WriteResult ClaimInTurn(Context& context, WriteTurn& turn) {
  VersionPtr start;
  turn.Retry(context, [&](const VersionPtr& base) {
    CheckClaimable(*(start = base));
    const SchemaEdit mark = [&](const Definition&, Schema& next) {
      MarkOwned(next.options);
      MarkCatalog(*base->store, next.options);
    };
    const Definition& now = *base->definition;
    if (now.owned() && (!base->store->server() || now.schema.options.contains(kCatalogOption))) {
      return Attempt::kDone;
    }
    return turn.TryStoreSchema(NextDefinition(*base->definition, mark)) ? Attempt::kDone
                                                                        : Attempt::kLost;
  });
  const Definition& old = *start->definition;
  WriteResult result{start->snapshot_id()};
  if (!old.owned()) {
    UndoSchemaOnFailure(turn, old, [&] { result = CompactFully(context, turn); });
    context.Warn(fmt::format("{}{}", kClaimCaveat, start->store->server() ? "" : kPathCaveat));
  } else if (const std::optional<Snapshot> rival = FindRivalCompaction(*start)) {
    const bool undone = UndoRivalCompactions(context, turn, *rival);
    result = CompactFully(context, turn);
    if (!undone) {
      context.Warn(fmt::format(
          "snapshot {} has expired, so rows that another engine's compaction brought back stay",
          rival->id - 1));
    }
  } else if (!old.unique_above_level0) {
    RecoverLostCommits(context, turn, Lookback::kAll);
    result = CompactFully(context, turn);
  }
  if (old.unique_above_level0) return result;

  // Each bucket now has one level above 0, so readers need not merge. They lose sight of the files
  // that arrived meanwhile, until those are published.
  AlterToDeletionVectors(context, turn);
  Compactor publisher(turn, Effort::kPublish);
  publisher.Run(context);
  result.snapshot_id = std::max(result.snapshot_id, publisher.totals().snapshot_id);
  return result;
}

// Whether other engines compacted the table with this type of index before lakevec came to own it.
bool IndexPredatesClaim(const Store& store, const Definition& definition) {
  for (int64_t id = definition.schema.id - 1; id >= 0; --id) {
    const Definition earlier(store.ReadSchema(id));
    if (earlier.owned()) continue;
    if (!earlier.index || earlier.index->type != definition.index->type) return false;
    // Before owners were recorded, only the option <type>.metric shows that lakevec declared it.
    const bool was_released = earlier.options.lakevec_compacts.has_value();
    return was_released || !earlier.schema.options.contains(earlier.index->type + ".metric");
  }
  return false;
}

}  // namespace

WriteResult Claim(Context& context, Table& table) {
  return WriteTurn::Run(
      context, table, [&](WriteTurn& turn) { return ClaimInTurn(context, turn); },
      WriteTurn::Role::kClaimant);
}

WriteResult Release(Context& context, Table& table, bool keep_index) {
  const auto release = [&](WriteTurn& turn) -> WriteResult {
    const VersionPtr start = turn.Latest();
    const Definition& definition = *start->definition;
    if (!definition.owned() && !IsAdoptable(*start)) return {start->snapshot_id()};

    const bool drops_index =
        definition.index && !keep_index && !IndexPredatesClaim(*start->store, definition);
    const SchemaEdit edit = [&](const Definition& old, Schema& next) {
      if (drops_index && old.index) UndeclareIndex(*old.index, next);
    };
    // Other engines would publish by sequence number, and know nothing of lost commits.
    if (definition.owned() && definition.IsWritable() && !FindRivalCompaction(*start)) {
      RecoverLostCommits(context, turn, Lookback::kAll);
      Compactor(turn, Effort::kPublish).Run(context);
      if (drops_index) Reindex(context, turn, edit);
    }
    const WriteResult result{turn.Latest()->snapshot_id()};
    Alter(context, turn, [&](const Definition& old, Schema& next) {
      edit(old, next);
      MarkReleased(next.options);
    });
    if (drops_index) {
      context.Warn(
          "the vector index was dropped, since a Java job without Paimon's vector module cannot "
          "compact a table that has one; searches are now exact");
    }
    return result;
  };
  return WriteTurn::Run(context, table, release, WriteTurn::Role::kClaimant);
}

}  // namespace lakevec
