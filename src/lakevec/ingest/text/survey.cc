#include "lakevec/ingest/text/survey.h"

#include <algorithm>
#include <cmath>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/bad_row.h"
#include "lakevec/ingest/text/json_value.h"
#include "lakevec/ingest/text/spellings.h"

namespace lakevec {
namespace {

// Beyond these, a JSON value is kept as its text.
constexpr int kMaxDepth = 32;
constexpr size_t kMaxMembers = 256;

constexpr std::array kMarks = {'.', ','};
constexpr std::array kOrders = {DateOrder::kDayFirst, DateOrder::kMonthFirst};

bool Has(std::string_view text, char c) { return text.find(c) != text.npos; }

// A spreadsheet holds a date as the days since 1900, and the time of day as their fraction.
bool MayCountDays(std::string_view number) {
  constexpr int64_t kStartOf1950 = 18'264;
  constexpr int64_t kStartOf2100 = 73'051;
  const int64_t days = ParseInt(number.substr(0, number.find_first_of(".,"))).value_or(0);
  return days >= kStartOf1950 && days < kStartOf2100;
}

}  // namespace

void ColumnSurvey::Add(const TextCell& cell) try {
  if (!cell.present) return;
  json_ ? AddJson(cell.text) : AddText(Trim(cell.text), cell.quoted);
} catch (const BadRow&) {
  structured_ = false;
}

void ColumnSurvey::AddJson(std::string_view value) {
  if (IsJsonNull(value)) return;
  if (value[0] == '[') return AddArray(value);
  if (value[0] == '{') return AddObject(value);
  std::string scratch;
  AddText(IsJsonString(value) ? Unquote(value, scratch) : value, IsJsonString(value));
}

void ColumnSurvey::AddArray(std::string_view value) {
  arrays_ = true;
  AddVector(value);
  structured_ &= depth_ < kMaxDepth;
  if (!structured_) return;
  if (element_.empty()) element_.emplace_back(*options_, true, depth_ + 1);
  // Reading every element of every vector twice would double the time of a load.
  if (vectors_ && seen_vector_ && !quoted_elements_ && !Has(value, '"') &&
      !Has(value.substr(1), '[') && !Has(value, '{')) {
    return element_[0].AddJson(float_vectors_ ? "0.5" : "1");
  }
  for (const JsonItem& item : ParseJsonItems(value)) element_[0].AddJson(item.value);
}

void ColumnSurvey::AddObject(std::string_view value) {
  objects_ = true;
  vectors_ = false;
  structured_ &= depth_ < kMaxDepth;
  if (!structured_) return;
  for (const JsonItem& item : ParseJsonItems(value)) {
    auto member =
        std::ranges::find_if(members_, [&](const auto& m) { return m.first == item.key; });
    if (member == members_.end()) {
      member = members_.emplace(member, item.key, ColumnSurvey(*options_, true, depth_ + 1));
    }
    member->second.AddJson(item.value);
    structured_ = members_.size() <= kMaxMembers && !Trim(item.key).empty();
    if (!structured_) return;
  }
}

void ColumnSurvey::AddText(std::string_view text, bool quoted) {
  const std::optional<std::string> narrow = WithoutFullWidth(text);
  if (narrow) text = *narrow;
  if (!quoted && IsNullWord(text)) {
    null_words_ = true;
    return;
  }
  if (!std::exchange(scalars_, true)) first_ = Excerpt(text);
  AddVector(text);
  unquoted_ &= !quoted;
  day_counts_ = day_counts_ && MayCountDays(text);
  booleans_ =
      booleans_ && !quoted && text.size() <= 5 && (Lower(text) == "true" || Lower(text) == "false");
  AddAmount(text, quoted);
  // In CSV, quotes mark a cell as text. JSON has to quote its dates, so there they do not.
  if (quoted && !json_) date_orders_ = {};
  times_of_day_ = times_of_day_ && (json_ || !quoted) && text.size() >= 8 && text[5] == ':' &&
                  ParseTimeOfDay(text).value_or(1) % kNanosPerMilli == 0;
  AddDateTime(text);
}

// A currency sign is passed over as long as it is the column's only one.
void ColumnSurvey::AddAmount(std::string_view text, bool quoted) {
  const std::optional<Amount> amount = Amount::Split(text);
  if (amount && currency_.empty()) currency_ = amount->currency;
  AddNumber(amount && amount->currency == currency_ ? std::string_view(amount->number) : text);
  const bool plain = !quoted && (numbers_[0].all || numbers_[1].all);
  lead_of_numbers_ += plain || (!quoted && ResemblesNumber(text)) ? 1 : -1;
  if (!plain && first_odd_.empty()) first_odd_ = Excerpt(text);
}

void ColumnSurvey::AddNumber(std::string_view text) {
  if (!numbers_[0].all && !numbers_[1].all) return;
  commas_ |= Has(text, ',');
  const bool non_finite = ParseNonFinite(text).has_value();
  for (size_t m = 0; m < kMarks.size(); ++m) {
    NumberEvidence& numbers = numbers_.at(m);
    numbers.integers &= !non_finite;
    numbers.whole &= !non_finite;
    numbers.shortest &= !non_finite;
    if (!numbers.all || non_finite) continue;
    const std::optional<Numeral> numeral = Numeral::Parse(text, kMarks.at(m));
    numbers.all = numeral.has_value();
    if (!numeral) continue;
    // 555 123 456 is more likely a telephone number than an amount, and 12e3 may be a code.
    unlike_codes_ &= !numeral->padded && (numeral->fraction || !Has(text, ' ')) &&
                     (json_ || numeral->fraction || !numeral->scientific ||
                      Has(text.substr(1), '-') || Has(text, '+'));
    const std::optional<Int128> whole = numeral->Scaled(0);
    numbers.integers &= !numeral->fraction && !numeral->scientific && whole &&
                        *whole == static_cast<int64_t>(*whole) && text != "-0";
    numbers.reals =
        numbers.reals && ((whole && numeral->digits.size() + numeral->exponent < 16) ||
                          ((numeral->fraction || numeral->scientific) && numeral->Real(false)));
    numbers.fraction |= numeral->fraction;
    numbers.grouped |= numeral->grouped;
    numbers.whole &= !numeral->scientific && whole && IsExactInDouble(*whole);
    numbers.shortest &= !numeral->scientific;
    if (!numeral->fraction) continue;
    const size_t decimals = text.size() - 1 - text.rfind(kMarks.at(m));
    numbers.shortest &= decimals == 1 || (decimals > 1 && !text.ends_with('0'));
    numbers.point_zero |= decimals == 1 && text.ends_with('0');
    numbers.min_decimals = std::min(numbers.min_decimals, decimals);
    numbers.max_decimals = std::max(numbers.max_decimals, decimals);
  }
}

void ColumnSurvey::AddDateTime(std::string_view text) {
  const bool given = options_->date_order != DateOrder::kUnknown;
  for (size_t o = 0; o < kOrders.size(); ++o) {
    if (!date_orders_.at(o)) continue;
    const auto date_time =
        DateTime::Parse(text, given ? options_->date_order : kOrders.at(o), given);
    date_orders_.at(o) = date_time.has_value();
    if (!date_time) continue;
    times_ |= date_time->has_time;
    nanos_ |= date_time->nanos % 1000 != 0;
    zoned_.at(date_time->has_zone ? 1 : 0) = true;
    year_first_ &= date_time->year_first;
    if (date_time->short_year != 0) short_year_ = date_time->short_year;
  }
}

// Parses only the column's first vector, to save time. Faults in later ones are reported when they
// are loaded.
void ColumnSurvey::AddVector(std::string_view text) {
  if (!vectors_) return;
  float_vectors_ = float_vectors_ || Has(text, '.') || text.find("e-") != text.npos;
  if (seen_vector_ || text == "[]") return;
  const bool bracketed = text.ends_with(']') || text.ends_with('}') || text.ends_with("])") ||
                         text.find("], d") != text.npos;
  quoted_elements_ = Has(text, '"') || Has(text, '\'');
  std::vector<float> numbers;
  try {
    ParseVector(text, options_->decimal_mark, numbers);
    vectors_ = numbers.size() >= (bracketed ? 1 : 3) && (bracketed || float_vectors_);
    float_vectors_ |= std::ranges::any_of(numbers, [](float x) { return x != std::floor(x); });
  } catch (const BadRow&) {
    // A damaged vector, which the load will report.
    vectors_ = text.starts_with('[') && numbers.size() > 2;
  }
  seen_vector_ = vectors_;
}

char ColumnSurvey::ProvenDecimalMark() const {
  for (size_t m = 0; m < kMarks.size() && CountsAsNumber(); ++m) {
    if (numbers_.at(m).all && numbers_.at(m).fraction && !numbers_.at(1 - m).all)
      return kMarks.at(m);
  }
  return 0;
}

// pandas saves integers as 1.0 and 2.0 once their column has had a gap, and a later file spells the
// same keys 1 and 2. Other fractions stay text, since 1.1 and 1.10 may be two sections of a book.
DataType ColumnSurvey::KeyTypeOfNumbers(size_t mark) const {
  const NumberEvidence& numbers = numbers_.at(mark);
  if (numbers.grouped || null_words_ || !currency_.empty()) return TextType();
  if (numbers.integers) return {TypeKind::kBigInt};
  if (numbers_.at(1 - mark).all) return TextType();  // 1.000 may be a thousand.
  if (numbers.whole && numbers.min_decimals == numbers.max_decimals) return {TypeKind::kBigInt};
  return numbers.shortest && numbers.point_zero ? DataType{TypeKind::kDouble} : TextType();
}

void ColumnSurvey::ConcludeNumbers(char delimiter, char file_mark, TextStyle& style) const {
  char& mark = style.decimal_mark = json_ ? '.' : options_->decimal_mark;
  const bool given = mark != 0;
  if (mark == 0) mark = ProvenDecimalMark();
  if (mark == 0 && (numbers_[0].all || numbers_[1].all)) {
    mark = file_mark != 0                                     ? file_mark
           : (commas_ && numbers_[1].all) || delimiter == ';' ? '\0'
                                                              : '.';
  }
  const NumberEvidence& numbers = numbers_.at(mark == ',' ? 1 : 0);
  if (!scalars_ || !CountsAsNumber() || !numbers.all || !(numbers.integers || numbers.reals))
    return;
  style.type = {numbers.integers ? TypeKind::kBigInt : TypeKind::kDouble};
  style.key_type = KeyTypeOfNumbers(mark == ',' ? 1 : 0);
  style.may_count_days = day_counts_ && !numbers.grouped;
  if (!given && mark == ',' && delimiter == ',') {
    style.ambiguity = fmt::format("'{}' may be a number or a list; for a number give {}", first_,
                                  OptionHint("decimal", "comma"));
    if (!numbers.integers) style.key_type = TextType();
  }
}

void ColumnSurvey::ConcludeDateTimes(TextStyle& style) const {
  style.order_given = options_->date_order != DateOrder::kUnknown;
  style.date_order = options_->date_order;
  if (!style.order_given && date_orders_[0] != date_orders_[1])
    style.date_order = kOrders.at(date_orders_[0] ? 0 : 1);
  // Text such as 10.11.12 is more often a version number than a date.
  const bool dates = scalars_ && (date_orders_[0] || date_orders_[1]) && zoned_[0] != zoned_[1] &&
                     (year_first_ || !json_ || style.order_given) &&
                     (short_year_ == 0 || short_year_ == '/' || style.order_given);
  if (!dates) return;
  style.type = !times_
                   ? DataType{TypeKind::kDate}
                   : DataType{.kind = zoned_[1] ? TypeKind::kZonedTimestamp : TypeKind::kTimestamp,
                              .size = nanos_ ? 9 : 6};
  style.key_type = year_first_ ? *style.type : TextType();
}

// Text such as "007" or 10.11.12 is meant as text, and needs no warning.
std::string ColumnSurvey::WhyText(bool has_quoted_integers) const {
  if (lead_of_numbers_ > 0 && !first_odd_.empty()) {
    return fmt::format("'{}' is not a plain number", first_odd_);
  }
  if (has_quoted_integers ||
      (json_ && numbers_[0].all && numbers_[0].fraction && !first_odd_.empty())) {
    return fmt::format("the number '{}' is in quotes", first_odd_);
  }
  if (json_ && (date_orders_[0] || date_orders_[1]) && !year_first_ && short_year_ == 0) {
    return fmt::format("the date '{}' does not start with its year (for dates, give {})", first_,
                       OptionHint("date_order", "dmy or mdy"));
  }
  return "";
}

std::optional<DataType> ColumnSurvey::NestedType() const {
  if (!structured_ || scalars_ || arrays_ == objects_ || (objects_ && members_.empty()))
    return std::nullopt;
  const auto type_of = [](const ColumnSurvey& inner) {
    return inner.Conclude(0, 0).type.value_or(TextType());
  };
  DataType type{arrays_ ? TypeKind::kArray : TypeKind::kRow};
  if (arrays_) type.children.push_back({.type = type_of(element_.at(0))});
  for (const auto& [name, member] : members_)
    type.children.push_back({.name = name, .type = type_of(member)});
  return type;
}

TextStyle ColumnSurvey::Conclude(char delimiter, char file_mark) const {
  TextStyle style{.json = json_};
  if (vectors_ && seen_vector_) {
    const bool floats = float_vectors_ && !quoted_elements_;
    style.vectors = floats ? VectorElements::kFloats : VectorElements::kOtherNumbers;
  }
  if (arrays_ || objects_ || !structured_) {
    style.decimal_mark = '.';
    style.type = NestedType().value_or(TextType());
    return style;
  }
  if (scalars_ || null_words_) style.type = TextType();
  ConcludeNumbers(delimiter, file_mark, style);
  ConcludeDateTimes(style);
  if (scalars_ && booleans_) style.type = {TypeKind::kBoolean};
  if (scalars_ && times_of_day_) style.type = {.kind = TypeKind::kTime, .size = 3};
  const bool all_numbers = scalars_ && (numbers_[0].all || numbers_[1].all);
  if (all_numbers) style.currency = currency_;
  style.mostly_numbers = all_numbers || lead_of_numbers_ > 0;
  style.has_quoted_integers =
      json_ && !unquoted_ && unlike_codes_ && numbers_[0].all && numbers_[0].integers;
  if (scalars_ && style.type == TextType()) style.why_text = WhyText(style.has_quoted_integers);
  return style;
}

bool ReadsAsText(std::string_view value) {
  static const ReadOptions kDefaults;
  ColumnSurvey survey(kDefaults, false);
  survey.Add({value, true});
  const TextStyle style = survey.Conclude(',', 0);
  return style.type && style.type->is_text() && !IsNullWord(Trim(value)) && !IsTotalWord(value);
}

}  // namespace lakevec
