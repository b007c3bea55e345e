#include "lakevec/filter/expression.h"

#include <set>

namespace lakevec {
namespace {

void CollectColumns(const Predicate& predicate, std::set<size_t>& columns);

void CollectColumns(const Expression& expression, std::set<size_t>& columns) {
  if (expression.kind == Expression::Kind::kColumn) columns.insert(expression.column);
  for (const ExpressionPtr& argument : expression.arguments) CollectColumns(*argument, columns);
  for (const Predicate& condition : expression.conditions) CollectColumns(condition, columns);
}

void CollectColumns(const Predicate& predicate, std::set<size_t>& columns) {
  if (predicate.subject) CollectColumns(*predicate.subject, columns);
  if (predicate.other) CollectColumns(*predicate.other, columns);
  for (const Predicate& child : predicate.children) CollectColumns(child, columns);
}

}  // namespace

std::vector<size_t> ColumnsRead(const Expression& expression) {
  std::set<size_t> columns;
  CollectColumns(expression, columns);
  return {columns.begin(), columns.end()};
}

std::vector<size_t> ColumnsRead(const Predicate& predicate) {
  std::set<size_t> columns;
  CollectColumns(predicate, columns);
  return {columns.begin(), columns.end()};
}

}  // namespace lakevec
