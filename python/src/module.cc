// lakevec._core: the engine's operations, one for one. table.py gives them their public form.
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
#include "lakevec/base/text.h"
#include "lakevec/base/units.h"
#include "lakevec/ingest/create.h"
#include "lakevec/ingest/join_reader.h"
#include "lakevec/ingest/load.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/io/disk_cache.h"
#include "lakevec/search/duplicates.h"
#include "lakevec/search/recall.h"
#include "lakevec/search/search.h"
#include "lakevec/table/columns/arrow_types.h"
#include "lakevec/table/read/history.h"
#include "lakevec/table/read/info.h"
#include "lakevec/table/read/scan.h"
#include "lakevec/table/read/warm.h"
#include "lakevec/table/upkeep/expire.h"
#include "lakevec/table/upkeep/maintain.h"
#include "lakevec/table/upkeep/tags.h"
#include "lakevec/table/upkeep/verify.h"
#include "lakevec/table/write/alter.h"
#include "lakevec/table/write/alter_index.h"
#include "lakevec/table/write/claim.h"
#include "lakevec/table/write/restore.h"
#include "splits.h"

namespace lakevec::python {
namespace {

using Names = std::vector<std::string>;
using Number = std::optional<int64_t>;
using Text = std::optional<std::string>;
using MaybeWhere = std::optional<nb::tuple>;
using Written = std::tuple<int64_t, int64_t, std::string>;

Written ToTuple(const WriteResult& result) {
  return {result.snapshot_id, result.rows, result.warning};
}

Names Printables(Names lines) {
  for (std::string& line : lines) line = Printable(line);
  return lines;
}

// `type` is SQL or Arrow's.
DataType ToDataType(const std::string& column, nb::handle type) {
  return nb::isinstance<nb::str>(type) ? DataType::Parse(nb::cast<std::string>(type))
                                       : FromArrowField(*ImportField(type)->WithName(column));
}

// Binds one of the writes in table/write.h.
auto BindWrite(WriteResult (*write)(Context&, const WriteTarget&, const BatchSource&),
               Supplies supplies) {
  return [=](Handle& self, nb::handle data, const Text& commit_id) {
    const BatchSource rows = ToBatches(ToInputs(data), supplies);
    return ToTuple(Call::Run(
        [&](Context& context) { return write(context, {*self.table, commit_id}, rows); }));
  };
}

ExportedBatch Empty(const std::shared_ptr<arrow::Schema>& schema) {
  return {Unwrap(arrow::RecordBatch::MakeEmpty(schema))};
}

void DefineReads(nb::class_<Handle>& table) {
  table.def("schema", [](Handle& self) {
    return Call::Run([&](Context& /*context*/) {
      const auto definition = self.table->Current()->definition;
      return std::pair(Empty(definition->ArrowSchema(definition->Select(std::nullopt))),
                       definition->schema.primary_keys);
    });
  });
  table.def("count", [](Handle& self) {
    return Call::Run([&](Context& context) { return CountRows(context, *self.table->Current()); });
  });
  table.def("scan",
            [](Handle& self, const std::optional<Names>& columns, const MaybeWhere& filter) {
              const std::optional<Where> where = ToWhere(filter);
              return Call::Run([&](Context& /*context*/) {
                const auto version = self.table->Current();
                return Scanner(version, version->definition->Select(columns), where);
              });
            });
  table.def("get", [](Handle& self, nb::handle data, const std::optional<Names>& columns) {
    const BatchSource keys = ToBatches(ToInputs(data), Supplies::kKeys);
    return Export(Call::Run(
        [&](Context& context) { return GetRows(context, *self.table->Current(), keys, columns); }));
  });
  table.def("read_queries", [](Handle& self, nb::handle data) {
    return ReadQueryBytes(
        data, *Call::Run([&](Context& /*context*/) { return self.table->CurrentDefinition(); }));
  });
  table.def("info", [](Handle& self) {
    return Call::Run(
        [&](Context& context) { return ToJson(Describe(context, *self.table->Current())); });
  });
  table.def("warm", [](Handle& self) {
    Call::Do([&](Context& context) { Warm(context, *self.table->Current()); });
  });
  table.def("history", [](Handle& self) {
    return Export(
        Call::Run([&](Context& context) { return History(context, *self.table->Current()); }));
  });
  table.def("verify", [](Handle& self) {
    const Verification found =
        Call::Run([&](Context& context) { return Verify(context, *self.table->Current()); });
    return std::tuple(Printables(found.problems), Printables(found.notes), found.snapshots,
                      found.files, found.rows);
  });
}

void DefineSearches(nb::module_& module, nb::class_<Handle>& table) {
  const nb::class_<SearchRequest> request_class(module, "Request");
  module.def("request", [](int64_t k, const MaybeWhere& where, const std::optional<Names>& columns,
                           std::optional<double> recall, Number nprobe, Number refine, bool exact,
                           std::optional<double> max_distance, const Text& group_by,
                           const Properties& options) {
    return SearchRequest{.k = k,
                         .columns = columns,
                         .recall = recall,
                         .nprobe = nprobe,
                         .exact = exact,
                         .refine = refine,
                         .where = ToWhere(where),
                         .max_distance = max_distance,
                         .group_by = group_by,
                         .options = options};
  });
  // `queries` is a matrix, or else the data of keys.
  const auto run = [](Handle& self, nb::handle queries, bool several, SearchRequest request,
                      Explanation* explanation) {
    request.number_queries = several;
    Vectors vectors;
    const Queries given = nb::try_cast(queries, vectors, false)
                              ? Queries(ToMatrix(vectors))
                              : Queries(ToBatches(ToInputs(queries), Supplies::kKeys));
    return Call::Run([&](Context& context) {
      return Search(context, *self.table, given, request, explanation);
    });
  };
  table.def("search",
            [=](Handle& self, nb::handle queries, bool several, const SearchRequest& request) {
              const SearchResult result = run(self, queries, several, request, nullptr);
              return std::pair(Export(result.hits), result.warning);
            });
  table.def("explain",
            [=](Handle& self, nb::handle queries, bool several, const SearchRequest& request) {
              Explanation explanation;
              const SearchResult result = run(self, queries, several, request, &explanation);
              return std::tuple(ToJson(explanation), ToText(explanation), result.warning);
            });
  table.def("recall",
            [](Handle& self, const std::optional<Vectors>& queries, const SearchRequest& request) {
              const auto matrix = queries ? std::optional(ToMatrix(*queries)) : std::nullopt;
              return Call::Run([&](Context& context) {
                return MeasureRecall(context, *self.table->Current(), matrix, request);
              });
            });
  table.def("duplicates", [](Handle& self, const SearchRequest& request) {
    return Export(Call::Run([&](Context& context) {
      return FindDuplicates(context, *self.table->Current(), request);
    }));
  });
  table.def("join",
            [](Handle& self, nb::handle left, const SearchRequest& search, const std::string& on,
               bool keep_unmatched, const std::vector<std::pair<std::string, std::string>>& match,
               const std::string& suffix) {
              const std::vector<Input> inputs = ToInputs(left);
              return Call::Run([&](Context& context) {
                return JoinReader(context, self.table->Current(),
                                  {search, on, keep_unmatched, match, suffix}, inputs);
              });
            });
}

// A Scanner or a JoinReader.
template <typename Reader>
void DefineReader(nb::module_& module, const char* name) {
  nb::class_<Reader>(module, name)
      .def("empty", [](const Reader& self) { return Empty(self.schema()); })
      .def("next", [](Reader& self) {
        const auto batch = Call::Run([&](Context& context) { return self.Next(context); });
        return batch ? std::optional(ExportedBatch{batch}) : std::nullopt;
      });
}

void DefineWrites(nb::class_<Handle>& table) {
  table.def("upsert", [](Handle& self, nb::handle data, bool gaps, const MaybeWhere& replace,
                         const Text& commit_id) {
    const BatchSource rows =
        ToBatches(ToInputs(data), gaps ? Supplies::kRowsWithGaps : Supplies::kWholeRows);
    const std::optional<Where> where = ToWhere(replace);
    return ToTuple(Call::Run([&](Context& context) {
      return where ? ReplaceWhere(context, {*self.table, commit_id}, rows, *where)
                   : Upsert(context, {*self.table, commit_id}, rows);
    }));
  });
  table.def("delete_where", [](Handle& self, const nb::tuple& filter, const Text& commit_id) {
    const Where where = ToWhere(filter).value();
    return ToTuple(Call::Run(
        [&](Context& context) { return DeleteWhere(context, {*self.table, commit_id}, where); }));
  });
  table.def("update", BindWrite(Update, Supplies::kSomeColumns));
  table.def("delete", BindWrite(Delete, Supplies::kKeys));
  table.def("compact", [](Handle& self, bool full) {
    return ToTuple(
        Call::Run([&](Context& context) { return Compact(context, *self.table, full); }));
  });
  table.def("maintain", [](Handle& self) {
    const Maintenance done =
        Call::Run([&](Context& context) { return Maintain(context, *self.table); });
    const UpkeepResult& upkeep = done.upkeep;
    return std::tuple(done.snapshot_id, upkeep.warning, done.recovered_commits,
                      done.published_files, done.built_payloads, upkeep.created_tags,
                      upkeep.expired_tags, upkeep.expired_partitions, upkeep.expired_consumers,
                      upkeep.expired_snapshots);
  });
  table.def("claim", [](Handle& self) {
    return ToTuple(Call::Run([&](Context& context) { return Claim(context, *self.table); }));
  });
  table.def("release", [](Handle& self, bool keep_index) {
    return ToTuple(
        Call::Run([&](Context& context) { return Release(context, *self.table, keep_index); }));
  });
  table.def("expire", [](Handle& self, Number retain_last, Number older_than, int64_t orphan_age) {
    const ExpireResult result = Call::Run([&](Context& context) {
      return Expire(context, *self.table, {retain_last, older_than, orphan_age});
    });
    return std::tuple(result.snapshots, result.files, result.orphans);
  });
  table.def("create_tag", [](Handle& self, const std::string& name, Number snapshot) {
    return Call::Run(
        [&](Context& context) { return CreateTag(context, *self.table, name, snapshot); });
  });
  table.def("delete_tag", [](Handle& self, const std::string& name) {
    Call::Do([&](Context& context) { DeleteTag(context, *self.table, name); });
  });
  table.def("restore", [](Handle& self, Number snapshot, const Text& tag, Number as_of,
                          const Text& commit_id) {
    return ToTuple(Call::Run([&](Context& context) {
      return Restore(context, {*self.table, commit_id}, {snapshot, tag, as_of});
    }));
  });
  table.def("add_index", [](Handle& self, const std::string& column, const std::string& metric,
                            const std::string& type, const Properties& options, bool replace) {
    return ToTuple(Call::Run([&](Context& context) {
      return AddIndex(context, *self.table, {column, metric, type, options}, replace);
    }));
  });
  table.def("drop_index", [](Handle& self, const std::string& column) {
    return ToTuple(
        Call::Run([&](Context& context) { return DropIndex(context, *self.table, column); }));
  });
  table.def("set_options", [](Handle& self, const Properties& options, const Names& reset) {
    Call::Do([&](Context& context) { SetOptions(context, *self.table, options, reset); });
  });
  table.def("add_column", [](Handle& self, const std::string& name, nb::handle type) {
    const DataType parsed = ToDataType(name, type);
    Call::Do([&](Context& context) { AddColumn(context, *self.table, name, parsed); });
  });
  table.def(
      "rename_column", [](Handle& self, const std::string& name, const std::string& new_name) {
        Call::Do([&](Context& context) { RenameColumn(context, *self.table, name, new_name); });
      });
  table.def("drop_column", [](Handle& self, const std::string& name) {
    Call::Do([&](Context& context) { DropColumn(context, *self.table, name); });
  });
}

void DefineReading(nb::module_& module) {
  nb::class_<ReadOptions>(module, "Reading")
      .def_ro("skips", &ReadOptions::skip_bad_rows)
      .def("report", [](const ReadOptions& self) {
        return std::pair(self.report->skipped, Printables(self.report->Lines()));
      });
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

void DefineFunctions(nb::module_& module) {
  module.def("open", [](const nb::bytes& path, Number snapshot, const Text& tag, Number as_of,
                        const StorageOptions& storage, int64_t max_staleness) {
    const std::string location = ToString(path);
    const auto files = FileSystemFor(location, storage);
    return Handle{Call::Run([&](Context& /*context*/) {
      auto table = std::make_shared<Table>(location, PointInTime{snapshot, tag, as_of}, files);
      table->Follow(std::chrono::milliseconds(max_staleness), Runtime::Default());
      return table;
    })};
  });
  module.def("create", [](const nb::bytes& path, nb::handle data, const Names& primary_key,
                          const std::string& vector, const std::string& metric,
                          const std::string& index, const Properties& index_options, Number buckets,
                          Number expected_rows, const Names& partition_by,
                          const Properties& options, const StorageOptions& storage) {
    const std::string location = ToString(path);
    const CreateRequest request{primary_key,  {vector, metric, index, index_options},
                                buckets,      expected_rows,
                                partition_by, options};
    const std::vector<Input> inputs = ToInputs(data);
    const auto files = FileSystemFor(location, storage);
    return Handle{Call::Run([&](Context& context) {
      return CreateTable(context, location, request, inputs, files).table;
    })};
  });
  module.def("configure", [](Number threads, Number memory_limit,
                             const std::optional<nb::bytes>& cache_dir, Number cache_size) {
    if (threads) ThreadPool::Checked(*threads);
    DiskCacheSettings cache = GetDiskCache();
    if (cache_dir || cache_size) {
      SetDiskCache({cache_dir ? ToString(*cache_dir) : cache.folder,
                    cache_size ? static_cast<uint64_t>(*cache_size) : cache.size});
      cache = GetDiskCache();
    }
    Runtime& runtime = Runtime::Default();
    if (threads) runtime.pool.set_threads(*threads);
    if (memory_limit) {
      Call::Do([&](Context& /*context*/) { runtime.memory.set_limit(*memory_limit); });
    }
    return std::tuple(runtime.pool.threads(), runtime.memory.limit(),
                      std::string(BestKernels().name),
                      nb::bytes(cache.folder.data(), cache.folder.size()), cache.size);
  });
  module.def("resolve_location", [](const nb::bytes& location) {
    const std::string resolved = ResolveLocation(ToString(location));
    return nb::bytes(resolved.data(), resolved.size());
  });
  module.def("parse_bytes", ParseBytes);
  module.def("parse_millis", ParseMillis);
}

void Define(nb::module_& module) {
  TranslateErrors();
  PrepareForExit();
  nb::set_leak_warnings(false);  // A handle that lives until exit is no fault of the user's.
  module.attr("__version__") = LAKEVEC_VERSION;
  nb::class_<ExportedBatch>(module, "ExportedBatch")
      .def("__arrow_c_array__", [](const ExportedBatch& self, const nb::args& /*args*/,
                                   const nb::kwargs& /*kwargs*/) { return self.Capsules(); });
  // For Python code that another library's C++ calls, whose frames cannot be unwound at exit.
  module.def("call_or_park", [](nb::handle function) { return CallMethod(function, "__call__"); });
  DefineReader<Scanner>(module, "Scanner");
  DefineReader<JoinReader>(module, "JoinReader");
  nb::class_<Handle> table(module, "Handle");
  DefineReads(table);
  DefineSearches(module, table);
  DefineSplits(module, table);
  DefineWrites(table);
  DefineReading(module);
  DefineFunctions(module);
}

}  // namespace
}  // namespace lakevec::python

NB_MODULE(_core, module) { lakevec::python::Define(module); }
