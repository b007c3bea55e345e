#include "lakevec/ingest/new_columns.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <numeric>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/ingest/key_choice.h"
#include "lakevec/ingest/late_types.h"
#include "lakevec/ingest/rows/dimension_columns.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/column_names.h"
#include "lakevec/table/schema/origin.h"

namespace lakevec {
namespace {

constexpr const char* kDefaultVector = "embedding";

// A type that holds the values of both `a` and `b`. Text is the last resort.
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

// Makes `own` a style whose types also hold the values of `more`.
void WidenStyle(std::shared_ptr<const TextStyle>& own, const TextStyle* more) {
  if (!own || more == nullptr || !more->type) return;
  TextStyle style = own->type ? *own : *more;
  style.type = Widest(*style.type, *more->type);
  style.key_type = Widest(style.key_type, more->key_type);
  style.vectors = std::max(style.vectors, more->vectors);
  own = std::make_shared<TextStyle>(std::move(style));
}

class ColumnChooser {
 public:
  ColumnChooser(std::vector<Input>& inputs, CreateRequest& request)
      : reader_(*(inputs[0].reader = std::make_shared<InputReader>(inputs[0]))),
        options_(inputs[0].options),
        request_(request),
        sample_(reader_.Peek(0) != nullptr ? *reader_.Peek(0) : reader_.empty_slice()),
        origin_(OriginOf(*sample_.batch->schema())),
        label_kind_(sample_.labels.kind) {
    if (!sample_.is_from_text_file()) AddLateTypes(inputs, sample_);
    if (!sample_.is_from_text_file() || label_kind_ == RowLabels::Kind::kBareMatrix) return;
    for (const Input& input : std::span(inputs).subspan(1)) Widen(InputReader(input).empty_slice());
  }

  KeySource AddTo(Schema& schema) {
    std::string& vector = request_.index.column;
    KeySource key_source = KeySource::kCertain;
    reader_.WithInputName([&] {
      Require(sample_.batch->num_columns() > 0 || sample_.labels.are_informative(),
              "the data has no columns; for an empty table, give a schema");
      sample_.is_matrix ? AddMatrixLabels() : AddFrameLabels();
      names_ = sample_.names();
      if (sample_.is_matrix) names_[labels_] = vector = vector.empty() ? kDefaultVector : vector;
      TakeUsersSpellings();
      if (vector.empty()) vector = ChooseVector();
      if (std::ranges::count(names_, vector) == 0 || vector.empty()) GatherVector();
      if (request_.primary_key.empty()) key_source = ChooseKey();
    });
    if (vector == origin_.vector && request_.index.metric.empty() &&
        !request_.options.contains(MetricKey(vector))) {
      request_.index.metric = origin_.metric;
    }
    std::vector<int> order(names_.size());
    std::iota(order.begin(), order.end(), 0);
    // The vectors of a matrix come after its index, as they do in pandas.
    if (sample_.is_matrix)
      std::rotate(order.begin() + labels_, order.begin() + labels_ + 1, order.end());
    for (const int c : order) {
      DataType type;
      if (!vector.empty() && names_[c] == vector) {
        const auto given = options_.types.find(vector);
        const bool is_given = given != options_.types.end() && given->second.is_float_vector();
        type = DataType::FloatVector(is_given ? given->second.size : Dimension(c));
      } else {
        reader_.WithInputName([&] { type = TypeOf(c); });
      }
      schema.AddField(names_[c], std::move(type));
    }
    return key_source;
  }

 private:
  void Widen(const InputSlice& other) {
    const std::vector<std::string> names = sample_.names();
    for (int c = 0; c < other.batch->num_columns(); ++c) {
      if (const auto own = FindName(names, other.batch->column_name(c))) {
        WidenStyle(sample_.styles[*own], other.style(c));
      }
    }
    std::vector<InputColumn>& levels = sample_.labels.levels;
    for (size_t i = 0; i < std::min(levels.size(), other.labels.levels.size()); ++i) {
      WidenStyle(levels[i].style, other.labels.levels[i].style.get());
    }
  }

