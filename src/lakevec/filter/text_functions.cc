// Functions that measure or reshape text. Positions and lengths count Unicode code points.
#include <arrow/array/array_primitive.h>
#include <arrow/compute/api_scalar.h>

#include <algorithm>
#include <array>
#include <map>

#include "lakevec/base/text.h"
#include "lakevec/filter/functions.h"

namespace lakevec {
namespace {

// Unicode's space separators.
constexpr const char* kSpaces =
    " \u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u202F\u205F"
    "\u3000";
// No text is this long, and sums of such positions cannot overflow.
constexpr int64_t kFarthestPosition = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxPaddedLength = 1000;
// Nested calls of replace could otherwise multiply the text without end.
constexpr size_t kMaxAddedBytes = 64 << 20;

std::vector<std::string_view> Characters(std::string_view text) {
  std::vector<std::string_view> characters;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    for (++end; end < text.size() && !StartsCharacter(text[end]);) ++end;
    characters.push_back(text.substr(begin, end - begin));
  }
  return characters;
}

Term NullText(const SqlCall& call) { return call.Gives(MakeNull(call.position, TextType())); }

Term MapText(const SqlCall& call, Kernel kernel) {
  return call.Gives(MakeCall(call.position, TextType(), {ToText(call.arguments[0], call.name)},
                             std::move(kernel)));
}

ExpressionPtr ChangeCase(SqlPosition position, const ExpressionPtr& text, const char* function) {
  return MakeCall(position, TextType(), {text}, ArrowKernel(function, TextType()),
                  {.step = function});
}

Term BindLetterCase(SqlCall& call) {
  return call.Gives(ChangeCase(call.position, ToText(call.arguments[0], call.name),
                               call.name.starts_with('l') ? "utf8_lower" : "utf8_upper"));
}

Term BindLength(SqlCall& call) {
  const DataType text = TextType();
  const ExpressionPtr value = Typed(call.arguments[0], &text);
  const bool in_bytes = call.name == "strlen" || call.name == "octet_length";
  const char* function = in_bytes ? "binary_length" : "utf8_length";
  if (!in_bytes &&
      (value->type.kind == TypeKind::kArray || value->type.kind == TypeKind::kVector)) {
    function = "list_value_length";
  } else if (!in_bytes || !value->type.is_bytes()) {
    ToText(call.arguments[0], call.name);
  }
  const DataType type{TypeKind::kBigInt};
  return call.Gives(
      MakeCall(call.position, type, {value}, ArrowKernel(function, type), {.step = function}));
}

Term BindTrim(SqlCall& call) {
  const std::optional<std::string> characters =
      call.arguments.size() > 1 ? ConstantText(call.arguments[1], call.name) : kSpaces;
  if (!characters) return NullText(call);
  return MapText(call, ArrowKernel("utf8_" + std::string(call.name), TextType(),
                                   std::make_shared<arrow::compute::TrimOptions>(*characters)));
}

// The first character is at 1 and the last at -1.
Term BindSubstring(SqlCall& call) {
  const std::optional<int64_t> from = ConstantInteger(call.arguments[1], call.name);
  const std::optional<int64_t> length =
      call.arguments.size() > 2 ? ConstantInteger(call.arguments[2], call.name) : kFarthestPosition;
  if (!from || !length) return NullText(call);
  if (*length < 0) call.arguments[2].position.Fail("the length cannot be negative");
  const int64_t start =
      std::clamp(*from, -kFarthestPosition, kFarthestPosition) - (*from >= 0 ? 1 : 0);
  int64_t stop = start + std::min(*length, kFarthestPosition);
  if (*from < 0 && stop >= 0) stop = kFarthestPosition;
  const auto options =
      *from == 0 ? std::make_shared<arrow::compute::SliceOptions>(0, std::max<int64_t>(stop, 0))
                 : std::make_shared<arrow::compute::SliceOptions>(start, stop);
  return MapText(call, ArrowKernel("utf8_slice_codeunits", TextType(), options));
}

// concat takes a null for empty text, whereas || gives null.
Term BindConcat(SqlCall& call) {
  std::vector<ExpressionPtr> pieces;
  for (const Term& piece : call.arguments)
    pieces.push_back(MakeCast(piece.position, Typed(piece), TextType()));
  pieces.push_back(
      MakeConstant(call.position, TextType(), std::string_view("")));  // The separator.
  using Options = arrow::compute::JoinOptions;
  const auto options =
      std::make_shared<Options>(call.name == "||" ? Options::EMIT_NULL : Options::REPLACE);
  return call.Gives(MakeCall(call.position, TextType(), std::move(pieces),
                             ArrowKernel("binary_join_element_wise", TextType(), options)));
}

// Arrow pads with one character only, and never shortens.
Term BindPad(SqlCall& call) {
  const std::optional<int64_t> length = ConstantInteger(call.arguments[1], call.name);
  const std::optional<std::string> padding = ConstantText(call.arguments[2], call.name);
  if (!length || !padding) return NullText(call);
  if (*length > kMaxPaddedLength)
    call.arguments[1].position.Fail(fmt::format("the length can be at most {}", kMaxPaddedLength));
  if (padding->empty()) call.arguments[2].position.Fail("the padding cannot be empty");
  const auto pad = [wanted = static_cast<size_t>(std::max<int64_t>(*length, 0)), padding = *padding,
                    on_left = call.name == "lpad"](const Datum& value,
                                                   std::deque<std::string>& texts) {
    const std::vector<std::string_view> own = Characters(std::get<std::string_view>(value));
    const std::vector<std::string_view> extra = Characters(padding);
    std::string kept;
    std::string added;
    for (size_t i = 0; i < wanted; ++i)
      i < own.size() ? kept += own[i] : added += extra[(i - own.size()) % extra.size()];
    return Datum(std::string_view(texts.emplace_back(on_left ? added + kept : kept + added)));
  };
  constexpr size_t kMostBytesOfCharacter = 4;
  return call.Gives(MakeCall(
      call.position, TextType(), {ToText(call.arguments[0], call.name)},
      ValueKernel(TextType(), pad),
      {.row_bytes = kMostBytesOfCharacter * static_cast<size_t>(std::max<int64_t>(*length, 0))}));
}

Term BindReplace(SqlCall& call) {
  const std::optional<std::string> from = ConstantText(call.arguments[1], call.name);
  const std::optional<std::string> to = ConstantText(call.arguments[2], call.name);
  if (!from || !to) return NullText(call);
  const ExpressionPtr text = ToText(call.arguments[0], call.name);
  if (from->empty()) return call.Gives(text);
  const auto options = std::make_shared<arrow::compute::ReplaceSubstringOptions>(*from, *to);
  const size_t added = std::max(to->size(), from->size()) - from->size();
  const auto kernel =
      [added, sought = std::make_shared<arrow::compute::MatchSubstringOptions>(*from),
       replace = ArrowKernel("replace_substring", TextType(), options)](const Columns& arguments) {
        if (added * MemoryBytes(arguments[0]) > kMaxAddedBytes) {
          const Column counts = CallArrow("count_substring", arguments, sought);
          size_t total = 0;
          for (const std::optional<int32_t> count : static_cast<const arrow::Int32Array&>(*counts))
            total += count.value_or(0);
          Require(total * added <= kMaxAddedBytes, "replace would add over {} of text at once",
                  FormatBytes(kMaxAddedBytes));
        }
        return replace(arguments);
      };
  return call.Gives(
      MakeCall(call.position, TextType(), {text}, kernel,
               {added > 0, fmt::format("replace {} {}{}", from->size(), *from, *to)}));
}

// Each character of the second argument becomes the one at its place in the third, or is removed.
Term BindTranslate(SqlCall& call) {
  const std::optional<std::string> from = ConstantText(call.arguments[1], call.name);
  const std::optional<std::string> to = ConstantText(call.arguments[2], call.name);
  if (!from || !to) return NullText(call);
  std::map<std::string, std::string, std::less<>> replacements;
  const std::vector<std::string_view> targets = Characters(*to);
  for (size_t i = 0; const std::string_view source : Characters(*from)) {
    replacements.emplace(source, i < targets.size() ? targets[i] : "");
    ++i;
  }
  const auto translate = [replacements](const Datum& value, std::deque<std::string>& texts) {
    std::string& text = texts.emplace_back();
    for (const std::string_view character : Characters(std::get<std::string_view>(value))) {
      const auto found = replacements.find(character);
      text += found == replacements.end() ? character : found->second;
    }
    return Datum(std::string_view(text));
  };
  return MapText(call, ValueKernel(TextType(), translate));
}

constexpr auto kTextFunctions = std::to_array<SqlFunction>({
    {"lower", 1, 1, BindLetterCase},
    {"upper", 1, 1, BindLetterCase},
    {"length", 1, 1, BindLength},
    {"len", 1, 1, BindLength},
    {"char_length", 1, 1, BindLength},
    {"array_length", 1, 1, BindLength},
    {"strlen", 1, 1, BindLength},
    {"octet_length", 1, 1, BindLength},
    {"trim", 1, 2, BindTrim},
    {"ltrim", 1, 2, BindTrim},
    {"rtrim", 1, 2, BindTrim},
    {"substring", 2, 3, BindSubstring},
    {"substr", 2, 3, BindSubstring},
    {"||", 2, 2, BindConcat},
    {"concat", 1, SqlFunction::kMany, BindConcat},
    {"lpad", 3, 3, BindPad},
    {"rpad", 3, 3, BindPad},
    {"replace", 3, 3, BindReplace},
    {"translate", 3, 3, BindTranslate},
});

}  // namespace

std::span<const SqlFunction> TextFunctions() { return kTextFunctions; }

ExpressionPtr BindLower(SqlPosition position, const ExpressionPtr& text) {
  return ChangeCase(position, text, "utf8_lower");
}

}  // namespace lakevec
