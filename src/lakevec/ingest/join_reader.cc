#include "lakevec/ingest/join_reader.h"

#include <algorithm>
#include <array>

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "lakevec/base/text.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/timestamps.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/ingest/new_columns.h"
#include "lakevec/ingest/rows/dimension_columns.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

// What a hit takes until its columns are fetched, with room to spare.
constexpr size_t kBytesPerJoinedHit = 128;

int LeftColumn(const arrow::Schema& left, const std::string& name) {
  const std::vector<std::string> names = left.field_names();
  const std::optional<size_t> column = FindName(names, name);
  Require(column && std::ranges::count(names, names[*column]) == 1,
          "the left side has no one column '{}'; {}", name, Suggest(name, names));
  return static_cast<int>(*column);
}

// Splits a key of `match`, such as "budget >=", into the left column's name and the comparison that
// says the same with its sides swapped. A column whose own name ends like that is left whole.
std::pair<std::string, std::string_view> SplitComparison(const arrow::Schema& left,
                                                         const std::string& key) {
  constexpr auto kSwapped = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"<=", ">="}, {">=", "<="}, {"!=", "!="}, {"<", ">"}, {">", "<"}, {"=", "="}});
  if (!left.GetAllFieldIndices(key).empty()) return {key, "="};
  const std::string_view text = Trim(key);
  for (const auto& [written, swapped] : kSwapped) {
    if (text.ends_with(written))
      return {std::string(Trim(text.substr(0, text.size() - written.size()))), swapped};
  }
  return {key, "="};
}

// A bound need not fit the column that it is compared with: 9.5 is a fine limit for integers.
DataType TypeOfBound(const InputSlice& slice, int column, const DataType& compared) {
  const TextStyle* style = slice.style(column);
  const DataType own = style != nullptr ? style->type.value_or(compared)
                                        : FromArrowField(*slice.batch->schema()->field(column));
  // A later text file may have fractions, although the first has none.
  if (style != nullptr && own.is_number() && compared.is_real()) return {TypeKind::kDouble};
  if (own.is_number()) return compared.is_number() ? own : compared;
  const bool is_time_of_date = own.kind == TypeKind::kTimestamp && compared.kind == TypeKind::kDate;
  return own.is_timestamp() && (own.kind == compared.kind || is_time_of_date) ? own : compared;
}

// The labels of a pandas index come along, so that a hit can be traced to its left row.
InputReader OpenFirst(const Input& input) {
  InputReader reader(input);
  if (reader.empty_slice().labels.are_informative()) reader.ShowLabels();
  return reader;
}

Column Converted(const InputSlice& slice, int column, Field like) {
  like.name = slice.batch->column_name(column);
  like.type.nullable = true;
  return ConvertColumn(slice, column, like);
}

}  // namespace

JoinReader::JoinReader(Context& context, const Version& version, SearchScope scope,
                       JoinRequest request, std::vector<Input> left)
    : definition_(version.definition),
      field_(scope.FieldFor(request.search)),
      request_(std::move(request)),
      inputs_(std::move(left)),
      reader_(OpenFirst(inputs_.at(0))),
      given_(reader_.empty_slice().batch->schema()),
      dimensions_(ChooseDimensions()),
      empty_(Gathered(reader_.empty_slice())),
      left_(empty_.batch->schema()),
      on_(ChooseOn()),
      returned_(ChooseReturned()),
      text_types_(TypesOfText()),
      matches_(ChooseMatches()),
      joiner_(context, version, std::move(scope), request_, Conditions(),
              *Returned(empty_)->schema()) {
  Require(!inputs_[0].options.skip_bad_rows, "only a write can skip bad rows");
  // Wrong names fail now, and not at the first read.
  reader_.WithInputName([&] { SearchSlice(context, reader_.empty_slice()); });
}

std::optional<NumberedColumns> JoinReader::ChooseDimensions() const {
  std::optional<NumberedColumns> dimensions;
  reader_.WithInputName([&] {
    const InputSlice& slice = reader_.empty_slice();
    dimensions = request_.on.empty() ? FindQueryDimensions(slice, field_.name, field_.dim)
                                     : FindNamedDimensions(slice, request_.on);
  });
  return dimensions;
}

InputSlice JoinReader::Gathered(const InputSlice& slice) const {
  return dimensions_ ? WithVectorColumn(slice, *dimensions_, VectorName()) : slice;
}

int JoinReader::ChooseOn() {
  int on = 0;
  reader_.WithInputName([&] {
    on = request_.on.empty() ? FindVectorColumn(empty_, field_.name)
                             : LeftColumn(*left_, request_.on);
  });
  return on;
}

std::vector<JoinReader::LeftMatch> JoinReader::ChooseMatches() const {
  std::vector<LeftMatch> matches;
  for (const std::pair<std::string, std::string>& pair : request_.match) {
    const size_t right = definition_->schema.IndexOf(pair.second);
    const DataType& type = definition_->stored[right].type;
    Require(!type.is_nested(), "match: column '{}' is nested", pair.second);
    reader_.WithInputName([&] {
      const auto [name, comparison] = SplitComparison(*left_, pair.first);
      const int left = LeftColumn(*left_, name);
      matches.push_back(
          {left, {right, comparison, comparison == "=" ? type : TypeOfBound(empty_, left, type)}});
    });
  }
  return matches;
}

std::vector<MatchCondition> JoinReader::Conditions() const {
  std::vector<MatchCondition> conditions;
  for (const LeftMatch& match : matches_) conditions.push_back(match.condition);
  return conditions;
}

