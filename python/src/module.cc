// lakevec._core: the engine's operations, one for one. The package gives them their public form.
#include <arrow/table.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bridge.h"
#include "lakevec/engine/monitoring.h"
#include "lakevec/engine/secrets.h"
#include "lakevec/engine/settings.h"
#include "results.h"
#include "searches.h"
#include "splits.h"
#include "stores.h"
#include "streams.h"

namespace lakevec::python {
namespace {

using MaybeCatalog = std::optional<engine::OpenedCatalog>;

// A snapshot's id, a tag and a time.
using When = std::tuple<Number, Text, Number>;

PointInTime ToPointInTime(const When& when) {
  const auto& [snapshot, tag, as_of] = when;
  return {snapshot, tag, as_of};
}

auto ToCommit(const engine::Written& written) {
  return std::tuple(written.snapshot_id, written.rows, written.skipped_rows, written.inserted,
                    written.replaced, written.deleted);
}

Names Printables(Names lines) {
  for (std::string& line : lines) line = Printable(line);
  return lines;
}

// `type` is either SQL text or an Arrow field.
DataType ToDataType(const std::string& column, nb::handle type) {
  return nb::isinstance<nb::str>(type) ? DataType::Parse(nb::cast<std::string>(type))
                                       : FromArrowField(*ImportField(type)->WithName(column));
}

void DefineReads(nb::class_<Dataset>& table) {
  table.def("schema",
            [](const Dataset& self) { return Export(Invoke(self, &Dataset::Schema).columns); });
  table.def("primary_key",
            [](const Dataset& self) { return Invoke(self, &Dataset::Schema).primary_key; });
  table.def("count", [](const Dataset& self, const MaybeWhere& where) {
    return Invoke(self, &Dataset::Count, ToWhere(where));
  });
  table.def("scan", [](const Dataset& self, const std::optional<Names>& columns,
                       const MaybeWhere& where, Number limit) {
    return Invoke(self, &Dataset::Scan, engine::ScanRequest{columns, ToWhere(where), limit});
  });
  table.def("get", [](const Dataset& self, nb::handle keys, const std::optional<Names>& columns) {
    return Export(Invoke(self, &Dataset::Get, engine::GetRequest{ToData(keys), columns}));
  });
  table.def("read_queries", [](const Dataset& self, nb::handle data, const SearchRequest& request) {
    return ToTuple(Invoke(self, &Dataset::ReadQueries, ToData(data), request));
  });
  table.def("info", [](const Dataset& self) { return ToJson(Invoke(self, &Dataset::Info)); });
  table.def("describe",
            [](const Dataset& self) { return ToJson(Invoke(self, &Dataset::Describe)); });
  table.def("warm", [](const Dataset& self) { Invoke(self, &Dataset::Warm); });
  table.def("verify", [](const Dataset& self) {
    const Verification found = Invoke(self, &Dataset::Verify);
    return std::tuple(Printables(found.problems), Printables(found.notes), found.snapshots,
                      found.files, found.rows);
  });
}

void DefineHistory(nb::class_<Dataset>& table) {
  table.def("snapshot_id", [](const Dataset& self) { return Invoke(self, &Dataset::SnapshotId); });
  table.def("history", [](const Dataset& self) { return Export(Invoke(self, &Dataset::History)); });
  table.def("snapshots",
            [](const Dataset& self) { return Export(Invoke(self, &Dataset::Snapshots)); });
  table.def("tags", [](const Dataset& self) { return Export(Invoke(self, &Dataset::Tags)); });
  table.def("changes", [](const Dataset& self, const When& since, const When& until,
                          const std::optional<Names>& columns) {
    return Invoke(self, &Dataset::Changes,
                  engine::ChangesRequest{ToPointInTime(since), ToPointInTime(until), columns});
  });
  table.def("copy_to", [](const Dataset& self, const nb::bytes& path, const StorageOptions& storage,
                          const When& at, Number buckets, const std::string& vector,
                          const std::string& metric, const std::string& index,
                          const Properties& index_options, const Properties& options) {
    const engine::CopyRequest request{{ToString(path), storage},
                                      ToPointInTime(at),
                                      {buckets, {vector, metric, index, index_options}, options}};
    return Invoke(self, &Dataset::CopyTo, request).dataset;
  });
}

void DefineRowStream(nb::module_& module) {
  nb::class_<engine::RowStream>(module, "RowStream")
      .def("schema", [](const engine::RowStream& self) { return Export(self.schema); })
      .def("empty",
           [](const engine::RowStream& self) {
             return Export(Unwrap(arrow::RecordBatch::MakeEmpty(self.schema)));
           })
      .def("next", [](const engine::RowStream& self) {
        return Export(EngineCall::Operation(std::cref(self.next)));
      });
}

void DefineWrites(nb::class_<Dataset>& table) {
  table.def("upsert", [](const Dataset& self, nb::handle rows, bool gaps, const MaybeWhere& replace,
                         const Text& commit_id) {
    const engine::UpsertRequest request{ToData(rows), commit_id, gaps, ToWhere(replace)};
    return ToCommit(Invoke(self, &Dataset::Upsert, request));
  });
  table.def("update", [](const Dataset& self, nb::handle rows, const Text& commit_id) {
    return ToCommit(Invoke(self, &Dataset::Update, engine::UpdateRequest{ToData(rows), commit_id}));
  });
  // Each of `set` is a column, and its SQL as a string or else its value.
  table.def("update_where",
            [](const Dataset& self, const std::vector<std::pair<std::string, nb::object>>& set,
               const nb::tuple& where, const Text& commit_id) {
              engine::UpdateWhereRequest request{{}, ToWhere(where).value(), commit_id};
              for (const auto& [column, value] : set) {
                request.set.push_back(nb::isinstance<nb::str>(value)
                                          ? Assignment{column, nb::cast<std::string>(value)}
                                          : Assignment{column, ToLiteral(value)});
              }
              return ToCommit(Invoke(self, &Dataset::UpdateWhere, request));
            });
  table.def("delete", [](const Dataset& self, nb::handle keys, const Text& commit_id) {
    return ToCommit(Invoke(self, &Dataset::Delete, engine::DeleteRequest{ToData(keys), commit_id}));
  });
  table.def("delete_where", [](const Dataset& self, const nb::tuple& where, const Text& commit_id) {
    const engine::DeleteRequest request{ToWhere(where).value(), commit_id};
    return ToCommit(Invoke(self, &Dataset::Delete, request));
  });
  table.def("restore", [](const Dataset& self, const When& at, const Text& commit_id) {
    const engine::RestoreRequest request{ToPointInTime(at), commit_id};
    return ToCommit(Invoke(self, &Dataset::Restore, request));
  });
}

void DefineAlterations(nb::class_<Dataset>& table) {
  namespace alter = engine::alter;
  table.def("add_index", [](const Dataset& self, const std::string& column,
                            const std::string& metric, const std::string& type,
                            const Properties& options, bool replace, std::optional<bool> side) {
    const engine::AddIndexRequest request{{column, metric, type, options}, replace, side};
    return ToCommit(Invoke(self, &Dataset::AddIndex, request));
  });
  table.def("add_text_index",
            [](const Dataset& self, const Names& columns, const Text& language, bool replace) {
              return ToCommit(Invoke(self, &Dataset::AddTextIndex,
                                     TextIndexRequest{columns, language, replace}));
            });
  table.def("drop_index", [](const Dataset& self, const std::string& column) {
    return ToCommit(Invoke(self, &Dataset::DropIndex, column));
  });
  table.def("set_options", [](const Dataset& self, const Properties& options, const Names& reset) {
    Invoke(self, &Dataset::Alter, alter::SetOptions{options, reset});
  });
  table.def("add_column", [](const Dataset& self, const std::string& name, nb::handle type) {
    Invoke(self, &Dataset::Alter, alter::AddColumn{name, ToDataType(name, type)});
  });
  table.def("rename_column",
            [](const Dataset& self, const std::string& name, const std::string& new_name) {
              Invoke(self, &Dataset::Alter, alter::RenameColumn{name, new_name});
            });
  table.def("drop_column", [](const Dataset& self, const std::string& name) {
    Invoke(self, &Dataset::Alter, alter::DropColumn{name});
  });
}

void DefineUpkeep(nb::class_<Dataset>& table) {
  table.def("compact", [](const Dataset& self, bool full) {
    return ToCommit(Invoke(self, &Dataset::Compact, engine::CompactRequest{full}));
  });
  table.def("maintain", [](const Dataset& self) {
    const Maintenance done = Invoke(self, &Dataset::Maintain);
    const UpkeepResult& upkeep = done.upkeep;
    return std::tuple(done.snapshot_id, done.recovered_commits, done.published_files,
                      done.built_payloads, upkeep.created_tags, upkeep.expired_tags,
                      upkeep.expired_partitions, upkeep.expired_consumers,
                      upkeep.expired_snapshots);
  });
  table.def("claim", [](const Dataset& self) { return ToCommit(Invoke(self, &Dataset::Claim)); });
  table.def("release", [](const Dataset& self, bool keep_index) {
    return ToCommit(Invoke(self, &Dataset::Release, engine::ReleaseRequest{keep_index}));
  });
  table.def("expire", [](const Dataset& self, Number retain_last, Number older_than,
                         int64_t orphan_age, bool dry_run) {
    const ExpireResult result =
        Invoke(self, &Dataset::Expire, ExpireRequest{retain_last, older_than, orphan_age, dry_run});
    return std::tuple(result.snapshots, result.files, result.orphans, result.bytes);
  });
  table.def("create_tag", [](const Dataset& self, const std::string& name, Number snapshot) {
    return Invoke(self, &Dataset::CreateTag, engine::TagRequest{name, snapshot});
  });
  table.def("delete_tag", [](const Dataset& self, const std::string& name) {
    Invoke(self, &Dataset::DeleteTag, name);
  });
}

void DefineReading(nb::module_& module) {
  nb::class_<ReadOptions>(module, "Reading").def_ro("skips", &ReadOptions::skip_bad_rows);
  module.def("reading",
             [](const Properties& given, const nb::dict& types, const StorageOptions& storage) {
               ReadOptions options(given);
               options.storage = storage;
               for (const auto& [key, type] : types) {
                 const auto column = nb::cast<std::string>(key);
                 options.types[column] = ToDataType(column, type);
               }
               return options;
             });
}

void DefineCatalog(nb::module_& module) {
  using engine::OpenedCatalog;
  nb::class_<OpenedCatalog>(module, "Catalog")
      .def("databases",
           [](const OpenedCatalog& self) {
             return Printables(Invoke(self, &OpenedCatalog::Databases));
           })
      .def("tables", [](const OpenedCatalog& self, const std::string& database) {
        return Printables(Invoke(self, &OpenedCatalog::Tables, database));
      });
  module.def("catalog", [](const nb::bytes& location, const Properties& options,
                           const StorageOptions& storage) {
    const std::string where = ToString(location);
    return EngineCall::Operation(
        [&](Context& context) { return OpenedCatalog::Open(context, where, options, storage); });
  });
}

void DefineFunctions(nb::module_& module) {
  module.def("open", [](const nb::bytes& path, const When& at, const StorageOptions& storage,
                        int64_t max_staleness, const nb::bytes& index_dir,
                        const MaybeCatalog& catalog, const std::optional<nb::object>& store,
                        bool is_index_in_store) {
    const engine::OpenRequest request{
        {ToString(path), storage, store ? ToFileSystem(*store) : nullptr, ToString(index_dir),
         catalog, is_index_in_store},
        ToPointInTime(at),
        std::chrono::milliseconds(max_staleness)};
    return EngineCall::Operation([&](Context& context) { return Dataset::Open(context, request); });
  });
  module.def("create",
             [](const nb::bytes& path, nb::handle data, const Names& primary_key,
                const std::string& vector, const std::string& metric, const std::string& index,
                const Properties& index_options, Number buckets, Number expected_rows,
                const Names& partition_by, const Properties& options, const StorageOptions& storage,
                const MaybeCatalog& catalog) {
               const engine::Place place{
                   .location = ToString(path), .storage_options = storage, .catalog = catalog};
               const CreateRequest request{primary_key,  {vector, metric, index, index_options},
                                           buckets,      expected_rows,
                                           partition_by, options};
               const engine::Data rows = ToData(data);
               const auto create = [&](Context& context) {
                 return Dataset::Create(context, place, request, rows);
               };
               return EngineCall::Operation(create).dataset;
             });
  module.def("configure", [](Number threads, Number memory_limit,
                             const std::optional<nb::bytes>& cache_dir, Number cache_size) {
    const engine::SettingsChange change{
        threads, memory_limit, cache_dir ? Text(ToString(*cache_dir)) : std::nullopt, cache_size};
    const engine::Settings now =
        EngineCall::Run([&](Context&) { return engine::Configure(change); });
    return std::tuple(now.threads, now.memory_limit, now.simd,
                      nb::bytes(now.cache_folder.data(), now.cache_folder.size()), now.cache_size);
  });
  module.def("resolve_location", [](const nb::bytes& location) {
    const std::string resolved = ResolveLocation(ToString(location));
    return nb::bytes(resolved.data(), resolved.size());
  });
  module.def("counters", [] { return engine::CountersToJson(); });
  module.def("public_location", engine::PublicLocation);
  module.def("public_storage_options", engine::PublicStorageOptions);
  module.def("public_catalog_options", engine::PublicCatalogOptions);
  module.def("parse_bytes", ParseBytes);
  module.def("parse_millis", ParseMillis);
}

void Define(nb::module_& module) {
  TranslateErrors();
  PrepareForExit();
  nb::set_leak_warnings(false);  // A handle that lives until exit is no fault of the user's.
  module.attr("__version__") = LAKEVEC_VERSION;
  // For Python code that another library's C++ calls, whose frames cannot be unwound at exit.
  module.def("call_or_park", [](nb::handle function) { return CallMethod(function, "__call__"); });
  DefineRowStream(module);
  nb::class_<Dataset> table(module, "Dataset");
  DefineReads(table);
  DefineHistory(table);
  DefineSearches(module, table);
  DefineSplits(module, table);
  DefineWrites(table);
  DefineAlterations(table);
  DefineUpkeep(table);
  DefineReading(module);
  DefineCatalog(module);
  DefineFunctions(module);
}

}  // namespace
}  // namespace lakevec::python

NB_MODULE(_core, module) { lakevec::python::Define(module); }
