// The sorted terms of an index, each with the extent of its postings. Terms are front-coded in
// groups of kGroupTerms, and a look-up searches the groups' first terms and then reads one group.
//
//   u32        the number of groups
//   groups     for each, the u32 offset of its first entry and the u64 offset of its first postings
//   entries    varints: the bytes shared with the previous term, the number of other bytes, those
//              bytes, and the extent's rows, bytes and position bytes
//
// Postings lie end to end in the order of their terms, so an entry needs no offset.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakevec/text/postings.h"

namespace lakevec {

// A term's first eight bytes, as a number that sorts as they do. It decides most comparisons.
uint64_t SortPrefix(std::string_view term);

class TermDictionaryWriter {
 public:
  // Terms must ascend. The extent's offset is ignored.
  void Add(std::string_view term, const PostingsExtent& extent);
  void Finish(std::string& out) const;

 private:
  std::string groups_;
  std::string entries_;
  std::string previous_;
  size_t terms_ = 0;
  uint64_t offset_ = 0;  // Of the next term's postings.
};

// A view of a dictionary's bytes. Its methods throw kCorrupt for damage. Thread-safe.
class TermDictionary {
 public:
  TermDictionary() = default;
  explicit TermDictionary(std::string_view bytes);

  std::optional<PostingsExtent> Find(std::string_view term) const;
  size_t MemoryBytes() const { return prefixes_.size() * sizeof(uint64_t); }
  void ForEach(const std::function<void(const PostingsExtent&)>& visit) const;

 private:
  class GroupReader;

  size_t groups() const;
  std::string_view FirstTerm(size_t group) const;

  std::string_view table_;
  std::string_view entries_;
  std::vector<uint64_t> prefixes_;  // The SortPrefix of each group's first term.
};

}  // namespace lakevec
