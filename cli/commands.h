// What each command does, once the grammar has parsed its arguments.
#pragma once

#include "invocation.h"

namespace lakevec::cli {

void RunOptions(Invocation& call);
void RunDatabases(Invocation& call);
void RunTables(Invocation& call);
void RunCreate(Invocation& call);
void RunUpsert(Invocation& call);
void RunUpdate(Invocation& call);
void RunDelete(Invocation& call);
void RunSearch(Invocation& call);
void RunPlan(Invocation& call);
void RunSplit(Invocation& call);
void RunJoin(Invocation& call);
void RunDuplicates(Invocation& call);
void RunRecall(Invocation& call);
void RunScan(Invocation& call);
void RunCount(Invocation& call);
void RunGet(Invocation& call);
void RunInfo(Invocation& call);
void RunHistory(Invocation& call);
void RunSnapshots(Invocation& call);
void RunTags(Invocation& call);
void RunChanges(Invocation& call);
void RunCopy(Invocation& call);
void RunWarm(Invocation& call);
void RunVerify(Invocation& call);
void RunIndex(Invocation& call);
void RunTextIndex(Invocation& call);
void RunCompact(Invocation& call);
void RunMaintain(Invocation& call);
void RunClaim(Invocation& call);
void RunRelease(Invocation& call);
void RunExpire(Invocation& call);
void RunTag(Invocation& call);
void RunRestore(Invocation& call);
void RunAlter(Invocation& call);

}  // namespace lakevec::cli