  // The key of the table that the rows were read from. Empty unless the rows have all of its
  // columns.
  std::vector<std::string> OriginKey() const {
    const std::vector<std::string> names = sample_.names();
    const auto is_here = [&](const std::string& name) {
      return std::ranges::count(names, name) > 0;
    };
    return std::ranges::all_of(origin_.primary_key, is_here) ? origin_.primary_key
                                                             : std::vector<std::string>();
  }

  void InsertLabels(const std::vector<std::string>& names) {
    labels_ = static_cast<int>(names.size());
    sample_.InsertLabels(0, names);
  }

  // The labels or the row numbers of a matrix are its key, under whatever name the user gives.
  void AddMatrixLabels() {
    if (label_kind_ == RowLabels::Kind::kBareMatrix) {
      sample_.labels.levels = {CountingColumn("", 0, 1, sample_.size())};
    }
    std::vector<std::string> names = request_.primary_key;
    std::erase_if(names, [&](const std::string& name) {
      const std::optional<size_t> column = FindName(sample_.names(), name);
      return column.value_or(0) > 0;
    });
    const size_t levels = sample_.labels.levels.size();
    if (request_.primary_key.empty() && levels == 1 && !FindName(sample_.names(), kDefaultKey)) {
      names = {kDefaultKey};
    }
    names.size() == levels ? InsertLabels(names) : AddFrameLabels();
  }

  // Labels become columns, unless they are a copy of one, or may be row numbers beside a key.
  void AddFrameLabels() {
    const std::vector<std::string> names = sample_.LabelNames();
    if (names.empty()) return;
    bool has_key = !request_.primary_key.empty() || !OriginKey().empty();
    for (int c = 0; c < sample_.batch->num_columns(); ++c) {
      const std::string& name = sample_.batch->column_name(c);
      has_key |= Lower(name) == kDefaultKey || (SoundsLikeKey(name) && CanBeKey(sample_, c));
    }
    const bool asked_for =
        std::ranges::find_first_of(request_.primary_key, names) != request_.primary_key.end();
    const bool needed = label_kind_ == RowLabels::Kind::kOther ||
                        (label_kind_ == RowLabels::Kind::kIntegers && !has_key);
    if (asked_for || (needed && !sample_.LabelsRepeatColumns())) InsertLabels(names);
  }

  // Renames columns to the spelling that the request uses, so that a header's "ID " becomes the
  // `id` that the user named.
  void TakeUsersSpellings() {
    std::vector<std::string> asked = request_.primary_key;
    asked.insert(asked.end(), request_.partition_by.begin(), request_.partition_by.end());
    asked.push_back(request_.index.column);
    for (const auto& [name, type] : options_.types) {
      Require(sample_.is_from_text_file() ? FindName(names_, name).has_value()
                                          : std::ranges::count(names_, name) > 0,
              "a type is given for '{}', which is no column; {}", name, Suggest(name, names_));
      asked.push_back(name);
    }
    if (!sample_.is_from_text_file()) return;  // Names in typed data must match exactly.
    for (const std::string& name : asked) {
      if (const auto found = name.empty() ? std::nullopt : FindName(names_, name))
        names_[*found] = name;
    }
  }

  std::string ChooseVector() const {
    if (!origin_.vector.empty() && std::ranges::count(names_, origin_.vector) > 0)
      return origin_.vector;
    if (const auto usual = FindName(names_, kDefaultVector)) return names_[*usual];
    std::vector<std::string> floats;
    // Other lists of numbers count only if their name suggests a vector.
    std::vector<std::string> others;
    for (int c = 0; c < std::ssize(names_); ++c) {
      const VectorElements elements = VectorElementsOf(sample_, c);
      const std::string lower = Lower(names_[c]);
      if (elements == VectorElements::kFloats) floats.push_back(names_[c]);
      if (elements == VectorElements::kOtherNumbers &&
          (lower.find("vec") != lower.npos || lower.find("emb") == 0 ||
           lower.find("embed") != lower.npos)) {
        others.push_back(names_[c]);
      }
    }
    const std::vector<std::string>& choices = floats.empty() ? others : floats;
    Require(choices.size() <= 1, "name the vector column (`--vector`); the choices are {}",
            Join(choices));
    return choices.empty() ? "" : choices[0];
  }

