#include "lakevec/filter/predicate.h"

#include <algorithm>

#include "lakevec/base/text.h"

namespace lakevec {
namespace {

// SQL's order differs from Java's only in that -0.0 equals 0.0.
int Order(const Datum& a, const Datum& b) {
  if (const auto* real = std::get_if<double>(&a)) {
    return Compare(*real + 0.0, std::get<double>(b) + 0.0);
  }
  return Compare(a, b);
}

// Predicate::kLess, kEqual or kGreater, as `a` compares with `b`.
int Outcome(const Datum& a, const Datum& b) { return 1 << (Order(a, b) + 1); }
bool Before(const Datum& a, const Datum& b) { return Order(a, b) < 0; }

size_t NextCharacter(std::string_view text, size_t at) {
  for (++at; at < text.size() && !StartsCharacter(text[at]);) ++at;
  return at;
}

// SQL's LIKE, where _ matches one UTF-8 character. A mismatch backtracks only to the latest %,
// whose positions in the text and the pattern `retry` holds, so the time is at most the product of
// the two lengths.
bool Like(std::string_view text, std::string_view pattern, std::optional<char> escape) {
  size_t t = 0;
  size_t p = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  while (t < text.size()) {
    const bool more = p < pattern.size();
    const size_t escaped = more && pattern[p] == escape ? 1 : 0;
    if (more && escaped == 0 && pattern[p] == '%') {
      retry = {t, ++p};
    } else if (more && escaped == 0 && pattern[p] == '_') {
      t = NextCharacter(text, t);
      ++p;
    } else if (more && pattern[p + escaped] == text[t]) {
      ++t;
      p += 1 + escaped;
    } else if (retry) {
      t = retry->first = NextCharacter(text, retry->first);
      p = retry->second;
    } else {
      return false;
    }
  }
  return p == pattern.size() ||
         (escape != '%' && pattern.find_first_not_of('%', p) == std::string_view::npos);
}

bool MayPass(const Predicate& leaf, const Bounds& bounds) {
  if (leaf.op == Predicate::Op::kIsNull) {
    return leaf.negated ? bounds.may_be_set : bounds.may_be_null;
  }
  if (!bounds.may_be_set) return false;
  if (IsNull(bounds.min) || IsNull(bounds.max)) return true;
  if (leaf.op == Predicate::Op::kCompare) {
    // Values within the bounds can give any outcome from `lowest` to `highest`. Both are single
    // bits, so 2 * highest - lowest is the mask of that range.
    const int lowest = Outcome(bounds.min, leaf.values[0]);
    const int highest = Outcome(bounds.max, leaf.values[0]);
    return (leaf.accepted & (2 * highest - lowest)) != 0;
  }
  if (leaf.op == Predicate::Op::kIn && !leaf.negated) {
    const auto first = std::ranges::lower_bound(leaf.values, bounds.min, Before);
    return first != leaf.values.end() && !Before(bounds.max, *first);
  }
  return true;
}

}  // namespace

bool Predicate::Lists(const Datum& value) const {
  return std::ranges::binary_search(values, value, Before);
}

bool Predicate::Passes(const Datum& value) const {
  if (op == Op::kIsNull) return IsNull(value) != negated;
  if (IsNull(value)) return false;
  if (op == Op::kCompare) return (accepted & Outcome(value, values[0])) != 0;
  if (op == Op::kIn) return Lists(value) != negated;
  return Like(std::get<std::string_view>(value), std::get<std::string_view>(values[0]), escape) !=
         negated;
}

bool Predicate::Passes(const Datum& value, const Datum& other) const {
  return !IsNull(value) && !IsNull(other) && (accepted & Outcome(value, other)) != 0;
}

bool MayMatch(const Predicate& predicate, const std::function<Bounds(size_t column)>& bounds_of) {
  const auto may_match = [&](const Predicate& child) { return MayMatch(child, bounds_of); };
  if (predicate.op == Predicate::Op::kAll) {
    return std::ranges::all_of(predicate.children, may_match);
  }
  if (predicate.op == Predicate::Op::kAny) {
    return std::ranges::any_of(predicate.children, may_match);
  }
  return MayPass(predicate, bounds_of(predicate.column));
}

}  // namespace lakevec
