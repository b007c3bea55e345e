#include "lakevec/table/files/file_text.h"

#include "lakevec/io/spool.h"

namespace lakevec {
namespace {

// A build's memory is checked after this much text at most, or this share of its budget.
constexpr size_t kMostTextPerStep = 4 << 20;
constexpr size_t kStepsPerBudget = 64;

constexpr size_t kMostTextBytesInMemory = 256 << 10;

}  // namespace

size_t TextBuildBudget(Context& context) {
  return std::min(context.memory().ShareFor(share::kTextSegment), kMaxTextBuildBytes);
}

void IndexText(Context& context, std::span<const DataFile* const> files, size_t column,
               const std::string& language,
               const std::function<void(TextIndexBuilder&, std::span<const FileRows>)>& write) {
  const size_t budget = TextBuildBudget(context);
  const size_t step_bytes = std::min(kMostTextPerStep, budget / kStepsPerBudget);
  std::optional<TextIndexBuilder> builder;
  std::vector<FileRows> indexed;
  const auto add = [&](size_t file, uint32_t first, std::span<const std::string_view> texts) {
    if (!builder) builder.emplace(context, language);
    if (indexed.empty() || indexed.back().file != file) indexed.push_back({file, first, 0});
    try {
      builder->Add(texts);
    } catch (const Error& error) {
      if (error.code() != Errc::kOutOfMemory) throw;
      Fail(Errc::kOutOfMemory,
           "column '{}', row {} of {}: {}. A row that is deleted counts until the table is "
           "compacted fully",
           files[file]->definition()->stored[column].name, first + texts.size() - 1,
           files[file]->path(), error.what());
    }
    indexed.back().count += texts.size();
    context.Advance(texts.size());
    if (builder->peak_bytes() < budget) return;
    write(*builder, std::exchange(indexed, {}));
    builder.reset();
  };

  std::vector<std::string_view> texts;
  for (size_t file = 0; file < files.size(); ++file) {
    const std::vector<uint32_t> starts = files[file]->ChunkStarts(context, {&column, 1});
    const FileColumn chunks = files[file]->Chunks(context, column);
    for (size_t chunk = 0; chunk + 1 < starts.size(); ++chunk) {
      const Column values = chunks.Read(context, starts[chunk], starts[chunk + 1], Reuse::kNo);
      const ColumnView view(*values);
      for (uint32_t row = starts[chunk]; row < starts[chunk + 1];) {
        texts.clear();
        for (size_t bytes = 0; row < starts[chunk + 1] && bytes <= step_bytes; ++row) {
          const Datum value = view[row - starts[chunk]];
          texts.push_back(IsNull(value) ? std::string_view() : std::get<std::string_view>(value));
          bytes += texts.back().size() + 1;
        }
        add(file, row - texts.size(), texts);
      }
    }
  }
  if (builder) write(*builder, indexed);
}

std::shared_ptr<const FileText> FileText::Of(Context& context, const DataFile& file, size_t column,
                                             const std::string& language) {
  return file.TextSlot(column, language)->Get(context.memory(), [&] {
    auto text = std::make_shared<FileText>();
    IndexText(context, std::array{&file}, column, language, [&](TextIndexBuilder& builder, auto) {
      StringSink sink;
      builder.Write(sink);
      // A search needs the indexes of all files at once, so large ones must not stay in memory.
      std::optional<Blob> bytes =
          sink.bytes.size() > kMostTextBytesInMemory ? TrySpill({sink.bytes}) : std::nullopt;
      if (!bytes) text->held_bytes += sink.bytes.size();
      const auto source =
          MemorySource(file.path(), bytes ? *bytes : Blob::Own(std::move(sink.bytes)));
      text->indexes.push_back(std::make_shared<TextIndex>(source));
    });
    return text;
  });
}

size_t FileText::MemoryBytes() const {
  size_t bytes = held_bytes;
  for (const auto& index : indexes) bytes += index->MemoryBytes();
  return bytes;
}

}  // namespace lakevec
