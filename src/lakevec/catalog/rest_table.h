// One table of a REST catalog, as its server sees it. The server decides which snapshot and which
// schema are the latest, and is the only one to write their files. Clients read those files, and
// keep data, manifests, tags and consumers in the table's folder as for any table.
//
// An *external* table is only registered. Its snapshots are committed as files, but its schema must
// still change through the server, from which Java's clients take it. Immutable and thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lakevec/catalog/catalog.h"
#include "lakevec/catalog/rest_client.h"
#include "lakevec/catalog/snapshot_log.h"

namespace lakevec {

// Short-lived credentials for one table's storage.
struct DataToken {
  Properties options;
  int64_t expires_millis = 0;
};

struct ServedSnapshot {
  Snapshot snapshot;
  std::string json;  // With the keys that Snapshot does not keep.
};

struct CommitReply {
  bool accepted = false;
  RestReply reply;
};

// The path under which a database's tables are listed and created.
std::string TablesPath(const std::string& database);

class RestTable {
 public:
  // Throws kNotFound if the server has no such table.
  RestTable(std::shared_ptr<const RestClient> client, TableName name);

  const TableName& name() const { return name_; }
  const std::string& catalog_uri() const { return client_->uri(); }
  // These are as the server gave them when the table was opened.
  const std::string& location() const { return opened_.location; }
  bool is_external() const { return opened_.is_external; }
  const Properties& options() const { return opened_.options; }
  // Whether the table had only its first schema, with the columns and at least the options of this.
  bool WasCreatedWith(const Schema& schema) const;

  // Each of the rest asks the server.

  // Throws kConflict if another table has taken the name.
  int64_t LatestSchemaId() const;
  std::optional<ServedSnapshot> LatestSnapshot() const;
  DataToken FetchDataToken() const;

  // A commit that has already landed is refused like one that lost a race.
  CommitReply Commit(const Snapshot& snapshot, const CommitDetails& details) const;
  // `changes` is a JSON array, as schema_changes.h makes it.
  RestReply Alter(std::string_view changes) const;
  // Takes back the creation of the table, unless it has been committed to or replaced since.
  void DropIfEmpty() const;

 private:
  struct Description {
    std::optional<std::string> id;
    std::string location;
    bool is_external = false;
    int64_t schema_id = 0;
    Properties options;
    std::vector<std::string> columns;
  };

  Description Describe() const;
  RestRequest RequestTo(std::string_view verb, std::string_view suffix = "",
                        std::string method = "GET", std::string body = "") const;

  const std::shared_ptr<const RestClient> client_;
  const TableName name_;
  const Description opened_;
};

}  // namespace lakevec
