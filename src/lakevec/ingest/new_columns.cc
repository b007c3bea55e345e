#include "lakevec/ingest/new_columns.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "lakevec/base/text.h"
#include "lakevec/ingest/bad_row.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/table/arrow_types.h"

namespace lakevec {
namespace {

constexpr const char* kDefaultKey = "id";
constexpr const char* kDefaultVector = "embedding";

DataType Widest(const DataType& a, const DataType& b) {
  if (a == b) return a;
  const auto both = [&](TypeKind x, TypeKind y) {
    return std::minmax(a.kind, b.kind) == std::minmax(x, y);
  };
  if (both(TypeKind::kBigInt, TypeKind::kDouble)) return {TypeKind::kDouble};
  if (both(TypeKind::kDate, TypeKind::kTimestamp) || (a.is_timestamp() && a.kind == b.kind)) {
    return a.size > b.size ? a : b;
  }
  if (a.kind != b.kind || !a.is_nested()) return TextType();
  DataType both_have = a;
  for (const Field& child : b.children) {
    const auto same = std::ranges::find(both_have.children, child.name, &Field::name);
    if (same == both_have.children.end()) {
      both_have.children.push_back(child);
    } else {
      same->type = Widest(same->type, child.type);
    }
  }
  return both_have;
}

// Such as doc_id, itemId, key or uuid.
bool SoundsLikeKey(const std::string& name) {
  const std::string lower = "_" + Lower(name);
  for (const char* word : {"id", "key", "pk", "sku", "uid", "uuid"}) {
    for (const char gap : {'_', ' ', '-'}) {
      if (lower.ends_with(gap + std::string(word))) return true;
    }
  }
  return name.ends_with("Id") || name.ends_with("ID");
}

class Chooser {
 public:
  Chooser(std::vector<Input>& inputs, CreateRequest& request)
      : reader_(*(inputs[0].reader = std::make_shared<InputReader>(inputs[0]))),
        options_(inputs[0].options),
        request_(request),
        sample_(reader_.Peek(0) != nullptr ? *reader_.Peek(0) : reader_.blank()),
        names_(sample_.batch->schema()->field_names()) {
    if (!sample_.styles || sample_.is_matrix) return;
    std::vector<TextStyle> styles = *sample_.styles;
    for (const Input& input : std::span(inputs).subspan(1))
      Widen(InputReader(input).blank(), styles);
    sample_.styles = std::make_shared<std::vector<TextStyle>>(std::move(styles));
  }

  bool AddTo(Schema& schema) {
    std::string& vector = request_.index.column;
    if (sample_.is_matrix) {
      if (request_.primary_key.empty()) request_.primary_key = {kDefaultKey};
      if (vector.empty()) vector = kDefaultVector;
      schema.AddField(request_.primary_key[0], {TypeKind::kBigInt});
      schema.AddField(vector, DataType::FloatVector(Dimension(0)));
      return false;
    }
    bool guessed = false;
    reader_.Blaming([&] {
      Require(!names_.empty(), "the data has no columns; for an empty table, give a schema");
      TakeUsersSpellings();
      if (vector.empty()) vector = ChooseVector();
      guessed = request_.primary_key.empty() && !FindName(names_, kDefaultKey);
      if (request_.primary_key.empty()) request_.primary_key = {ChooseKey()};
    });
    for (int c = 0; c < std::ssize(names_); ++c) {
      DataType type;
      if (!vector.empty() && names_[c] == vector) {
        type = DataType::FloatVector(Dimension(c));
      } else {
        reader_.Blaming([&] { type = TypeOf(c); });
      }
      schema.AddField(names_[c], std::move(type));
    }
    return guessed;
  }

 private:
  void Widen(const Slice& other, std::vector<TextStyle>& styles) const {
    for (int c = 0; other.styles && c < other.batch->num_columns(); ++c) {
      const std::optional<size_t> own = FindName(names_, other.batch->column_name(c));
      const TextStyle& more = *other.style(c);
      if (!own || !more.type) continue;
      TextStyle& style = styles[*own];
      if (!style.type) style = more;
      style.type = Widest(*style.type, *more.type);
      style.plain &= more.plain;
      style.vectors = std::max(style.vectors, more.vectors);
    }
  }

  // A header's "ID " is the id that was asked for.
  void TakeUsersSpellings() {
    std::vector<std::string> asked = request_.primary_key;
    asked.insert(asked.end(), request_.partition_by.begin(), request_.partition_by.end());
    asked.push_back(request_.index.column);
    for (const auto& [name, type] : options_.types) {
      Require(sample_.styles ? FindName(names_, name).has_value()
                             : std::ranges::count(names_, name) > 0,
              "a type is given for '{}', which is no column; {}", name, Suggest(name, names_));
      asked.push_back(name);
    }
    if (!sample_.styles) return;  // A program's names are as it meant them.
    for (const std::string& name : asked) {
      if (const auto found = name.empty() ? std::nullopt : FindName(names_, name))
        names_[*found] = name;
    }
  }

