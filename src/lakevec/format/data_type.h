// Paimon's column types, and their spelling in SQL. The order of TypeKind matters: code tests for
// ranges of kinds, and indexes tables by kind.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lakevec {

enum class TypeKind {
  kBoolean,
  kTinyInt,
  kSmallInt,
  kInt,
  kBigInt,
  kFloat,
  kDouble,
  kDecimal,
  kChar,
  kVarChar,
  kBinary,
  kVarBinary,
  kDate,
  kTime,
  kTimestamp,
  kZonedTimestamp,  // WITH LOCAL TIME ZONE: an instant.
  // The nested kinds follow.
  kVector,
  kArray,
  kMultiset,
  kMap,
  kRow,
};

struct Field;

struct DataType {
  static constexpr int32_t kMaxLength = 2147483647;  // STRING and BYTES have this length.
  static constexpr int32_t kBlobLength = -1;         // A BLOB is a VARBINARY of this length.
  static constexpr int kMaxDepth = 64;

  TypeKind kind = TypeKind::kInt;
  bool nullable = true;
  int32_t size = 0;  // The length of text, bytes or a vector, or a precision.
  int32_t scale = 0;
  // The fields of a ROW, the key and value of a MAP, or the element of another nested type. Only
  // the fields of a ROW have names and ids.
  std::vector<Field> children;

  bool is_nested() const { return kind >= TypeKind::kVector; }
  bool is_integer() const { return kind >= TypeKind::kTinyInt && kind <= TypeKind::kBigInt; }
  bool is_real() const { return kind == TypeKind::kFloat || kind == TypeKind::kDouble; }
  bool is_number() const { return is_integer() || is_real() || kind == TypeKind::kDecimal; }
  bool is_text() const { return kind == TypeKind::kChar || kind == TypeKind::kVarChar; }
  bool is_bytes() const { return kind == TypeKind::kBinary || kind == TypeKind::kVarBinary; }
  bool is_blob() const { return kind == TypeKind::kVarBinary && size == kBlobLength; }
  bool is_timestamp() const {
    return kind == TypeKind::kTimestamp || kind == TypeKind::kZonedTimestamp;
  }
  bool is_float_vector() const;
  // VECTOR<FLOAT>, or an ARRAY of FLOAT or DOUBLE, whose rows may have any lengths.
  bool is_searchable() const;

  // As SQL, such as "ARRAY<INT> NOT NULL".
  std::string ToString() const;
  // Reads what ToString writes, in any letter case. The fields of a ROW get the id 0.
  static DataType Parse(std::string_view sql);

  static DataType FloatVector(int32_t dim);

  bool operator==(const DataType&) const;
};

struct Field {
  int32_t id = 0;
  std::string name;
  DataType type;
  std::string description;
  std::string default_value;  // As text; empty if there is none.

  bool operator==(const Field&) const = default;
};

// The keyword of a kind, such as "VARCHAR".
std::string_view TypeKeyword(TypeKind kind);

}  // namespace lakevec
