#include "lakevec/format/operations.h"

#include <gmock/gmock.h>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

using OperationRecords = std::vector<OperationRecord>;

Snapshot AppendBy(std::string user, Properties properties) {
  return {.commit_user = std::move(user),
          .commit_kind = std::string(kAppendCommit),
          .properties = std::move(properties)};
}

TEST(Operations, RoundTrip) {
  const OperationRecords operations = {
      {"delete", std::nullopt, 0}, {"upsert", "a \"b\" ü", 5, 3, 2, 1}, {"claim"}};
  EXPECT_EQ(DecodeOperations(AppendBy("lakevec-1", EncodeOperations(operations))), operations);
}

TEST(Operations, OtherSnapshotsAreNamedAfterTheirKind) {
  const OperationRecords upsert = {{"upsert", "id"}};
  EXPECT_EQ(DecodeOperations(AppendBy("flink", EncodeOperations(upsert))),
            OperationRecords({{"append"}}));
  EXPECT_EQ(DecodeOperations(AppendBy("lakevec-1", {{kCommitIdProperty, "id"}})),
            OperationRecords({{"append", "id"}}));
}

TEST(Operations, DamageIsAnError) {
  for (const char* text : {"", "[]", "[1]", "[{}]", R"([{"name": "upsert", "rows": "x"}])"}) {
    EXPECT_THROW(DecodeOperations(AppendBy("lakevec-1", {{"lakevec.operations", text}})), Error);
  }
}

}  // namespace
}  // namespace lakevec
