#include "lakevec/text/term_dictionary.h"

#include <algorithm>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

constexpr size_t kGroupTerms = 8;
constexpr size_t kGroupBytes = sizeof(uint32_t) + sizeof(uint64_t);

}  // namespace

uint64_t SortPrefix(std::string_view term) {
  std::array<char, sizeof(uint64_t)> prefix = {};
  term.copy(prefix.data(), prefix.size());
  return ByteSwap(std::bit_cast<uint64_t>(prefix));
}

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

  bool Next() {
    if (entries_.remaining() == 0) return false;
    shared_ = entries_.Varint();
    suffix_ = entries_.Bytes(entries_.Varint());
    extent_ = {static_cast<uint32_t>(entries_.Varint()), next_offset_, entries_.Varint(),
               entries_.Varint()};
    next_offset_ += extent_.bytes + extent_.position_bytes;
    return true;
  }
  // The term is this many bytes of the previous one, and then the suffix.
  size_t shared() const { return shared_; }
  std::string_view suffix() const { return suffix_; }
  const PostingsExtent& extent() const { return extent_; }

 private:
  static std::string_view EntriesOf(const TermDictionary& dictionary, size_t group) {
    const auto start = [&](size_t g) -> size_t {
      return g < dictionary.groups() ? Load<uint32_t>(&dictionary.table_[g * kGroupBytes])
                                     : dictionary.entries_.size();
    };
    if (start(group) >= start(group + 1) || start(group + 1) > dictionary.entries_.size())
      Fail(Errc::kCorrupt, "the terms of group {} are out of place", group);
    return dictionary.entries_.substr(start(group), start(group + 1) - start(group));
  }

  ByteReader entries_;
  uint64_t next_offset_;
  size_t shared_ = 0;
  std::string_view suffix_;
  PostingsExtent extent_;
};

TermDictionary::TermDictionary(std::string_view bytes) {
  ByteReader reader(bytes);
  table_ = reader.Bytes(reader.Little<uint32_t>() * kGroupBytes);
  entries_ = reader.Bytes(reader.remaining());
  prefixes_.reserve(groups());
  for (size_t group = 0; group < groups(); ++group)
    prefixes_.push_back(SortPrefix(FirstTerm(group)));
}

size_t TermDictionary::groups() const { return table_.size() / kGroupBytes; }

std::string_view TermDictionary::FirstTerm(size_t group) const {
  GroupReader reader(*this, group);
  reader.Next();
  return reader.suffix();
}

std::optional<PostingsExtent> TermDictionary::Find(std::string_view term) const {
  const uint64_t prefix = SortPrefix(term);
  const auto is_before = [&](size_t group) {
    return prefixes_[group] != prefix ? prefixes_[group] < prefix : FirstTerm(group) <= term;
  };
  if (groups() == 0) return std::nullopt;
  size_t last = 0;  // The last group whose first term is not greater, unless all are.
  for (size_t count = groups(); count > 1; count -= count / 2)
    last += is_before(last + count / 2) ? count / 2 : 0;

  // Terms are not put together. An entry can be the term only if it shares with its predecessor
  // just the bytes that the term did.
  size_t matched = 0;
  for (GroupReader group(*this, last); group.Next() && group.shared() >= matched;) {
    if (group.shared() > matched) continue;
    const std::string_view rest = term.substr(matched);
    if (group.suffix() == rest) return group.extent();
    matched += std::ranges::mismatch(rest, group.suffix()).in1 - rest.begin();
  }
  return std::nullopt;
}

void TermDictionary::ForEach(const std::function<void(const PostingsExtent&)>& visit) const {
  for (size_t number = 0; number < groups(); ++number) {
    for (GroupReader group(*this, number); group.Next();) visit(group.extent());
  }
}

}  // namespace lakevec
