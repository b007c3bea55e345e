#include "lakevec/ingest/files/hive_folders.h"

#include <arrow/util/uri.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <map>

namespace lakevec {
namespace {

struct PartitionFolderName {
  std::string column;
  std::optional<std::string> value;
  bool typed_by_user = false;
};

// The partition folders above `file`, outermost first. Among the folders that the user typed, only
// an unbroken run just above the file counts: in runs/seed=1/out/, seed=1 is not part of the data
// set.
std::vector<PartitionFolderName> PartitionsOf(const FoundFile& file) {
  arrow::util::InitializeUTF8();
  std::vector<PartitionFolderName> partitions;
  const std::string_view path = file.path;
  bool interrupted = false;
  for (size_t end = path.rfind('/'); end != path.npos && end > 0;) {
    const size_t slash = path.rfind('/', end - 1);
    const std::string_view name = path.substr(slash + 1, end - slash - 1);
    const bool typed_by_user = std::exchange(end, slash) <= file.root_length;
    interrupted |= !IsPartitionFolder(name);
    if (!IsPartitionFolder(name) || (interrupted && typed_by_user)) continue;
    PartitionFolderName partition{arrow::util::UriUnescape(name.substr(0, name.find('='))),
                                  arrow::util::UriUnescape(name.substr(name.find('=') + 1)),
                                  typed_by_user};
    Require(arrow::util::ValidateUTF8(partition.column + "=" + *partition.value),
            "{}: the name of the folder '{}' is not UTF-8", path, name);
    if (partition.value == "__HIVE_DEFAULT_PARTITION__") partition.value.reset();
    // The innermost of two folders with one name is the data set's own.
    if (std::ranges::count(partitions, partition.column, &PartitionFolderName::column) == 0) {
      partitions.insert(partitions.begin(), std::move(partition));
    }
  }
  return partitions;
}

// Infers the column's type as for a key, so that distinct folders such as 007 and 7 keep distinct
// values.
TextStyle StyleOfPartitions(std::span<const PartitionFolderName> folders) {
  ReadOptions options;
  options.decimal_mark = '.';
  ColumnSurvey survey(options, /*json=*/false);
  for (const PartitionFolderName& folder : folders) {
    if (folder.value) survey.Add({*folder.value, true});
  }
  TextStyle style = survey.Conclude(',', 0);
  if (style.type != DataType{TypeKind::kBoolean}) style.type = style.key_type;
  style.vectors = VectorElements::kNone;
  style.is_dispensable = std::ranges::all_of(folders, [&](const PartitionFolderName& folder) {
    return folder.typed_by_user && folder.value == folders[0].value;
  });
  return style;
}

}  // namespace

bool IsPartitionFolder(std::string_view name) {
  const size_t equals = name.find('=');
  return equals != name.npos && equals > 0 && !name.starts_with('.');
}

std::vector<std::vector<FolderColumn>> FolderColumns(std::span<const FoundFile> files) {
  std::vector<std::vector<FolderColumn>> columns(files.size());
  std::map<std::string, std::vector<PartitionFolderName>> folders;  // By column.
  for (size_t i = 0; i < files.size(); ++i) {
    for (const PartitionFolderName& folder : PartitionsOf(files[i])) {
      columns[i].push_back({folder.column, folder.value});
      folders[folder.column].push_back(folder);
    }
  }
  std::map<std::string, std::shared_ptr<const TextStyle>> styles;
  for (const auto& [name, all] : folders) {
    styles[name] = std::make_shared<TextStyle>(StyleOfPartitions(all));
  }
  for (std::vector<FolderColumn>& of_file : columns) {
    for (FolderColumn& column : of_file) column.style = styles[column.name];
  }
  return columns;
}

}  // namespace lakevec