  std::string ChooseVector() const {
    if (const auto usual = FindName(names_, kDefaultVector)) return names_[*usual];
    std::vector<std::string> floats;
    // Such lists are more often tags, so their name must say so.
    std::vector<std::string> integers;
    for (int c = 0; c < std::ssize(names_); ++c) {
      const VectorSort sort = SortOfVectors(sample_, c);
      const std::string lower = Lower(names_[c]);
      if (sort == VectorSort::kFloats) floats.push_back(names_[c]);
      if (sort == VectorSort::kIntegers &&
          (lower.find("vec") != lower.npos || lower.find("emb") == 0 ||
           lower.find("embed") != lower.npos)) {
        integers.push_back(names_[c]);
      }
    }
    const std::vector<std::string>& choices = floats.empty() ? integers : floats;
    Require(choices.size() <= 1, "name the vector column (--vector); the choices are {}",
            Join(choices));
    if (choices.empty() && sample_.styles && request_.index.type != "none") {
      options_.report->notes.emplace_back(
          "no column holds vectors, so the table cannot be searched; a vector is one cell, such as "
          "[0.1, 0.2], and --vector names its column");
    }
    return choices.empty() ? "" : choices[0];
  }

  std::string ChooseKey() const {
    if (const auto usual = FindName(names_, kDefaultKey)) return names_[*usual];
    std::vector<std::string> choices;
    for (int c = 0; c < std::ssize(names_); ++c) {
      const arrow::DataType& type = *sample_.batch->column(c)->type();
      const TextStyle* style = sample_.style(c);
      const bool inexact = style != nullptr
                               ? style->type && (style->type->is_nested() || style->type->is_real())
                               : arrow::is_nested(type.id()) || arrow::is_floating(type.id());
      if (!inexact && names_[c] != request_.index.column) choices.push_back(names_[c]);
    }
    Require(!choices.empty(),
            "no column can be the primary key; add one, or give the vectors as a bare matrix");
    if (std::ranges::any_of(choices, SoundsLikeKey))
      std::erase_if(choices, std::not_fn(SoundsLikeKey));
    Require(choices.size() == 1,
            "there is no column 'id', so name the primary key (--primary-key); the choices are {}",
            Join(choices));
    return choices[0];
  }

  DataType TypeOf(int column) const {
    const std::string& name = names_[column];
    if (options_.types.contains(name)) return options_.types.at(name);
    const TextStyle* style = sample_.style(column);
    if (style == nullptr) return FromArrowField(*sample_.batch->schema()->field(column));
    const bool is_key = std::ranges::count(request_.primary_key, name) > 0;
    return is_key && !style->plain ? TextType() : TypeOfText(name, *style, options_);
  }

  // A list type does not say how long its vectors are, so this looks ahead to the first of them.
  int32_t Dimension(int column) {
    const arrow::DataType& type = *sample_.batch->column(column)->type();
    reader_.Blaming([&] {
      Require(sample_.styles || type.ToString().find("string") != std::string::npos ||
                  SortOfVectors(sample_, column) != VectorSort::kNone,
              "the vector column '{}' is {}; expected lists of numbers", names_[column],
              type.ToString());
    });
    std::optional<int64_t> length = VectorLength(reader_.blank(), column);
    for (size_t next = 0; !length && reader_.Peek(next) != nullptr; ++next) {
      const Slice& slice = *reader_.Peek(next);
      try {
        length = VectorLength(slice, column);
      } catch (const BadRow& bad) {
        reader_.Blaming([&] { Fail(bad.code(), "{}, {}", slice.PlaceOf(bad.row()), bad.what()); });
      }
    }
    reader_.Blaming([&] {
      Require(length.has_value(),
              "column '{}' has no vector to tell the dimension by; give it a fixed-size list type",
              names_[column]);
      Require(*length >= 1 && std::cmp_less_equal(*length, kMaxDimension),
              "column '{}': the first vector has {} dimensions; the limits are 1 and {}",
              names_[column], *length, kMaxDimension);
    });
    return static_cast<int32_t>(*length);
  }

  InputReader& reader_;
  const ReadOptions& options_;
  CreateRequest& request_;
  Slice sample_;
  std::vector<std::string> names_;
};

}  // namespace

DataType TypeOfText(const std::string& name, const TextStyle& style, const ReadOptions& options) {
  if (const auto given = options.types.find(name); given != options.types.end())
    return given->second;
  Require(style.doubt.empty(), "column '{}': {}, and for text --type {}=STRING", name, style.doubt,
          name);
  return style.type.value_or(TextType());
}

bool AddColumns(std::vector<Input>& inputs, CreateRequest& request, Schema& schema) {
  return Chooser(inputs, request).AddTo(schema);
}

}  // namespace lakevec
