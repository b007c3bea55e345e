#include "lakevec/catalog/rest_table.h"

#include <algorithm>

#include "lakevec/catalog/rest_json.h"
#include "lakevec/io/http.h"

namespace lakevec {

std::string TablesPath(const std::string& database) {
  return fmt::format("/databases/{}/tables", EncodeUrl(database));
}

RestTable::RestTable(std::shared_ptr<const RestClient> client, TableName name)
    : client_(std::move(client)), name_(std::move(name)), opened_(Describe()) {}

RestRequest RestTable::RequestTo(std::string_view verb, std::string_view suffix, std::string method,
                                 std::string body) const {
  return {fmt::format("{} the table '{}'", verb, name_.ToString()),
          fmt::format("{}/{}{}", TablesPath(name_.database), EncodeUrl(name_.table), suffix),
          std::move(method), std::move(body)};
}

RestTable::Description RestTable::Describe() const {
  return Ask(*client_, RequestTo("open"), [](const Json& json) {
    const Json& schema = json.at("schema");
    Description description{.id = GetOptional<std::string>(json, "id"),
                            .location = json.at("path"),
                            .is_external = GetOptional<bool>(json, "isExternal").value_or(false),
                            .schema_id = GetInteger<int64_t>(json, "schemaId"),
                            .options = MapAt(schema, "options")};
    for (const Json& field : schema.at("fields")) description.columns.push_back(field.at("name"));
    return description;
  });
}

bool RestTable::WasCreatedWith(const Schema& schema) const {
  return opened_.schema_id == 0 && std::ranges::includes(opened_.options, schema.options) &&
         std::ranges::equal(opened_.columns, schema.fields, {}, {}, &Field::name);
}

int64_t RestTable::LatestSchemaId() const {
  const Description now = Describe();
  if (now.id == opened_.id) return now.schema_id;
  Fail(Errc::kConflict, "the table '{}' has been replaced in its catalog; open it again",
       name_.ToString());
}

std::optional<ServedSnapshot> RestTable::LatestSnapshot() const {
  const RestRequest request = RequestTo("find the latest snapshot of", "/snapshot");
  const RestReply reply = client_->Call(request);
  if (reply.status == 404 && reply.resource_type == "SNAPSHOT") return std::nullopt;
  return ReadReply(*client_, request, reply, [](const Json& json) -> std::optional<ServedSnapshot> {
    if (json.at("snapshot").is_null()) return std::nullopt;
    std::string text = WriteJson(json.at("snapshot").at("snapshot"), 2);
    return ServedSnapshot{Snapshot::Decode(text), std::move(text)};
  });
}

DataToken RestTable::FetchDataToken() const {
  return Ask(*client_, RequestTo("get a data token for", "/token"), [](const Json& json) {
    return DataToken{MapAt(json, "token"), GetInteger<int64_t>(json, "expiresAtMillis")};
  });
}

CommitReply RestTable::Commit(const Snapshot& snapshot, const CommitDetails& details) const {
  Json body = {{"snapshot", Json::parse(snapshot.Encode())}, {"statistics", Json::array()}};
  PutOptional(body, "tableId", opened_.id);
  PutOptional(body, "baseSnapshotUuid", details.base_uuid);
  for (const PartitionChange& change : details.partitions) {
    body["statistics"].push_back({{"spec", change.values},
                                  {"recordCount", change.rows},
                                  {"fileSizeInBytes", change.bytes},
                                  {"fileCount", change.files},
                                  {"lastFileCreationTime", change.newest_file_millis},
                                  {"totalBuckets", change.buckets}});
  }
  const RestRequest request = RequestTo("commit to", "/commit", "POST", WriteJson(body));
  CommitReply outcome{.reply = client_->Call(request)};
  if (outcome.reply.error) return outcome;
  try {
    outcome.accepted = ReadReply(*client_, request, outcome.reply,
                                 [](const Json& json) { return json.at("success").get<bool>(); });
  } catch (const Error& error) {
    outcome.reply.error = error;
    outcome.reply.in_doubt = true;
  }
  return outcome;
}

RestReply RestTable::Alter(std::string_view changes) const {
  return client_->Call(RequestTo("alter", "", "POST", fmt::format(R"({{"changes":{}}})", changes)));
}

void RestTable::DropIfEmpty() const {
  if (LatestSchemaId() > 0 || LatestSnapshot()) return;
  client_->Call(RequestTo("drop", "", "DELETE")).BodyOrThrow();
}

}  // namespace lakevec