std::vector<int> JoinReader::ChooseReturned() {
  std::vector<int> columns;
  if (!request_.left_columns) {
    for (int c = 0; c < left_->num_fields(); ++c) columns.push_back(c);
    return columns;
  }
  reader_.WithInputName([&] {
    for (const std::string& name : *request_.left_columns) {
      const int column = LeftColumn(*left_, name);
      Require(std::ranges::count(columns, column) == 0, "the left column '{}' is named twice",
              name);
      columns.push_back(column);
    }
  });
  return columns;
}

std::vector<Field> JoinReader::TypesOfText() const {
  std::vector<Field> fields;
  for (int c = 0; empty_.has_text_to_parse() && c < left_->num_fields(); ++c) {
    Field& field = fields.emplace_back(definition_->stored[field_.column]);
    if (c != on_ && empty_.style(c) != nullptr)
      field.type = TypeOfText(left_->field(c)->name(), *empty_.style(c), inputs_[0].options);
  }
  return fields;
}

Column JoinReader::Typed(const InputSlice& slice, int column) const {
  if (text_types_.empty() || slice.style(column) == nullptr) return slice.batch->column(column);
  const Field& field = text_types_[column];
  return CastTimestamps(Converted(slice, column, field), ToResultType(field.type));
}

std::shared_ptr<arrow::RecordBatch> JoinReader::Returned(const InputSlice& slice) const {
  arrow::FieldVector fields;
  Columns columns;
  for (const int column : returned_) {
    columns.push_back(Typed(slice, column));
    fields.push_back(left_->field(column)->WithType(columns.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), slice.size(), columns);
}

// The column holds lists of keys, or of structs if the key is compound. A null list is empty.
Exclusions JoinReader::ReadExclusions(Context& context, const InputSlice& slice,
                                      const std::string& name) const {
  definition_->RequireKey("exclude");
  DataType key{TypeKind::kRow};
  for (const size_t column : definition_->primary_key.indexes) {
    key.children.push_back(definition_->stored[column]);
    key.children.back().type.nullable = true;
  }
  const bool is_compound = key.children.size() > 1;
  const DataType type{.kind = TypeKind::kArray,
                      .children = {{.type = is_compound ? key : key.children[0].type}}};
  const Column column = Converted(slice, LeftColumn(*left_, name), {.type = type});
  const auto& lists = static_cast<const arrow::ListArray&>(*column);
  std::vector<int64_t> counts(lists.length());
  for (int64_t row = 0; row < lists.length(); ++row)
    counts[row] = lists.IsNull(row) ? 0 : lists.value_length(row);
  const Column keys = Unwrap(lists.Flatten());
  const Columns parts =
      is_compound ? Unwrap(static_cast<const arrow::StructArray&>(*keys).Flatten()) : Columns{keys};
  return {context, {&parts, 1}, counts};
}

void JoinReader::SearchSlice(Context& context, const InputSlice& given) {
  Require(
      given.batch->schema()->Equals(*given_) && given.has_text_to_parse() != text_types_.empty(),
      "its columns are not those of the first file");
  const InputSlice slice = Gathered(given);
  Columns matches;
  for (const auto& [column, condition] : matches_) {
    matches.push_back(Converted(slice, column, {.type = condition.left_type}));
    // NaN sorts last, so as a bound it would lift the limit instead of being missing.
    if (condition.comparison != "=" && condition.left_type.is_real())
      matches.back() = NansAsNulls(matches.back());
  }
  const Field searched = field_.QueryField();
  const auto exclusions = request_.exclude
                              ? std::optional(ReadExclusions(context, slice, *request_.exclude))
                              : std::nullopt;
  const auto left = Returned(slice);
  const auto returned = std::ranges::find(returned_, on_);
  Column vectors;
  if (!slice.is_from_text_file()) {
    vectors = Converted(slice, on_, searched);
  } else {  // Text is parsed only once.
    vectors = returned != returned_.end() ? left->column(returned - returned_.begin())
                                          : Typed(slice, on_);
  }
  joiner_.Search(context, left, vectors, matches, exclusions ? &*exclusions : nullptr);
}

// Bounds a left slice so that its hits fit the lookahead budget, as do its rows when each is
// repeated for its k hits.
InputReader::Bounds JoinReader::MostRows(Context& context) const {
  const auto k = std::clamp<size_t>(request_.search.k, 1, kMaxSearchedRows);
  const size_t share = context.memory().lookahead() / k;
  const InputReader::Bounds usual;
  return {std::min(usual.rows, static_cast<int64_t>(share / kBytesPerJoinedHit)),
          std::min(usual.bytes, static_cast<int64_t>(share))};
}

std::shared_ptr<arrow::RecordBatch> JoinReader::Next(Context& context) {
  while (true) {
    if (auto batch = joiner_.Next(context)) return batch;
    const std::optional<InputSlice> slice = reader_.Next(MostRows(context));
    if (!slice) {
      if (next_input_ == inputs_.size()) return nullptr;
      const bool labelled = reader_.shows_labels();
      reader_ = InputReader(inputs_[next_input_++]);
      if (labelled) reader_.ShowLabels();
      continue;
    }
    context.BeginCount("joining", std::exchange(rows_read_, rows_read_ + slice->size()));
    if (inputs_.size() == 1) context.Expect("joining", reader_.rows().value_or(0));
    reader_.Visit(*slice, [&](const InputSlice& all) { SearchSlice(context, all); });
  }
}

}  // namespace lakevec
