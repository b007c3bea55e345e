// Fields of structs, values of maps, elements of lists, and what lists contain.
#include <arrow/array/array_nested.h>
#include <arrow/compute/api_scalar.h>

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/filter/functions.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

Term StructField(const SqlCall& call, const ExpressionPtr& row) {
  const std::string name = ConstantText(call.arguments[1], "a field's name").value_or("");
  const std::vector<Field>& fields = row->type.children;
  const auto field = std::ranges::find(fields, name, &Field::name);
  if (field == fields.end()) {
    std::vector<std::string> names;
    for (const Field& known : fields) names.push_back(known.name);
    call.arguments[1].position.Fail(
        fmt::format("unknown field '{}'; {}", name, Suggest(name, names)));
  }
  const auto index = static_cast<int>(field - fields.begin());
  const auto take = [index](const Columns& arguments) {
    return Unwrap(static_cast<const arrow::StructArray&>(*arguments[0]).GetFlattenedField(index));
  };
  return call.Gives(
      MakeCall(call.position, field->type, {row}, take, {.step = fmt::format("field {}", index)}));
}

// A key that the map lacks gives null.
Term MapValue(const SqlCall& call, const ExpressionPtr& map) {
  const Field key_field{0, map->name.empty() ? "" : map->name + "'s key",
                        map->type.children[0].type};
  const DataType type =
      map->type.kind == TypeKind::kMap ? map->type.children[1].type : DataType{TypeKind::kInt};
  Predicate wanted;
  AddListedValue(wanted, key_field, ToLiteral(call.arguments[1]), call.arguments[1].position);
  if (wanted.values.empty()) return call.Gives(MakeNull(call.position, type));
  const auto key =
      Unwrap(BuildColumn(key_field.type, std::span(wanted.values).first(1))->GetScalar(0));
  using Options = arrow::compute::MapLookupOptions;
  return call.Gives(
      MakeCall(call.position, type, {map},
               ArrowKernel("map_lookup", type, std::make_shared<Options>(key, Options::FIRST)),
               {.step = "key " + FormatDatum(key_field.type, wanted.values[0])}));
}

// The first element is at 1 and the last at -1. Beyond those it is null, where Arrow's would fail.
template <typename ListArray>
Kernel ElementKernel(int64_t place) {
  return [place](const Columns& arguments) {
    const auto& lists = static_cast<const ListArray&>(*arguments[0]);
    std::vector<RowRef> elements(lists.length());
    for (int64_t row = 0; row < lists.length(); ++row) {
      const int64_t length = lists.IsNull(row) ? 0 : lists.value_length(row);
      const int64_t index = place > 0 ? place - 1 : length + place;
      if (index >= 0 && index < length)
        elements[row] = {0, static_cast<uint32_t>(lists.value_offset(row) + index)};
    }
    return Gather(lists.value_type(), {&lists.values(), 1}, elements);
  };
}

Term BindElement(SqlCall& call) {
  const ExpressionPtr value = Typed(call.arguments[0]);
  const TypeKind kind = value->type.kind;
  if (kind == TypeKind::kRow) return StructField(call, value);
  if (kind == TypeKind::kMap || kind == TypeKind::kMultiset) return MapValue(call, value);
  if (call.name == " field" || !value->type.is_nested()) {
    call.position.Fail(fmt::format("{}, which has no {}{}", Describe(*value),
                                   call.name == " field" ? "fields" : "elements",
                                   value->type.is_text() ? "; to look inside JSON, use ->>" : ""));
  }
  const int64_t place = ConstantInteger(call.arguments[1], "a list").value_or(0);
  return call.Gives(MakeCall(call.position, value->type.children[0].type, {value},
                             kind == TypeKind::kArray
                                 ? ElementKernel<arrow::ListArray>(place)
                                 : ElementKernel<arrow::FixedSizeListArray>(place),
                             {.step = fmt::format("element {}", place)}));
}

