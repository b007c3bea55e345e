#include "lakevec/c/arguments.h"

#include "lakevec/c/host_files.h"

namespace lakevec::c {
namespace {

static_assert(static_cast<int>(Literal::Kind::kList) == LAKEVEC_VALUE_LIST);

std::string ToText(const char* text) { return text != nullptr ? text : ""; }

template <typename T>
std::optional<T> PointedTo(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

// `last_kind` is the highest kind allowed, which keeps a list from holding lists.
std::vector<Literal> ToLiterals(const void* values, size_t count, int32_t last_kind) {
  std::vector<Literal> literals;
  for (const auto& value : Items(static_cast<const lakevec_value*>(values), count, "values")) {
    Require(value.kind >= 0 && value.kind <= last_kind, "value {} of a filter has the kind {}",
            literals.size(), value.kind);
    Literal& literal = literals.emplace_back(Literal{static_cast<Literal::Kind>(value.kind)});
    if (value.kind == LAKEVEC_VALUE_LIST) {
      literal.items = ToLiterals(value.data, value.size, LAKEVEC_VALUE_BYTES);
    } else {
      literal.text = ToView({value.data, value.size});
    }
    Require(
        value.kind != LAKEVEC_VALUE_BOOLEAN || literal.text == "true" || literal.text == "false",
        "a boolean of a filter is '{}', expected true or false", literal.text);
  }
  return literals;
}

}  // namespace

PlaceArgument TakePlace(const lakevec_place* place) {
  const lakevec_place given = ReadSizedStruct(&Need(place, "place"), "place");
  PlaceArgument taken{{RuntimeOf(given.runtime), WarningSink(given.warnings)}};
  if (given.files != nullptr) {
    taken.place.host_files = HostFileSystem(ReadSizedStruct(given.files, "the file system"));
  } else {
    taken.place.storage_options = ToProperties(given.storage_options);
  }
  taken.place.location = NeedText(given.location, "the location");
  taken.place.index_dir = ToText(given.index_dir);
  taken.max_staleness = std::chrono::milliseconds(given.max_staleness_millis);
  return taken;
}

std::string_view ToView(const lakevec_bytes& bytes) {
  const auto items = Items(static_cast<const char*>(bytes.data), bytes.size, "a buffer");
  return {items.begin(), items.end()};
}

std::optional<std::vector<std::string>> ToNames(const lakevec_names* names) {
  if (names == nullptr) return std::nullopt;
  std::vector<std::string> copies;
  for (const char* name : Items(names->items, names->count, "a list of names")) {
    copies.emplace_back(&Need(name, "a name"));
  }
  return copies;
}

Properties ToProperties(const lakevec_options& options) {
  Properties properties;
  for (const lakevec_option& option : Items(options.items, options.count, "a list of options")) {
    properties[&Need(option.key, "an option's key")] = &Need(option.value, "an option's value");
  }
  return properties;
}

std::optional<Where> ToWhere(const lakevec_filter* filter) {
  if (filter == nullptr) return std::nullopt;
  Require(filter->sql != nullptr || filter->value_count == 0, "a filter has values, but no SQL");
  if (filter->sql == nullptr) return std::nullopt;
  return Where{filter->sql, ToLiterals(filter->values, filter->value_count, LAKEVEC_VALUE_LIST)};
}

Matrix ToMatrix(const lakevec_vectors* vectors) {
  const lakevec_vectors& given = Need(vectors, "queries");
  return {Items(given.values, given.count, "queries.values").data(), given.count, given.dim};
}

PointInTime ToPointInTime(const lakevec_point_in_time* at) {
  const lakevec_point_in_time given = ReadSizedStruct(at, "at");
  return {UnlessZero(given.snapshot), UnlessNull(given.tag), UnlessZero(given.as_of_millis)};
}

CreateRequest ToCreateRequest(const lakevec_create_options* options) {
  const lakevec_create_options given = ReadSizedStruct(options, "options");
  return {.primary_key = *ToNames(&given.primary_key),
          .index = {ToText(given.vector), ToText(given.metric), ToText(given.index),
                    ToProperties(given.index_options)},
          .buckets = UnlessZero(given.buckets),
          .expected_rows = UnlessZero(given.expected_rows),
          .partition_by = *ToNames(&given.partition_by),
          .options = ToProperties(given.options)};
}

engine::CopyRequest ToCopyRequest(engine::Place destination, const lakevec_copy_options* options) {
  const lakevec_copy_options given = ReadSizedStruct(options, "options");
  return {.destination = std::move(destination),
          .at = ToPointInTime(given.at),
          .changes = {.buckets = UnlessZero(given.buckets),
                      .index = {ToText(given.vector), ToText(given.metric), ToText(given.index),
                                ToProperties(given.index_options)},
                      .options = ToProperties(given.options)}};
}

engine::AddIndexRequest ToAddIndexRequest(const lakevec_index_options* options) {
  const lakevec_index_options given = ReadSizedStruct(options, "options");
  return {.index = {ToText(given.vector), ToText(given.metric), ToText(given.index),
                    ToProperties(given.index_options)},
          .replace = given.replace != 0,
          .side = given.side == 0 ? std::nullopt : std::optional(given.side > 0)};
}

TextIndexRequest ToTextIndexRequest(const lakevec_names* columns,
                                    const lakevec_text_index_options* options) {
  const lakevec_text_index_options given = ReadSizedStruct(options, "options");
  return {ToNames(&Need(columns, "columns")).value(), UnlessNull(given.language),
          given.replace != 0};
}

engine::UpdateWhereRequest ToUpdateWhereRequest(const lakevec_options* set,
                                                const lakevec_filter* where,
                                                const char* commit_id) {
  lakevec_filter given = where != nullptr ? *where : lakevec_filter{};
  if (given.sql == nullptr) given.sql = "TRUE";
  engine::UpdateWhereRequest request{{}, ToWhere(&given).value(), UnlessNull(commit_id)};
  for (const lakevec_option& pair : Items(Need(set, "set").items, set->count, "set")) {
    request.set.push_back(
        {&Need(pair.key, "a column of set"), std::string(&Need(pair.value, "the SQL of set"))});
  }
  return request;
}

ExpireRequest ToExpireRequest(const lakevec_expire_options* options) {
  const lakevec_expire_options given = ReadSizedStruct(options, "options");
  ExpireRequest request{UnlessZero(given.retain_last), PointedTo(given.older_than_millis)};
  if (given.orphans_older_than_millis != nullptr) {
    request.orphan_age_millis = *given.orphans_older_than_millis;
  }
  request.dry_run = given.dry_run != 0;
  return request;
}

SearchRequest ToSearchRequest(const lakevec_search_options* search) {
  const lakevec_search_options given = ReadSizedStruct(search, "search");
  return {.k = UnlessZero(given.k).value_or(SearchRequest().k),
          .columns = ToNames(given.columns),
          .recall = UnlessZero(given.recall),
          .nprobe = UnlessZero(given.nprobe),
          .exact = given.exact != 0,
          .refine = given.refine == LAKEVEC_NO_RERANK ? 0 : UnlessZero(given.refine),
          .where = ToWhere(&given.where),
          .max_distance = PointedTo(given.max_distance),
          .group_by = UnlessNull(given.group_by),
          .options = ToProperties(given.options),
          .shortlist = UnlessZero(given.shortlist),
          .vector = UnlessNull(given.vector),
          .metric = UnlessNull(given.metric),
          .group_size = UnlessZero(given.group_size).value_or(1),
          .mmr = PointedTo(given.mmr),
          .candidates = UnlessZero(given.candidates)};
}

SearchRequest ToNumberedSearchRequest(const lakevec_search_options* search) {
  SearchRequest request = ToSearchRequest(search);
  request.number_queries = true;
  return request;
}

engine::ExcludeRequest ToExcludeRequest(engine::Data keys, const int64_t* counts, size_t queries) {
  engine::ExcludeRequest request{std::move(keys)};
  if (counts != nullptr) request.counts.emplace(counts, counts + queries);
  return request;
}

JoinRequest ToJoinRequest(const lakevec_join_options* join, const lakevec_search_options* search) {
  const lakevec_join_options given = ReadSizedStruct(join, "join");
  JoinRequest request{ToSearchRequest(search), ToText(given.on), given.keep_unmatched != 0};
  for (const lakevec_option& pair : Items(given.match.items, given.match.count, "match")) {
    request.match.emplace_back(NeedText(pair.key, "a left column of match"),
                               NeedText(pair.value, "a table's column of match"));
  }
  if (given.suffix != nullptr) request.suffix = given.suffix;
  request.exclude = UnlessNull(given.exclude);
  request.left_columns = ToNames(given.left_columns);
  return request;
}

}  // namespace lakevec::c
