#include "lakevec/format/partition_path.h"

#include <arrow/result.h>
#include <arrow/util/utf8.h>
#include <fmt/core.h>

#include <algorithm>

namespace lakevec {
namespace {

std::string Escape(std::string_view text) {
  constexpr std::string_view kSpecial = "\"#%'*/:=?\\{}[]^\x7F";
  std::string escaped;
  for (const char c : text) {
    const bool special = static_cast<uint8_t>(c) < 0x20 || kSpecial.find(c) != kSpecial.npos;
    escaped += special ? fmt::format("%{:02X}", static_cast<uint8_t>(c)) : std::string(1, c);
  }
  return escaped;
}

// Whether `text` is all white space by Java's Character.isWhitespace, which leaves out the no-break
// spaces.
bool IsBlank(std::string_view text) {
  constexpr std::u16string_view kSpaces =
      u" \t\n\v\f\r\x1C\x1D\x1E\x1F\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2008\u2009"
      u"\u200A\u2028\u2029\u205F\u3000";
  const auto units = arrow::util::UTF8StringToUTF16(text);
  return units.ok() && units->find_first_not_of(kSpaces) == std::u16string::npos;
}

// Java's LocalDateTime.toString: a T before the time, and no seconds if they are zero.
std::string IsoTimestamp(const Datum& value) {
  std::string text = FormatDatum({TypeKind::kTimestamp}, value);
  std::ranges::replace(text, ' ', 'T');
  if (text.ends_with(":00")) text.resize(text.size() - 3);
  return text;
}

}  // namespace

std::string PartitionValueText(const DataType& type, const Datum& value,
                               const PartitionNaming& naming) {
  if (type.is_timestamp()) return IsoTimestamp(value);
  const bool as_number =
      naming.legacy && (type.kind == TypeKind::kDate || type.kind == TypeKind::kTime);
  return FormatDatum(as_number ? DataType{TypeKind::kInt} : type, value);
}

bool CanNamePartition(const DataType& type, const PartitionNaming& naming) {
  if (type.is_timestamp() || type.kind == TypeKind::kTime) return naming.legacy;
  return !type.is_nested() && !type.is_real() && !type.is_bytes();
}

std::string PartitionValueName(const DataType& type, const Datum& value,
                               const PartitionNaming& naming) {
  const std::string text = IsNull(value) ? "" : PartitionValueText(type, value, naming);
  return IsBlank(text) ? naming.default_name : text;
}

std::string PartitionFolder(const Field& field, const Datum& value, const PartitionNaming& naming) {
  return Escape(field.name) + "=" + Escape(PartitionValueName(field.type, value, naming));
}

}  // namespace lakevec
