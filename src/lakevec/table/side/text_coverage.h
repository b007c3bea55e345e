// A text column's segments over one version (source_coverage.h), and the version's BM25 statistics.
// Files that no whole segment covers are indexed in memory, so every row is searched in one way.
// Thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "lakevec/table/files/file_text.h"
#include "lakevec/table/side/source_coverage.h"
#include "lakevec/text/text_statistics.h"

namespace lakevec {

// The rows of a version that pass one filter, and indexes that cover them all.
class SelectedText {
 public:
  std::span<const Part> parts() const { return tree_->parts; }
  std::span<const IndexedText> indexes() const { return indexes_; }
  size_t live_rows() const { return tree_->live_rows(); }
  // The row of parts() that has this ordinal in one of the indexes.
  RowRef Locate(uint32_t index, uint32_t ordinal) const;

 private:
  friend class TextCoverage;

  // From `ordinal` on, an index has the rows from `first` on.
  struct Stretch {
    uint32_t ordinal;
    RowRef first;
  };

  std::shared_ptr<const LsmTree> tree_;
  std::vector<IndexedText> indexes_;
  std::vector<std::vector<Stretch>> stretches_;  // For each index, ascending.
};

class TextCoverage final : public SourceCoverage {
 public:
  TextCoverage(VersionPtr covered, const SideFolder& folder, SideColumn listed);

  const std::string& name() const { return version()->definition->stored[position()].name; }
  const std::string& language() const { return language_; }
  bool IsDamaged(size_t segment) const override { return payloads_[segment]->is_damaged(); }

  // `filter` may be null. This, and a search of its result, throw if they meet a damaged segment.
  SelectedText Open(Context& context, const Filter* filter) const;
  // They are for the indexes that Open gives without a filter.
  const TextStatistics& statistics() const { return statistics_; }

  // Runs `search`, which reads this coverage's indexes. If that meets damage, the damaged
  // segments are found and marked, and it runs again without them.
  void WorkAroundDamage(Context& context, const std::function<void()>& search) const;

  void Warm(Context& context) const;

 private:
  size_t CountDamaged() const;
  void FindDamage(Context& context) const;
  void AddFromMemory(Context& context, uint32_t part, SelectedText& text) const;

  std::string language_;
  std::vector<std::shared_ptr<const TextPayload>> payloads_;  // By segment.
  TextStatistics statistics_;
};

// The position of the column `name`. Throws kInvalidArgument unless it holds text.
size_t TextColumn(const Definition& definition, const std::string& name);
// A text index of `field`, as yet without segments.
SideColumn TextSideColumn(const Field& field, std::string_view language);

// The start of the names of a text column's segments, and the column that such a name tells.
std::string TextSegmentPrefix(const SideColumn& column);
std::optional<SideColumn> TextColumnOfSegment(std::string_view name);

std::shared_ptr<const TextPayload> OpenTextPayload(Store& store, const SideFolder& folder,
                                                   const SideSegment& segment);

}  // namespace lakevec
