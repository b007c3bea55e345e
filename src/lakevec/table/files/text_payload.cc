#include "lakevec/table/files/text_payload.h"

#include "lakevec/base/paged_source.h"

namespace lakevec {

std::shared_ptr<const TextIndex> TextPayload::Open(Context& context) const {
  return index_.Get(context.memory(), [&] {
    std::shared_ptr<const ByteSource> source = open_();
    if (source->remote()) source = PagedSource(source, context.memory());
    auto index = std::make_shared<TextIndex>(source);
    if (index->rows() != ordinals_) {
      Fail(Errc::kCorrupt, "{}: it has {} rows, but its sources have {}", source->name(),
           index->rows(), ordinals_);
    }
    return index;
  });
}

}  // namespace lakevec
