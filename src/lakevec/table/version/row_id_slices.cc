#include "lakevec/table/version/row_id_slices.h"

#include <algorithm>
#include <map>
#include <set>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr int64_t kMaxRowId = int64_t{1} << 62;

// The files over one range of ids, as indexes.
struct FileGroup {
  int64_t end_id = 0;
  std::vector<uint32_t> ordinary;
  std::vector<uint32_t> vector_files;
};

class Slicer {
 public:
  Slicer(std::span<const EvolvedFile> files, size_t width) : files_(files), width_(width) {}

  std::vector<RowIdSlice> Run() {
    std::vector<uint32_t> vector_files;
    for (uint32_t file = 0; file < files_.size(); ++file) {
      const DataFileMeta& meta = *files_[file].meta;
      if (meta.rows == 0 || meta.name.ends_with(".blob")) continue;
      if (meta.first_row_id.value_or(-1) < 0 || FirstId(file) > kMaxRowId) {
        Fail(Errc::kCorrupt, "{} has no first row id, which data evolution needs", meta.name);
      }
      if (meta.name.find(".vector.") != std::string::npos) {
        vector_files.push_back(file);
      } else {
        AddOrdinary(file);
      }
    }
    for (const uint32_t file : vector_files) AddVectorFile(file);
    for (auto& [first_id, group] : groups_) SliceGroup(first_id, group);
    return std::move(slices_);
  }

 private:
  int64_t FirstId(uint32_t file) const { return files_[file].meta->first_row_id.value(); }
  int64_t EndId(uint32_t file) const { return FirstId(file) + files_[file].meta->rows; }

  [[noreturn]] void FailOverlap(uint32_t a, uint32_t b) const {
    Fail(Errc::kCorrupt, "the row ids of {} and {} overlap, but are not the same",
         files_[a].meta->name, files_[b].meta->name);
  }

  void AddOrdinary(uint32_t file) {
    FileGroup& group = groups_.try_emplace(FirstId(file), FileGroup{EndId(file)}).first->second;
    if (group.end_id != EndId(file)) FailOverlap(group.ordinary.front(), file);
    group.ordinary.push_back(file);
  }

  void AddVectorFile(uint32_t file) {
    auto group = groups_.upper_bound(FirstId(file));
    if (group != groups_.begin()) --group;
    for (; group != groups_.end() && group->first < EndId(file); ++group) {
      if (group->second.end_id > FirstId(file)) group->second.vector_files.push_back(file);
    }
  }

  void SliceGroup(int64_t first_id, FileGroup& group) {
    const uint32_t anchor = std::ranges::min(group.ordinary, {}, [&](uint32_t file) {
      return std::tie(files_[file].meta->max_sequence, files_[file].meta->name);
    });
    if (!slices_.empty() && slices_.back().first_id + slices_.back().rows > first_id) {
      FailOverlap(slices_.back().anchor, anchor);
    }
    // As in Java, any ordinary file outranks a vector file.
    std::vector<uint32_t> by_rank;
    for (std::vector<uint32_t>* kind : {&group.ordinary, &group.vector_files}) {
      std::ranges::stable_sort(*kind, std::greater(),
                               [&](uint32_t file) { return files_[file].meta->max_sequence; });
      by_rank.insert(by_rank.end(), kind->begin(), kind->end());
    }
    std::set<int64_t> cuts = {group.end_id};
    for (const uint32_t file : group.vector_files) {
      for (const int64_t id : {FirstId(file), EndId(file)}) {
        if (id > first_id && id < group.end_id) cuts.insert(id);
      }
    }
    for (const int64_t cut : cuts) {
      RowIdSlice slice{first_id, static_cast<uint32_t>(cut - first_id), anchor,
                       SuppliersAt(first_id, by_rank)};
      first_id = cut;
      // The edge of a vector file that a newer one has replaced need not be a cut.
      if (!slices_.empty() && slices_.back().anchor == anchor &&
          slices_.back().suppliers == slice.suppliers) {
        slices_.back().rows += slice.rows;
      } else {
        slices_.push_back(std::move(slice));
      }
    }
  }

  std::vector<std::optional<uint32_t>> SuppliersAt(int64_t id,
                                                   std::span<const uint32_t> by_rank) const {
    std::vector<std::optional<uint32_t>> suppliers(width_);
    for (const uint32_t file : by_rank) {
      if (id < FirstId(file) || id >= EndId(file)) continue;
      for (const size_t column : files_[file].columns) {
        if (!suppliers[column]) suppliers[column] = file;
      }
    }
    return suppliers;
  }

  std::span<const EvolvedFile> files_;
  size_t width_;
  std::map<int64_t, FileGroup> groups_;  // By first id.
  std::vector<RowIdSlice> slices_;
};

}  // namespace

std::vector<RowIdSlice> SliceByRowId(std::span<const EvolvedFile> files, size_t width) {
  return Slicer(files, width).Run();
}

}  // namespace lakevec
