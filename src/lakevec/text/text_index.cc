#include "lakevec/text/text_index.h"

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

// CheckStructure fetches this much of a remote file at a time.
constexpr uint64_t kCheckedAtOnce = 8 << 20;

}  // namespace

TextSize TextSize::Of(std::span<const uint32_t> lengths) {
  TextSize size;
  for (const uint32_t length : lengths) {
    size.rows += length > 0 ? 1 : 0;
    size.words += length;
  }
  return size;
}

TextIndex::TextIndex(std::shared_ptr<const ByteSource> file) : file_(std::move(file)) {
  WithErrorContext(file_->name(), [&] {
    if (file_->size() < sizeof(TextIndexFooter)) Fail(Errc::kCorrupt, "it is too short");
    const uint64_t end = file_->size() - sizeof(TextIndexFooter);
    const auto footer =
        Load<TextIndexFooter>(file_->Read(end, sizeof(TextIndexFooter)).bytes.data());
    if (footer.magic != TextIndexFooter::kMagic)
      Fail(Errc::kCorrupt, "it is not a text index of a version that this lakevec reads");
    const bool is_possible = footer.lengths_offset <= end &&
                             footer.rows <= end - footer.lengths_offset && footer.mean_length >= 1;
    if (!is_possible) Fail(Errc::kCorrupt, "its footer is damaged");

    stored_mean_length_ = footer.mean_length;
    head_ = file_->Read(footer.lengths_offset, end - footer.lengths_offset);
    ByteReader head(head_.bytes);
    lengths_.resize(footer.rows);
    for (uint32_t& length : lengths_) length = head.Varint();
    size_ = TextSize::Of(lengths_);
    terms_ = TermDictionary(head.Bytes(head.remaining()));
  });
}

TextSize TextIndex::Measure(const Bitmap* hidden) const {
  TextSize size = size_;
  if (hidden == nullptr) return size;
  hidden->ForEach([&](size_t row) {
    size.rows -= lengths_[row] > 0 ? 1 : 0;
    size.words -= lengths_[row];
  });
  return size;
}

uint32_t TextIndex::CountRowsWith(std::string_view term, const Bitmap* hidden) const {
  const std::optional<PostingsExtent> extent = Find(term);
  if (!extent) return 0;
  uint32_t count = extent->rows;
  if (hidden == nullptr || hidden->count() == 0) return count;
  // Only the blocks that span a hidden row are decoded.
  PostingCursor cursor = Read(*extent);
  for (size_t row = hidden->NextPresent(cursor.row(), rows()); row < rows();) {
    cursor.SkipTo(row);
    if (cursor.row() == PostingCursor::kEnd) break;
    cursor.VisitBlock(rows(), [&](uint32_t own, uint32_t) { count -= hidden->Test(own) ? 1 : 0; });
    row = hidden->NextPresent(cursor.last_row_of_block() + 1, rows());
  }
  return count;
}

void TextIndex::CheckStructure(Context& context) const {
  std::shared_ptr<const ByteSource> file;
  Blob fetched;
  uint64_t fetched_end = 0;
  std::vector<uint32_t> positions;
  WithErrorContext(file_->name(), [&] {
    terms_.ForEach([&](const PostingsExtent& extent) {
      context.Check();
      file_->CheckRange({extent.offset, extent.bytes});
      file_->CheckRange({extent.offset + extent.bytes, extent.position_bytes});
      const uint64_t bytes = extent.bytes + extent.position_bytes + kPostingsPadding;
      if (extent.offset + bytes > fetched_end) {
        fetched_end = std::min(file_->size(), extent.offset + std::max(bytes, kCheckedAtOnce));
        file = file_;
        fetched = ReadAhead(file, {extent.offset, fetched_end - extent.offset});
      }
      uint32_t count = 0;
      for (PostingCursor cursor(*file, extent, rows()); cursor.row() != PostingCursor::kEnd;
           cursor.SkipTo(cursor.row() + 1), ++count)
        cursor.ReadPositions(positions);
      if (count != extent.rows) Fail(Errc::kCorrupt, "a term's skip table is out of order");
    });
  });
}

}  // namespace lakevec
