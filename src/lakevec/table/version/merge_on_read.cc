#include "lakevec/table/version/merge_on_read.h"

#include "lakevec/table/files/data_file_writer.h"
#include "lakevec/table/files/merge_rows.h"

namespace lakevec {

constexpr size_t kKeysPerChunk = 8192;

void MergeOnRead(Context& context, const std::shared_ptr<const Definition>& definition,
                 LsmTree& tree) {
  std::vector<Bitmap> hidden;
  for (const Part& part : tree.parts) {
    hidden.push_back(part.hidden ? *part.hidden : Bitmap(part.file->rows()));
  }

  KeyGroups computed;
  std::vector<RowVersion> kept;
  for (KeyMerger merger(context, tree.parts, tree.runs); merger.Next();) {
    kept = merger.versions();
    definition->engine.Prune(kept);
    if (kept.size() > 1) computed.Add(kept);
    const bool stands = kept.size() == 1 && !IsRetraction(kept[0].kind);
    for (const RowVersion& version : merger.versions()) {
      if (!stands || version.row.source != kept[0].row.source) {
        hidden[version.row.source].Set(version.row.position);
      }
    }
  }
  for (size_t i = 0; i < hidden.size(); ++i) {
    tree.parts[i].hidden =
        hidden[i].count() > 0 ? std::make_shared<Bitmap>(std::move(hidden[i])) : nullptr;
  }
  if (computed.size() == 0) return;

  StringSink sink;
  DataFileWriter writer(*definition, sink);
  for (size_t begin = 0; begin < computed.size(); begin += kKeysPerChunk) {
    const size_t end = std::min(computed.size(), begin + kKeysPerChunk);
    const Reservation memory(context.memory(), sink.bytes.size(),
                             "merging a bucket's rows on read");
    SplitOnOverflow(begin, end, [&](size_t from, size_t to) {
      writer.Append(MergeStoredRows(context, *definition, tree.parts, computed, from, to,
                                    Retractions::kDrop));
    });
  }
  const DataFileMeta meta = writer.Finish();
  if (meta.rows == 0) return;
  tree.own_bytes = sink.bytes.size();
  const auto source = MemorySource(tree.parts.front().file->path() + " (merged).parquet",
                                   Blob::Own(std::move(sink.bytes)));
  const auto index = static_cast<uint32_t>(tree.parts.size());
  tree.parts.push_back({std::make_shared<DataFile>(
      source->name(), [source]() -> std::shared_ptr<const ByteSource> { return source; }, meta,
      definition, definition->schema)});
  tree.runs.push_back({0, index, index + 1});
}

}  // namespace lakevec
