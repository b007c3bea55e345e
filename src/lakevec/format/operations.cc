#include "lakevec/format/operations.h"

#include "lakevec/base/text.h"
#include "lakevec/format/json.h"

namespace lakevec {
namespace {

constexpr const char* kOperationsProperty = "lakevec.operations";  // A JSON array of objects.

std::vector<OperationRecord> OperationsIn(const Json& list) {
  std::vector<OperationRecord> operations;
  for (const Json& item : list) {
    operations.push_back(
        {item.at("name").get<std::string>(), GetOptional<std::string>(item, "commitId"),
         GetOptional<int64_t>(item, "rows"), GetOptional<int64_t>(item, "inserted"),
         GetOptional<int64_t>(item, "replaced"), GetOptional<int64_t>(item, "deleted")});
  }
  if (operations.empty()) Fail(Errc::kCorrupt, "it lists no operation");
  return operations;
}

}  // namespace

Properties EncodeOperations(std::span<const OperationRecord> operations) {
  Json list = Json::array();
  for (const OperationRecord& operation : operations) {
    Json item = {{"name", operation.name}};
    PutOptional(item, "commitId", operation.commit_id);
    PutOptional(item, "rows", operation.rows);
    PutOptional(item, "inserted", operation.inserted);
    PutOptional(item, "replaced", operation.replaced);
    PutOptional(item, "deleted", operation.deleted);
    list.push_back(std::move(item));
  }
  return {{kOperationsProperty, WriteJson(list)}};
}

std::vector<OperationRecord> DecodeOperations(const Snapshot& snapshot) {
  const std::string kind = Lower(snapshot.commit_kind);
  // Some of Java's commits copy the properties of the snapshot before them.
  if (!snapshot.by_lakevec()) return {{kind}};
  const std::optional<std::string> text = snapshot.Text(kOperationsProperty);
  if (!text) return {{kind, snapshot.Text(kCommitIdProperty)}};
  return WithErrorContext(fmt::format("snapshot {}, property {}", snapshot.id, kOperationsProperty),
                          [&] { return ReadJson(*text, Errc::kCorrupt, OperationsIn); });
}

}  // namespace lakevec
