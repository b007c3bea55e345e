#include "lakevec/table/schema/index_definition.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/table/schema/index_options.h"

namespace lakevec {
namespace {

constexpr const char* kColumnsKey = "pk-vector.index.columns";

std::string TypeKey(const std::string& column) {
  return "fields." + column + ".pk-vector.index.type";
}
std::string JsonKey(const std::string& column) {
  return "fields." + column + ".pk-vector.index.options";
}

void CheckTable(const Options& options, const TableOptions& table, const Field& field) {
  Require(field.type.is_float_vector(),
          "the indexed column '{}' is {}; it must be VECTOR<FLOAT, n>", field.name,
          field.type.ToString());
  for (const char* other : {"pk-btree", "pk-bitmap", "pk-full-text", "pk-multivalue"}) {
    const std::string key = fmt::format("{}.index.columns", other);
    Require(std::ranges::count(options.List(key), field.name) == 0,
            "column '{}' cannot have two indexes; remove it from {}", field.name, key);
  }
  Require(table.buckets > 0 || table.buckets == -2,
          "a vector index needs a fixed number of buckets, but bucket is {}; set it to 1 or more",
          table.buckets);
  Require(table.deletion_vectors || table.merge_engine == MergeKind::kFirstRow,
          "a vector index needs deletion vectors; set deletion-vectors.enabled=true");
  Require(!table.deletion_vectors || table.changelog_producer != ChangelogProducer::kFullCompaction,
          "a vector index cannot be used with changelog-producer=full-compaction; use none, input "
          "or lookup");
}

Properties ResolveBuildOptions(const Options& options, const std::string& column,
                               const std::string& type, Metric metric) {
  const std::string type_prefix = type + ".";
  const std::string field_prefix = "fields." + column + ".";
  Properties all = options.all();
  if (const std::string json = options.Text(JsonKey(column)); !Trim(json).empty()) {
    const auto decode = [&] { return DecodeProperties(json, Errc::kInvalidArgument); };
    for (const auto& [key, value] : WithErrorContext(JsonKey(column), decode)) {
      Require(!Trim(key).empty(), "{} has a blank key; remove it", JsonKey(column));
      const bool full = key.starts_with(type_prefix) || key.starts_with("fields.");
      const auto [entry, added] = all.try_emplace(full ? key : type_prefix + key, value);
      Require(entry->second == value, "{} is '{}', but {} gives '{}'; remove one of them",
              entry->first, entry->second, JsonKey(column), value);
    }
  }
  all.erase(type_prefix + "distance.metric");
  all[type_prefix + "metric"] = MetricName(metric);

  Properties resolved;
  for (const char* key :
       {"ivf.coarse-assignment", "ivf.pq-encoding", "ivf.train.max-points-per-centroid",
        "pq.train.max-points-per-centroid"}) {
    if (const auto value = options.Find(key)) resolved[key] = *value;  // These need no prefix.
  }
  for (const std::string& prefix : {type_prefix, field_prefix}) {  // The field's own form wins.
    for (const auto& [key, value] : all) {
      if (!key.starts_with(prefix) || key.starts_with(field_prefix + "pk-vector.")) continue;
      resolved[CanonicalOptionName(key.substr(prefix.size()))] = value;
    }
  }
  return resolved;
}

// Checks the names of the `given` index options, and returns the options under their stored names.
Properties StoredOptions(const std::string& type_name, const Properties& given) {
  const std::optional<IndexType> type = FindIndexType(type_name);
  Properties stored;
  for (const auto& [key, value] : given) {
    if (type && !(type == IndexType::kIvfPq && key == kOwnPqBitsKey)) CheckOptionName(*type, key);
    stored[type == IndexType::kIvfPq && key.ends_with("pq.bits") ? kOwnPqBitsKey : key] = value;
  }
  return stored;
}

}  // namespace

std::string MetricKey(const std::string& column) {
  return "fields." + column + ".pk-vector.distance.metric";
}

std::optional<IndexDefinition> IndexDefinition::Resolve(const Schema& schema,
                                                        const TableOptions& table) {
  const Options options(schema.options);
  const std::optional<std::string> listed = options.Find(kColumnsKey);
  if (!listed) return std::nullopt;
  const std::vector<std::string> columns = SplitText(*listed, ',');
  Require(columns.size() == 1 && !columns[0].empty(), "{} is '{}'; it must name exactly one column",
          kColumnsKey, *listed);
  const std::string& name = columns[0];

  IndexDefinition index;
  index.column = WithErrorContext(kColumnsKey, [&] { return schema.IndexOf(name); });
  index.field_id = schema.fields[index.column].id;
  CheckTable(options, table, schema.fields[index.column]);
  index.dim = schema.fields[index.column].type.size;
  index.type = options.Text(TypeKey(name));
  Require(!Trim(index.type).empty(), "the index has no type; set {} to one such as {}",
          TypeKey(name), kDefaultIndexType);
  index.metric = WithErrorContext(
      MetricKey(name), [&] { return ParseMetric(options.Text(MetricKey(name), "inner_product")); });
  index.build_options = ResolveBuildOptions(options, name, index.type, index.metric);
  return index;
}

BuildOptions IndexDefinition::ToBuildOptions() const {
  const std::optional<IndexType> known = FindIndexType(type);
  if (!known) {
    Fail(Errc::kUnsupported, "lakevec cannot build '{}' indexes; {}", type,
         Suggest(type, IndexTypeNames()));
  }
  const Options options(build_options);
  Require(
      ParseMetric(options.Text("metric")) == metric,
      "the index's metric is {}, but a fields.<column>.metric option says {}; remove that option",
      MetricName(metric), options.Text("metric"));
  return ParseBuildOptions(*known, metric, dim, build_options);
}

BuildOptions SideBuildOptions(const std::string& type, Metric metric, size_t dim,
                              const Properties& options) {
  IndexDefinition index{.dim = dim, .type = type, .metric = metric};
  index.build_options["metric"] = MetricName(metric);
  for (const auto& [key, value] : StoredOptions(type, options)) {
    const std::string bare = key.starts_with(type + ".") ? key.substr(type.size() + 1) : key;
    index.build_options[CanonicalOptionName(bare)] = value;
  }
  return index.ToBuildOptions();
}

bool AllowsPaimonIndex(const Schema& schema, const TableOptions& table, const Field& field) try {
  CheckTable(Options(schema.options), table, field);
  return true;
} catch (const Error&) {
  return false;
}

void DeclareIndex(const IndexRequest& request, Schema& schema) {
  // Returns the value that ends up under `key`.
  const auto set = [&](const std::string& key, const std::string& asked, const char* fallback) {
    const auto [entry, added] = schema.options.try_emplace(key, asked.empty() ? fallback : asked);
    Require(asked.empty() || entry->second == asked,
            "'{}' was asked for, but the option {} is '{}'; make them agree", asked, key,
            entry->second);
    return entry->second;
  };
  const std::string asked_metric(request.metric.empty() ? ""
                                                        : MetricName(ParseMetric(request.metric)));
  const Metric metric = ParseMetric(set(MetricKey(request.column), asked_metric, "cosine"));
  if (request.type == "none") {
    Require(request.options.empty(), "index options were given, but the index is 'none'");
    return;
  }
  set(kColumnsKey, request.column, "");
  const std::string type = set(TypeKey(request.column), request.type, kDefaultIndexType);
  // Java takes the metric from the key above, but pypaimon reranks by this one.
  set(type + ".metric", std::string(MetricName(metric)), "");
  if (request.options.empty()) return;
  set(JsonKey(request.column), EncodeProperties(StoredOptions(type, request.options)), "");
}

IndexRequest UndeclareIndex(const IndexDefinition& index, Schema& schema) {
  const std::string& column = schema.fields[index.column].name;
  IndexRequest request{column, std::string(MetricName(index.metric)), index.type};
  if (const std::string json = Options(schema.options).Text(JsonKey(column)); !Trim(json).empty()) {
    request.options = DecodeProperties(json, Errc::kInvalidArgument);
  }
  for (const std::string& key :
       {std::string(kColumnsKey), TypeKey(column), JsonKey(column), index.type + ".metric"}) {
    schema.options.erase(key);
  }
  schema.options[MetricKey(column)] = request.metric;  // Its default differs without an index.
  return request;
}

void AddIndexDefaults(Properties& options) {
  // Other engines then also search the files that lack a payload.
  options.try_emplace("vector-index.search-mode", "full");
  // A search probes every level, so keep levels few: each is about an eighth of the next.
  options.try_emplace("compaction.size-ratio", "700");
}

}  // namespace lakevec