// Whether the array has any of `wanted`. Nulls among either are passed over.
Predicate ContainsAny(const Term& array, std::span<const Literal> wanted, SqlPosition position) {
  Predicate contains{.op = Predicate::Op::kArrayContains, .subject = Typed(array)};
  const Expression& subject = *contains.subject;
  if (subject.type.kind != TypeKind::kArray)
    array.position.Fail(Describe(subject) + ", not an array");
  const Field element{0, subject.name.empty() ? "" : subject.name + "[]",
                      subject.type.children[0].type};
  for (const Literal& literal : wanted) AddListedValue(contains, element, literal, position);
  std::ranges::sort(contains.values, PrecedesInSql);
  return contains;
}

// array_has_any and array_has_all.
template <bool kNeedsAll>
Term BindArrayHas(SqlCall& call) {
  if (!kNeedsAll && call.arguments[0].As<Literal>() != nullptr)
    std::swap(call.arguments[0], call.arguments[1]);
  const Term& array = call.arguments[0];
  const SqlPosition position = call.arguments[1].position;
  const Literal wanted = ToLiteral(call.arguments[1]);
  if (wanted.kind == Literal::Kind::kNull) return call.Gives(Predicate::Constant(Truth::kUnknown));
  if (wanted.kind != Literal::Kind::kList) position.Fail("expected a list, such as ['a', 'b']");
  if (!kNeedsAll) return call.Gives(ContainsAny(array, wanted.items, position));
  Predicate all;
  for (const Literal& item : wanted.items) {
    if (item.kind != Literal::Kind::kNull)
      all.children.push_back(ContainsAny(array, {&item, 1}, position));
  }
  if (!all.children.empty()) return call.Gives(std::move(all));
  // Every array has all of nothing, but a null is still unknown.
  Predicate has_none = ContainsAny(array, {}, position);
  has_none.Negate();
  return call.Gives(std::move(has_none));
}

constexpr auto kNestedFunctions = std::to_array<SqlFunction>({
    {" field", 2, 2, BindElement},
    {" element", 2, 2, BindElement},
    {"array_contains", 2, 2, BindArrayContains},
    {"array_has", 2, 2, BindArrayContains},
    {"list_contains", 2, 2, BindArrayContains},
    {"array_has_any", 2, 2, BindArrayHas<false>},
    {"list_has_any", 2, 2, BindArrayHas<false>},
    {"&&", 2, 2, BindArrayHas<false>},
    {"array_has_all", 2, 2, BindArrayHas<true>},
    {"list_has_all", 2, 2, BindArrayHas<true>},
    {"@>", 2, 2, BindArrayHas<true>},
});

}  // namespace

std::span<const SqlFunction> NestedFunctions() { return kNestedFunctions; }

Term BindArrayContains(SqlCall& call) {
  const Term& array = call.arguments[0];
  const Term& value = call.arguments[1];
  if (array.IsNullLiteral()) return call.Gives(Predicate::Constant(Truth::kUnknown));
  if (const Literal* list = array.As<Literal>();
      list != nullptr && list->kind == Literal::Kind::kList) {
    if (value.IsNullLiteral()) return call.Gives(Predicate::Constant(Truth::kUnknown));
    const DataType first =
        list->items.empty() ? TextType() : Typed({array.position, list->items[0]})->type;
    Predicate in{.op = Predicate::Op::kIn, .subject = Typed(value, &first)};
    const Field field{0, in.subject->name, in.subject->type};
    for (const Literal& item : list->items) AddListedValue(in, field, item, array.position);
    std::ranges::sort(in.values, PrecedesInSql);
    return call.Gives(Folded(std::move(in)));
  }
  const Literal wanted = Typed(array)->type.kind == TypeKind::kArray ? ToLiteral(value) : Literal();
  Predicate contains = ContainsAny(array, {&wanted, 1}, value.position);
  if (wanted.kind == Literal::Kind::kNull) return call.Gives(Predicate::Constant(Truth::kUnknown));
  return call.Gives(std::move(contains));
}

}  // namespace lakevec
