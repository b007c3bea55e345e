#include "lakevec/table/side/text_coverage.h"

#include <algorithm>

#include "lakevec/base/parallel_io.h"
#include "lakevec/base/text.h"

namespace lakevec {

size_t TextColumn(const Definition& definition, const std::string& name) {
  const size_t column = definition.schema.IndexOf(name);
  const DataType& type = definition.stored[column].type;
  Require(type.is_text(), "column '{}' is {}, but keywords need a column of text", name,
          type.ToString());
  return column;
}

SideColumn TextSideColumn(const Field& field, std::string_view language) {
  return {.field_id = field.id,
          .type = kTextIndexType,
          .options = {{kLanguageKey, ParseLanguage(language)}}};
}

std::string TextSegmentPrefix(const SideColumn& column) {
  return fmt::format("{}{}-{}-{}-", kSideSegmentPrefix, kTextIndexType, column.field_id,
                     column.options.at(kLanguageKey));
}

std::optional<SideColumn> TextColumnOfSegment(std::string_view name) {
  const std::string prefix = fmt::format("{}{}-", kSideSegmentPrefix, kTextIndexType);
  if (!name.starts_with(prefix)) return std::nullopt;
  const std::vector<std::string> words = SplitText(name.substr(prefix.size()), '-');
  const std::optional<int64_t> field_id = ParseInt(words[0]);
  if (!field_id || words.size() < 2) return std::nullopt;
  return TextSideColumn({.id = static_cast<int32_t>(*field_id)}, words[1]);
}

std::shared_ptr<const TextPayload> OpenTextPayload(Store& store, const SideFolder& folder,
                                                   const SideSegment& segment) {
  return store.OpenTextPayload(folder.PathOf(segment.name), folder.Opener(segment),
                               segment.ordinals());
}

RowRef SelectedText::Locate(uint32_t index, uint32_t ordinal) const {
  const Stretch& own =
      *--std::ranges::upper_bound(stretches_[index], ordinal, {}, &Stretch::ordinal);
  return {own.first.source, own.first.position + (ordinal - own.ordinal)};
}

TextCoverage::TextCoverage(VersionPtr covered, const SideFolder& folder, SideColumn listed)
    : SourceCoverage(std::move(covered), std::move(listed), CoveredRows::kAll),
      language_(ParseLanguage(column().options.at(kLanguageKey))) {
  for (const SideSegment& segment : column().segments)
    payloads_.push_back(OpenTextPayload(*version()->store, folder, segment));
}

void TextCoverage::AddFromMemory(Context& context, uint32_t part, SelectedText& text) const {
  const Part& own = text.parts()[part];
  if (own.live_rows() == 0) return;
  const auto built = FileText::Of(context, *own.file, position(), language_);
  uint32_t first = 0;
  for (const auto& index : built->indexes) {
    text.indexes_.push_back({index, SliceHidden(own.hidden, first, index->rows())});
    text.stretches_.push_back({{0, {part, first}}});
    first += index->rows();
  }
}

SelectedText TextCoverage::Open(Context& context, const Filter* filter) const {
  const auto selection = Select(context, filter);
  SelectedText text;
  text.tree_ = selection->tree();
  std::vector<uint32_t> unindexed = uncovered_parts();
  std::vector<size_t> used;
  for (size_t i = 0; i < payloads_.size(); ++i) {
    const std::vector<uint32_t>& parts = segment_sources()[i].parts;
    if (IsDamaged(i)) {
      unindexed.insert(unindexed.end(), parts.begin(), parts.end());
    } else if (std::ranges::any_of(parts,
                                   [&](uint32_t p) { return text.parts()[p].live_rows() > 0; })) {
      used.push_back(i);
    }
  }
  // The parts that were merged in memory come after all others.
  for (size_t part = files().parts.size(); part < text.parts().size(); ++part)
    unindexed.push_back(part);

  text.indexes_.resize(used.size());
  text.stretches_.resize(used.size());
  ParallelIo(version()->store->remote(), used.size(), [&](size_t i) {
    const IndexSources& sources = segment_sources()[used[i]];
    text.indexes_[i] = {payloads_[used[i]]->Open(context),
                        selection->HiddenOrdinals(context, sources, payloads_[used[i]])};
    uint32_t ordinal = 0;
    for (const uint32_t part : sources.parts) {
      text.stretches_[i].push_back({ordinal, {part, 0}});
      ordinal += text.parts()[part].file->rows();
    }
  });
  for (const uint32_t part : unindexed) AddFromMemory(context, part, text);
  return text;
}

size_t TextCoverage::CountDamaged() const {
  return std::ranges::count_if(payloads_, &TextPayload::is_damaged);
}

void TextCoverage::FindDamage(Context& context) const {
  for (const auto& payload : payloads_) {
    try {
      if (!payload->is_damaged()) payload->Open(context)->CheckStructure(context);
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;
      payload->MarkDamaged();
    }
  }
}

void TextCoverage::WorkAroundDamage(Context& context, const std::function<void()>& search) const {
  for (;;) {
    const size_t known = CountDamaged();
    try {
      search();
      break;
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;
      FindDamage(context);
      if (CountDamaged() == known) throw;
    }
  }
  for (size_t i = 0; i < payloads_.size(); ++i) {
    if (!IsDamaged(i)) continue;
    context.Warn(fmt::format(
        "the text index's file {} is damaged or missing, so its rows were indexed in memory; add "
        "the index of column '{}' again, replacing it",
        column().segments[i].name, name()));
  }
}

void TextCoverage::Warm(Context& context) const {
  WorkAroundDamage(context, [&] {
    const SelectedText text = Open(context, nullptr);
    for (const IndexedText& own : text.indexes()) own.index->file().Warm();
  });
}

}  // namespace lakevec