  bool IsNamedByUser(int column) const {
    return options_.types.contains(names_[column]) ||
           std::ranges::count(request_.primary_key, names_[column]) > 0;
  }

  // The sets of numbered columns that could be a vector's dimensions. A column that the user has
  // named, or given a type, is to stay a column.
  std::vector<NumberedColumns> PossibleDimensions() const {
    const auto is_named = [&](int c) { return IsNamedByUser(c); };
    std::vector<NumberedColumns> possible = FindNumberedColumns(names_);
    std::erase_if(possible, [&](const NumberedColumns& numbered) {
      return numbered.columns[0] < labels_ || std::ranges::any_of(numbered.columns, is_named) ||
             !HoldNumbers(sample_, numbered);
    });
    return possible;
  }

  // Where no column holds the vectors, makes one from a column for each dimension, or else warns.
  void GatherVector() {
    std::string& vector = request_.index.column;
    const std::vector<NumberedColumns> possible = PossibleDimensions();
    std::vector<NumberedColumns> likely;
    std::vector<std::string> stems;
    for (const NumberedColumns& numbered : possible) {
      if (!vector.empty() && FindName({&vector, 1}, numbered.stem)) return Gather(numbered);
      // x1 and x2 are no vector beside y1 and y2.
      const bool has_rival = possible.size() > 1 && numbered.stem.size() == 1 &&
                             numbered.columns.size() < NumberedColumns::kMany;
      if (!numbered.sound_like_dimensions() || has_rival) continue;
      likely.push_back(numbered);
      stems.push_back(numbered.stem);
    }
    bool has_vectors = false;
    for (int c = 0; c < std::ssize(names_); ++c)
      has_vectors |= VectorElementsOf(sample_, c) == VectorElements::kFloats;
    // Here the numbered columns are more likely to be just that, or the vector's name is mistyped.
    if (vector.empty() ? request_.index.type == "none" : has_vectors) {
      return;
    }
    Require(likely.size() <= 1,
            "several sets of numbered columns may be a vector's dimensions, so name the vector "
            "column (`--vector`); the choices are {}",
            Join(stems));
    if (!likely.empty()) return Gather(likely[0]);
    if (!vector.empty()) return;
    const std::string note =
        "no column holds vectors, so the table can be searched only by keywords; ";
    if (!possible.empty()) {
      options_.report->notes.push_back(
          fmt::format("{}if the columns '{}' to '{}' are a vector's dimensions, give `--vector {}`",
                      note, names_[possible[0].columns.front()], names_[possible[0].columns.back()],
                      possible[0].stem));
    } else if (sample_.is_from_text_file()) {
      options_.report->notes.push_back(
          note + "a vector is one cell, such as [0.1, 0.2], or columns named d0, d1 and so on");
    }
  }

  // A dimension whose name is damaged would become a column, and leave the vectors one short.
  void RefuseDamagedDimension(const NumberedColumns& numbered) const {
    const std::optional<int> c = numbered.DamagedNeighbour(names_);
    if (!c || *c < labels_ || IsNamedByUser(*c) || SoundsLikeKey(names_[*c])) return;
    const TextStyle* style = sample_.style(*c);
    const bool has_floats = style != nullptr
                                ? style->type && style->type->is_real()
                                : arrow::is_floating(sample_.batch->column(*c)->type_id());
    Require(!has_floats,
            "column '{0}' may be one more dimension beside '{1}' to '{2}'; if it is, correct its "
            "name, and otherwise give `--type '{0}=DOUBLE'`",
            names_[*c], names_[numbered.columns.front()], names_[numbered.columns.back()]);
  }

  void Gather(const NumberedColumns& numbered) {
    RefuseDamagedDimension(numbered);
    std::string& vector = request_.index.column;
    if (vector.empty()) vector = kDefaultVector;
    gathered_dimension_ = std::ssize(numbered.columns);
    std::vector<int> joined = numbered.columns;
    std::ranges::sort(joined, std::greater());
    for (const int c : joined) names_.erase(names_.begin() + c);
    names_.push_back(vector);
    sample_ = WithVectorColumn(sample_.Part(0, std::min(sample_.size(), kRowsSampledForKey)),
                               numbered, vector);
  }

