#include "lakevec/text/term_dictionary.h"

#include <algorithm>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr size_t kGroupTerms = 16;
constexpr size_t kGroupBytes = sizeof(uint32_t) + sizeof(uint64_t);

}  // namespace

void TermDictionaryWriter::Add(std::string_view term, const PostingsExtent& extent) {
  if (terms_++ % kGroupTerms == 0) {
    PutAllLittle<uint32_t>(groups_, entries_.size(), offset_);
    previous_.clear();
  }
  const size_t shared = std::ranges::mismatch(term, previous_).in1 - term.begin();
  PutVarint(entries_, shared);
  PutVarint(entries_, term.size() - shared);
  entries_ += term.substr(shared);
  for (const uint64_t number : {uint64_t{extent.rows}, extent.bytes, extent.position_bytes})
    PutVarint(entries_, number);
  offset_ += extent.bytes + extent.position_bytes;
  previous_ = term;
}

void TermDictionaryWriter::Finish(std::string& out) const {
  PutLittle<uint32_t>(out, groups_.size() / kGroupBytes);
  out += groups_;
  out += entries_;
}

// Reads the entries of one group in turn.
class TermDictionary::GroupReader {
 public:
  GroupReader(const TermDictionary& dictionary, size_t group)
      : entries_(EntriesOf(dictionary, group)),
        next_offset_(Load<uint64_t>(&dictionary.table_[group * kGroupBytes + sizeof(uint32_t)])) {}

  static std::string_view FirstTerm(const TermDictionary& dictionary, size_t group) {
    ByteReader entry(EntriesOf(dictionary, group));
    entry.Varint();
    return entry.Bytes(entry.Varint());
  }

  bool Next() {
    if (entries_.remaining() == 0) return false;
    const uint64_t shared = entries_.Varint();
    if (shared > term_.size()) Fail(Errc::kCorrupt, "a term shares more bytes than there are");
    term_.resize(shared);
    term_ += entries_.Bytes(entries_.Varint());
    extent_ = {static_cast<uint32_t>(entries_.Varint()), next_offset_, entries_.Varint(),
               entries_.Varint()};
    next_offset_ += extent_.bytes + extent_.position_bytes;
    return true;
  }
  std::string_view term() const { return term_; }
  const PostingsExtent& extent() const { return extent_; }

 private:
  static std::string_view EntriesOf(const TermDictionary& dictionary, size_t group) {
    const auto start = [&](size_t g) -> size_t {
      return g < dictionary.groups_ ? Load<uint32_t>(&dictionary.table_[g * kGroupBytes])
                                    : dictionary.entries_.size();
    };
    if (start(group) >= start(group + 1) || start(group + 1) > dictionary.entries_.size())
      Fail(Errc::kCorrupt, "the terms of group {} are out of place", group);
    return dictionary.entries_.substr(start(group), start(group + 1) - start(group));
  }

  ByteReader entries_;
  uint64_t next_offset_;
  std::string term_;
  PostingsExtent extent_;
};

TermDictionary::TermDictionary(std::string_view bytes) {
  ByteReader reader(bytes);
  groups_ = reader.Little<uint32_t>();
  table_ = reader.Bytes(groups_ * kGroupBytes);
  entries_ = reader.Bytes(reader.remaining());
}

std::optional<PostingsExtent> TermDictionary::Find(std::string_view term) const {
  size_t after = 0;  // The first group whose terms are all greater.
  for (size_t end = groups_; after < end;) {
    const size_t middle = (after + end) / 2;
    if (GroupReader::FirstTerm(*this, middle) <= term) {
      after = middle + 1;
    } else {
      end = middle;
    }
  }
  if (after == 0) return std::nullopt;
  for (GroupReader group(*this, after - 1); group.Next() && group.term() <= term;) {
    if (group.term() == term) return group.extent();
  }
  return std::nullopt;
}

void TermDictionary::ForEach(
    const std::function<void(std::string_view, const PostingsExtent&)>& visit) const {
  for (size_t number = 0; number < groups_; ++number) {
    for (GroupReader group(*this, number); group.Next();) visit(group.term(), group.extent());
  }
}

}  // namespace lakevec
