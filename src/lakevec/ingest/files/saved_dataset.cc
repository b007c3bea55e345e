#include "lakevec/ingest/files/saved_dataset.h"

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/json_value.h"

namespace lakevec {
namespace {

// The names in the array `member` of a JSON file. An object there has its name under "filename".
std::vector<std::string> NamesListedIn(FileSystem& files, const std::string& path,
                                       std::string_view member) {
  const Blob json = files.Open(path)->ReadAll();
  return WithErrorContext(path, [&] {
    const std::string_view list = FindJsonMember(Trim(json.bytes), member);
    Require(IsJsonArray(list), "it lacks the list '{}' of a saved Hugging Face dataset", member);
    std::vector<std::string> names;
    for (const JsonItem& item : ParseJsonItems(list)) {
      const bool is_object = IsJsonObject(item.value);
      names.push_back(JsonText(is_object ? FindJsonMember(item.value, "filename") : item.value));
    }
    return names;
  });
}

}  // namespace

std::optional<std::vector<std::string>> SavedDatasetFiles(FileSystem& files,
                                                          const std::string& folder,
                                                          std::span<const std::string> names) {
  const auto has = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  const auto path_of = [&](const std::string& name) {
    Require(has(name), "{} lacks '{}', which is part of the saved dataset", folder, name);
    return folder + "/" + name;
  };
  if (has("dataset_dict.json")) {
    const auto splits = NamesListedIn(files, path_of("dataset_dict.json"), "splits");
    Require(splits.size() == 1, "{} holds the splits {}; give the folder of each one to read",
            folder, Join(splits));
    const std::string split = path_of(splits[0]);
    return SavedDatasetFiles(files, split, files.List(split));
  }
  if (!has("state.json") || !has("dataset_info.json")) return std::nullopt;
  std::vector<std::string> paths = NamesListedIn(files, path_of("state.json"), "_data_files");
  std::ranges::transform(paths, paths.begin(), path_of);
  return paths;
}

}  // namespace lakevec