  KeySource ChooseKey() {
    std::vector<std::string>& key = request_.primary_key;
    if (key = OriginKey(); !key.empty()) {
      return origin_.key_is_guessed ? KeySource::kGuess : KeySource::kDefault;
    }
    if (const auto usual = FindName(names_, kDefaultKey);
        usual && std::cmp_greater_equal(*usual, labels_)) {
      key = {names_[*usual]};
      return KeySource::kDefault;
    }
    if (sample_.is_matrix && labels_ > 0 && label_kind_ < RowLabels::Kind::kIntegers) {
      key = {names_[0]};
      return label_kind_ == RowLabels::Kind::kBareMatrix ? KeySource::kCertain
                                                         : KeySource::kDefault;
    }
    key = GuessKey(sample_, {names_, request_.index.column, labels_,
                             !sample_.is_matrix && label_kind_ == RowLabels::Kind::kIntegers});
    return KeySource::kGuess;
  }

  DataType TypeOf(int column) const {
    const std::string& name = names_[column];
    if (options_.types.contains(name)) return options_.types.at(name);
    const TextStyle* style = sample_.style(column);
    if (style == nullptr) return FromArrowField(*sample_.batch->schema()->field(column));
    const bool is_key = column < labels_ || std::ranges::count(request_.primary_key, name) > 0;
    return is_key ? style->key_type : TypeOfText(name, *style, options_);
  }

  // A list type does not say how long its vectors are, so this looks ahead to the first of them.
  int32_t Dimension(int column) {
    Require(column >= labels_, "the index cannot be the vector column");
    // The columns of a later batch may come in another order.
    const auto length_in = [&](const InputSlice& slice) -> std::optional<int64_t> {
      const std::optional<size_t> own =
          slice.is_matrix ? 0 : FindName(slice.names(), sample_.batch->column_name(column));
      try {
        return own ? VectorLength(slice, static_cast<int>(*own)) : std::nullopt;
      } catch (const BadRow& bad) {
        Fail(bad.code(), "{}, {}", slice.PlaceOf(bad.row()), bad.what());
      }
    };
    std::optional<int64_t> length = gathered_dimension_;
    for (size_t next = 0; !length && reader_.Peek(next) != nullptr; ++next) {
      reader_.WithInputName([&] { length = length_in(*reader_.Peek(next)); });
    }
    if (!length) length = length_in(reader_.empty_slice());
    reader_.WithInputName([&] {
      Require(length.has_value(),
              "column '{0}' has no vector to tell the dimension by; give its type, as in "
              "`--type '{0}=VECTOR<FLOAT, 384>'`",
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
  InputSlice sample_;
  Origin origin_;
  RowLabels::Kind label_kind_;
  int labels_ = 0;  // The number of the sample's leading columns that were its labels.
  std::vector<std::string> names_;
  std::optional<int64_t> gathered_dimension_;  // Set if each dimension has a column of its own.
};

}  // namespace

DataType TypeOfText(const std::string& name, const TextStyle& style, const ReadOptions& options) {
  if (const auto given = options.types.find(name); given != options.types.end())
    return given->second;
  Require(style.ambiguity.empty(), "column '{}': {}, and for text `--type {}=STRING`", name,
          style.ambiguity, name);
  // Programs quote their identifiers on purpose.
  if (!style.why_text.empty() && !(style.has_quoted_integers && SoundsLikeKey(name))) {
    options.report->notes.push_back(fmt::format(
        "column '{0}' is read as text, since {1}; if it is text, give `--type {0}=STRING`", name,
        style.why_text));
  }
  if (style.may_count_days && !SoundsLikeNumber(name)) {
    options.report->notes.push_back(fmt::format(
        "column '{0}' is read as numbers, but they may be a spreadsheet's dates; if "
        "so, format them as dates and save the file again, and otherwise give `--type {0}={1}`",
        name, style.type.value().ToString()));
  }
  return style.type.value_or(TextType());
}

KeySource AddColumns(std::vector<Input>& inputs, CreateRequest& request, Schema& schema) {
  return ColumnChooser(inputs, request).AddTo(schema);
}

}  // namespace lakevec
