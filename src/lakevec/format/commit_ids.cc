#include "lakevec/format/commit_ids.h"

#include <sodium.h>

#include <algorithm>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/format/file_name.h"

namespace lakevec {
namespace {

// Both are lists, separated by spaces, of items whose members are separated by colons.
constexpr const char* kRecentIdsProperty = "lakevec.commit-ids";
constexpr const char* kIdFilesProperty = "lakevec.commit-id-files";

// A text, and the numbers after it.
struct ListedItem {
  std::string text;
  std::vector<int64_t> numbers;
};

std::vector<ListedItem> ParseItems(const Snapshot& snapshot, const char* property, size_t numbers) {
  std::vector<ListedItem> items;
  for (const std::string& item : SplitText(snapshot.Text(property).value_or(""), ' ')) {
    if (item.empty()) continue;
    const std::vector<std::string> members = SplitText(item, ':');
    ListedItem& parsed = items.emplace_back(ListedItem{members[0]});
    for (const std::string& member : std::span(members).subspan(1))
      parsed.numbers.push_back(ParseInt(member).value_or(-1));
    if (parsed.numbers.size() != numbers || std::ranges::min(parsed.numbers) < 0)
      Fail(Errc::kCorrupt, "snapshot {}: its property {} is damaged", snapshot.id, property);
  }
  return items;
}

}  // namespace

CommitIdHash HashCommitId(std::string_view id) {
  std::array<unsigned char, sizeof(CommitIdHash) / 2> digest;
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(id.data()), id.size(), nullptr, 0);
  std::array<char, sizeof(CommitIdHash) + 1> text;
  sodium_bin2hex(text.data(), text.size(), digest.data(), digest.size());
  CommitIdHash hash;
  std::copy_n(text.begin(), hash.size(), hash.begin());
  return hash;
}

void CommitIds::Encode(Properties& properties) const {
  std::vector<std::string> items;
  for (const auto& [hash, time_millis, rows] : recent)
    items.push_back(
        fmt::format("{}:{}:{}", std::string_view(hash.data(), hash.size()), time_millis, rows));
  properties[kRecentIdsProperty] = Join(std::exchange(items, {}), " ");
  for (const auto& [name, commits, newest_millis, checksum] : files)
    items.push_back(fmt::format("{}:{}:{}:{}", name, commits, newest_millis, checksum));
  if (!items.empty()) properties[kIdFilesProperty] = Join(items, " ");
}

std::optional<CommitIds> CommitIds::Decode(const Snapshot& snapshot) {
  if (!snapshot.by_lakevec() || !snapshot.Text(kRecentIdsProperty)) return std::nullopt;
  CommitIds ids;
  for (const auto& [hash, numbers] : ParseItems(snapshot, kRecentIdsProperty, 2)) {
    LandedCommit& commit = ids.recent.emplace_back(LandedCommit{{}, numbers[0], numbers[1]});
    hash.copy(commit.hash.data(), commit.hash.size());
  }
  for (const auto& [name, numbers] : ParseItems(snapshot, kIdFilesProperty, 3)) {
    CheckFileName(name, Errc::kCorrupt);
    ids.files.push_back({name, numbers[0], numbers[1], static_cast<uint32_t>(numbers[2])});
  }
  return ids;
}

}  // namespace lakevec
