#include "lakevec/format/data_type.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"

namespace lakevec {
namespace {

struct Spelling {
  std::string_view keyword;
  TypeKind kind;
  int32_t default_size = 0;
};

// In the order of TypeKind, and then the aliases.
constexpr std::array<Spelling, 27> kSpellings = {{
    {"BOOLEAN", TypeKind::kBoolean},
    {"TINYINT", TypeKind::kTinyInt},
    {"SMALLINT", TypeKind::kSmallInt},
    {"INT", TypeKind::kInt},
    {"BIGINT", TypeKind::kBigInt},
    {"FLOAT", TypeKind::kFloat},
    {"DOUBLE", TypeKind::kDouble},
    {"DECIMAL", TypeKind::kDecimal, 10},
    {"CHAR", TypeKind::kChar, 1},
    {"VARCHAR", TypeKind::kVarChar, 1},
    {"BINARY", TypeKind::kBinary, 1},
    {"VARBINARY", TypeKind::kVarBinary, 1},
    {"DATE", TypeKind::kDate},
    {"TIME", TypeKind::kTime},
    {"TIMESTAMP", TypeKind::kTimestamp, 6},
    {"TIMESTAMP_LTZ", TypeKind::kZonedTimestamp, 6},
    {"VECTOR", TypeKind::kVector},
    {"ARRAY", TypeKind::kArray},
    {"MULTISET", TypeKind::kMultiset},
    {"MAP", TypeKind::kMap},
    {"ROW", TypeKind::kRow},
    {"STRING", TypeKind::kVarChar, DataType::kMaxLength},
    {"BYTES", TypeKind::kVarBinary, DataType::kMaxLength},
    {"BLOB", TypeKind::kVarBinary, DataType::kBlobLength},
    {"INTEGER", TypeKind::kInt},
    {"NUMERIC", TypeKind::kDecimal, 10},
    {"DEC", TypeKind::kDecimal, 10},
}};

class TypeParser {
 public:
  explicit TypeParser(std::string_view sql) : sql_(sql), rest_(Trim(sql)) {}

  DataType ParseAll() {
    DataType type = Type(0);
    if (!rest_.empty()) Unexpected("the end");
    return type;
  }

 private:
  DataType Type(int depth) {
    if (depth > DataType::kMaxDepth) {
      Fail(Errc::kUnsupported, "types may nest at most {} deep", DataType::kMaxDepth);
    }
    const std::string_view word = Word();
    const auto* spelling = std::ranges::find(
        kSpellings, Lower(word), [](const Spelling& known) { return Lower(known.keyword); });
    if (spelling == kSpellings.end()) {
      Fail(Errc::kUnsupported, "the type {} is not supported", word);
    }
    DataType type{.kind = spelling->kind, .size = spelling->default_size};
    if (type.is_nested()) {
      Children(type, depth + 1);
    } else if (!type.is_blob() && Take("(")) {
      type.size = Number();
      if (Take(",")) type.scale = Number();
      Expect(")");
    }
    if (type.kind == TypeKind::kDouble) Take("precision");
    if (type.kind == TypeKind::kTimestamp && Take("with local time zone")) {
      type.kind = TypeKind::kZonedTimestamp;
    }
    Take("without time zone");
    type.nullable = !Take("not null");
    if (type.kind == TypeKind::kDecimal &&
        (type.size < 1 || type.size > 38 || type.scale > type.size)) {
      Unexpected("a precision of 1 to 38 and no larger a scale");
    }
    return type;
  }

  void Children(DataType& type, int depth) {
    Expect("<");
    if (type.kind == TypeKind::kRow) {
      do {
        type.children.push_back({.name = std::string(Word()), .type = Type(depth)});
      } while (Take(","));
    } else {
      type.children.push_back({.type = Type(depth)});
      if (type.kind == TypeKind::kMap || type.kind == TypeKind::kVector) Expect(",");
      if (type.kind == TypeKind::kMap) type.children.push_back({.type = Type(depth)});
      if (type.kind == TypeKind::kVector) type.size = Number();
    }
    Expect(">");
  }

  std::string_view Word() {
    const auto* end = std::ranges::find_if(
        rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c < 0x80; });
    const std::string_view word(rest_.begin(), end);
    if (word.empty()) Unexpected("a word");
    rest_ = Trim(rest_.substr(word.size()));
    return word;
  }

  int32_t Number() {
    const int64_t number = ParseInt(Word()).value_or(-1);
    if (number < 0 || number > DataType::kMaxLength) Unexpected("a number before this");
    return static_cast<int32_t>(number);
  }

  bool Take(std::string_view text) {
    if (Lower(rest_.substr(0, text.size())) != text) return false;
    rest_ = Trim(rest_.substr(text.size()));
    return true;
  }

  void Expect(std::string_view text) {
    if (!Take(text)) Unexpected(fmt::format("'{}'", text));
  }

  [[noreturn]] void Unexpected(std::string_view wanted) const {
    Fail(Errc::kInvalidArgument, "cannot read the type '{}': expected {} at '{}'", sql_, wanted,
         rest_);
  }

  std::string_view sql_;
  std::string_view rest_;
};

std::string Spell(const DataType& type) {
  const std::string_view keyword = TypeKeyword(type.kind);
  if (type.is_nested()) {
    std::vector<std::string> parts;
    for (const Field& child : type.children) {
      parts.push_back((child.name.empty() ? "" : child.name + " ") + child.type.ToString());
    }
    if (type.kind == TypeKind::kVector) parts.push_back(std::to_string(type.size));
    return fmt::format("{}<{}>", keyword, Join(parts));
  }
  if (type.size == DataType::kMaxLength && type.kind == TypeKind::kVarChar) return "STRING";
  if (type.size == DataType::kMaxLength && type.kind == TypeKind::kVarBinary) return "BYTES";
  if (type.is_blob()) return "BLOB";
  if (type.kind == TypeKind::kDecimal) return fmt::format("DECIMAL({}, {})", type.size, type.scale);
  if (type.kind == TypeKind::kZonedTimestamp) {
    return fmt::format("TIMESTAMP({}) WITH LOCAL TIME ZONE", type.size);
  }
  const bool sized = type.kind > TypeKind::kDecimal && type.kind != TypeKind::kDate;
  return sized ? fmt::format("{}({})", keyword, type.size) : std::string(keyword);
}

}  // namespace

std::string_view TypeKeyword(TypeKind kind) {
  return kSpellings.at(static_cast<size_t>(kind)).keyword;
}

bool DataType::is_float_vector() const {
  return kind == TypeKind::kVector && children[0].type.kind == TypeKind::kFloat;
}

bool DataType::is_searchable() const {
  return is_float_vector() || (kind == TypeKind::kArray && children[0].type.is_real());
}

std::string DataType::ToString() const { return Spell(*this) + (nullable ? "" : " NOT NULL"); }

DataType DataType::Parse(std::string_view sql) { return TypeParser(sql).ParseAll(); }

DataType DataType::FloatVector(int32_t dim) {
  return {.kind = TypeKind::kVector, .size = dim, .children = {{.type = {TypeKind::kFloat}}}};
}

bool DataType::operator==(const DataType&) const = default;

}  // namespace lakevec
