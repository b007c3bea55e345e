#include "lakevec/ingest/key_choice.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/ingest/rows/encodings.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/column_names.h"

namespace lakevec {
namespace {

constexpr size_t kMaxIdentifierBytes = 256;
// Chinese, Japanese and Thai are written without spaces, in characters of three bytes.
constexpr int kMaxIdentifierWideCharacters = 5;

bool SoundsLikeFreeText(const std::string& name) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"abstract", "answer",      "body",     "caption",   "chunk",    "comment",  "content",
       "contents", "description", "document", "documents", "headline", "message",  "note",
       "notes",    "paragraph",   "passage",  "prompt",    "query",    "question", "review",
       "sentence", "sentences",   "summary",  "text",      "texts",    "title"});
  return EndsWithWord(name, kWords);
}

bool LooksLikeFreeText(std::string_view value) {
  const auto starts_wide_character = [](char byte) { return static_cast<uint8_t>(byte) >= 0xE0; };
  return value.size() > kMaxIdentifierBytes || Trim(value).find_first_of(" \t\r\n") != value.npos ||
         std::ranges::count_if(value, starts_wide_character) > kMaxIdentifierWideCharacters;
}

// Two rows can have the same free text by chance, and one of them would then be lost.
bool IsFreeText(const InputSlice& sample, int column, const std::string& name) try {
  const TextStyle* style = sample.style(column);
  const auto& field = *sample.batch->schema()->field(column);
  const DataType type = style ? style->type.value_or(TextType()) : FromArrowField(field);
  if (!type.is_text()) return false;
  if (SoundsLikeFreeText(name)) return true;
  const Column text = ConvertColumn(sample.Part(0, std::min(sample.size(), kRowsSampledForKey)),
                                    column, {.name = name, .type = TextType()});
  const ColumnView values(*text);
  for (int64_t row = 0; row < text->length(); ++row) {
    const Datum value = values[row];
    if (!IsNull(value) && LooksLikeFreeText(std::get<std::string_view>(value))) return true;
  }
  return false;
} catch (const BadRow&) {
  return false;  // The load reports the row, with its place.
}

// Whether the data may be a dict or a JSON object from key to vector, such as {"a": [1, 0], "b":
// [0.5, 1]}, which was taken for columns because some of the vectors hold only integers.
bool MayBeKeyedVectors(const InputSlice& sample, const KeyGuessColumns& columns) {
  for (int c = 0; c < sample.batch->num_columns(); ++c) {
    const TextStyle* style = sample.style(c);
    const bool numbers = style ? style->json && style->mostly_numbers
                               : arrow::is_numeric(sample.batch->column(c)->type_id());
    if (!numbers) return false;
  }
  return columns.labels == 0 && columns.names.size() > 1;
}

}  // namespace

bool CanBeKey(const InputSlice& sample, int column) {
  if (const TextStyle* style = sample.style(column)) {
    return !style->type || style->key_type.is_integer() ||
           !(style->type->is_nested() || style->type->is_real());
  }
  const arrow::Type::type type = DecodedType(*sample.batch->column(column)->type()).id();
  return !arrow::is_nested(type) && !arrow::is_floating(type) && type != arrow::Type::NA;
}

std::vector<std::string> GuessKey(const InputSlice& sample, const KeyGuessColumns& columns) {
  const std::vector<std::string>& names = columns.names;
  const auto is_free_text = [&](const std::string& name) {
    const auto column = static_cast<int>(std::ranges::find(names, name) - names.begin());
    return IsFreeText(sample, column, name);
  };
  std::vector<std::string> choices;
  for (int c = columns.labels; c < std::ssize(names); ++c) {
    const TextStyle* style = sample.style(c);
    // Floats such as 1.0 and 2.0 are more often amounts, so their name must say otherwise.
    const bool floats = style != nullptr && style->type && style->type->is_real();
    if (names[c] != columns.vector && CanBeKey(sample, c) && (!floats || SoundsLikeKey(names[c]))) {
      choices.push_back(names[c]);
    }
  }

  const bool by_name = std::ranges::any_of(choices, SoundsLikeKey);
  Require(by_name || !MayBeKeyedVectors(sample, columns),
          "'{}' and the other names each have only numbers, so they may be columns, or keys with "
          "their vectors; for columns, name the primary key (`--primary-key`), and for vectors, "
          "write the numbers as floats, such as 1.0",
          names[0]);
  if (by_name) std::erase_if(choices, std::not_fn(SoundsLikeKey));
  if (!by_name && columns.labels > 0) {
    std::erase_if(choices, is_free_text);
    Require(!columns.labels_may_be_row_numbers || choices.empty(),
            "there is no column 'id', and the unnamed index may hold keys or only row numbers, so "
            "name the primary key (`--primary-key`); the choices are {}, {}",
            names[0], Join(choices));
    choices.assign(names.begin(), names.begin() + columns.labels);
  } else {
    Require(!choices.empty(),
            "no column can be the primary key; add one, or give the vectors as a bare matrix");
    Require(
        choices.size() == 1,
        "there is no column 'id', so name the primary key (`--primary-key`); the choices are {}",
        Join(choices));
  }
  for (const std::string& name : choices) {
    // The labels of a matrix are all that tells its rows apart, whatever they hold.
    Require(
        by_name || (sample.is_matrix && columns.labels > 0) || !is_free_text(name),
        "only '{0}' could be the primary key, but it holds free text, and rows with the same "
        "text would replace each other; add a column of ids, or name the key (`--primary-key {0}`)",
        name);
  }
  return choices;
}

}  // namespace lakevec
