#include "lakevec/search/search_options.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/table/schema/index_options.h"

namespace lakevec {
namespace {

constexpr const char* kNprobeKey = "ivf.nprobe";
constexpr const char* kLSearchKey = "diskann.l_search";

constexpr auto kOptions = std::to_array<OptionInfo>({
    {kNprobeKey, "By recall", "The same as nprobe"},
    {kLSearchKey, "By recall", "The nodes that a graph search keeps"},
    {"refine_factor", "By recall", "The same as refine, under any of Java's spellings"},
});

// Every spelling of the refine factor, in the order in which Java tries them.
std::vector<std::string> RefineKeys(const VectorField& field) {
  std::vector<std::string> scopes;
  if (!field.index.empty()) {
    std::string plain = Lower(field.index);
    std::ranges::replace(plain, '-', '_');
    scopes = {field.index + ".", plain + "."};
    if (plain.starts_with("ivf")) scopes.emplace_back("ivf.");
  }
  scopes.emplace_back();
  std::vector<std::string> keys;
  for (const std::string& owner : {"fields." + field.name + ".", std::string()}) {
    for (const std::string& scope : scopes) {
      for (const char* name : kRefineOptionNames) {
        keys.push_back(owner + scope + name);
      }
    }
  }
  return keys;
}

std::optional<int64_t> FindRefine(const VectorField& field, const Properties& given) {
  const auto might_be = [](const auto& option) { return option.first.ends_with("factor"); };
  if (std::ranges::none_of(given, might_be)) return std::nullopt;
  const Options options(given);
  for (const std::string& key : RefineKeys(field)) {
    if (options.Find(key)) return options.Integer(key, 0, 1);
  }
  return std::nullopt;
}

void ApplyOptions(const VectorField& field, SearchRequest& request) {
  const Options options(std::exchange(request.options, {}));
  std::vector<std::string> known;
  for (const OptionInfo& option : kOptions) known.emplace_back(option.key);
  for (const auto& [key, value] : options.all()) {
    Require(!key.ends_with(".search-mode"), "{} is an option of the table, not of a search", key);
    if (std::ranges::count(known, key) > 0) continue;
    Require(std::ranges::count(RefineKeys(field), key) > 0, "unknown search option '{}'; {}", key,
            Suggest(key, known));
  }
  const auto take = [](std::optional<int64_t> value, std::optional<int64_t>& member,
                       const char* name) {
    Require(!value || !member, "{} is given twice, once as an option", name);
    if (value) member = value;
  };
  const auto integer = [&](const char* key) {
    return options.Find(key) ? std::optional(options.Integer(key, 0, 1)) : std::nullopt;
  };
  take(integer(kNprobeKey), request.nprobe, "nprobe");
  take(integer(kLSearchKey), request.l_search, "l_search");
  take(FindRefine(field, options.all()), request.refine, "refine");
}

void CheckNprobe(const VectorField& field, const SearchRequest& request) {
  Require(request.nprobe.value_or(1) >= 1, "nprobe is {}; it must be at least 1",
          request.nprobe.value_or(1));
  Require(request.recall.value_or(1) > 0 && request.recall.value_or(1) <= 1,
          "recall is {}; it must be above 0 and at most 1", request.recall.value_or(1));
  const std::array given = {request.recall.has_value(), request.nprobe.has_value(),
                            request.l_search.has_value(), request.exact};
  Require(std::ranges::count(given, true) <= 1, "give at most one of recall, nprobe, {} and exact",
          kLSearchKey);
  if (field.index.empty()) return;
  const bool graph = FindIndexType(field.index) == IndexType::kDiskAnn;
  Require(graph ? !request.nprobe : !request.l_search,
          "the index is {}, so its width is {}, not {}", field.index,
          graph ? "the option diskann.l_search" : "nprobe", graph ? "nprobe" : kLSearchKey);
}

}  // namespace

std::span<const OptionInfo> SearchOptionTable() { return kOptions; }

void CheckChoiceOfHits(const Definition& definition, const SearchRequest& request) {
  Require(request.k >= 1, "k is {}; it must be at least 1", request.k);
  if (const auto& name = request.group_by) {
    Require(!definition.stored[definition.schema.IndexOf(*name)].type.is_nested(),
            "group_by: column '{}' is nested", *name);
  }
  Require(request.group_size >= 1, "group_size is {}; it must be at least 1", request.group_size);
  Require(request.group_size == 1 || request.group_by, "group_size needs group_by");
  Require(request.mmr.value_or(0) >= 0 && request.mmr.value_or(0) <= 1,
          "mmr is {}; it must be from 0, the most varied, to 1", request.mmr.value_or(0));
  Require(!request.mmr || request.group_size == 1, "give mmr or group_size, but not both");
  Require(request.candidates.value_or(request.k) >= request.k,
          "candidates is {}; it must be at least k", request.candidates.value_or(0));
}

SearchRequest ResolveRequest(const Definition& definition, const VectorField& field,
                             SearchRequest request) {
  if (!request.options.empty()) ApplyOptions(field, request);
  if (!request.refine) request.refine = FindRefine(field, definition.schema.options);
  CheckChoiceOfHits(definition, request);
  Require(request.mmr || !request.candidates, "candidates is for mmr, or for a hybrid search");
  Require(request.refine.value_or(0) >= 0, "refine is {}; it cannot be negative",
          request.refine.value_or(0));
  Require(request.shortlist.value_or(request.k) >= request.k,
          "the shortlist is {}; it must be at least k", request.shortlist.value_or(0));
  Require(!std::isnan(request.max_distance.value_or(0)), "max_distance is NaN");
  CheckNprobe(field, request);
  // The table's payloads say nothing about another column.
  if (request.recall == 1 || (definition.index && field.index.empty())) {
    request.recall.reset();
    request.nprobe.reset();
    request.l_search.reset();
    request.exact = true;
  }
  return request;
}

double RecallToAimFor(const SearchRequest& request) {
  // A caller who gives the width has not said what recall they want, so reranking should cost none.
  constexpr double kRecallOfGivenWidth = 0.99;
  if (request.nprobe || request.l_search) return kRecallOfGivenWidth;
  return request.recall.value_or(kDefaultRecall);
}

bool SkipsUnindexedFiles(const Definition& definition) {
  Require(definition.options.search_error.empty(), "{}; set the option to search the table",
          definition.options.search_error);
  return definition.index && definition.options.search_mode == SearchMode::kFast;
}

SearchRequest AsExact(SearchRequest request) {
  request.recall.reset();
  request.nprobe.reset();
  request.l_search.reset();
  request.exact = true;
  request.may_defer_filter = false;
  return request;
}

}  // namespace lakevec
