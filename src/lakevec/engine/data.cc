#include "lakevec/engine/data.h"

#include "lakevec/ingest/files/input_files.h"

namespace lakevec::engine {

Data::Data(Contents contents, ReadOptions options)
    : contents_(std::move(contents)), options_(std::move(options)) {
  options_.report = std::make_shared<ReadReport>();  // The caller may reuse its options.
}

Data Data::Files(std::vector<std::string> paths, ReadOptions options) {
  return {std::move(paths), std::move(options)};
}

Data Data::Arrow(InputBatches stream, ReadOptions options) {
  return {std::move(stream), std::move(options)};
}

Data Data::KeysAsText(std::vector<std::string> keys) { return {KeyTexts{std::move(keys)}, {}}; }

std::vector<Input> Data::Inputs() const {
  if (const auto* stream = std::get_if<InputBatches>(&contents_))
    return {StreamInput(*stream, options_)};
  Require(!std::holds_alternative<KeyTexts>(contents_), "expected rows, but was given keys");
  return FileInputs(std::get<std::vector<std::string>>(contents_), options_);
}

BatchSource Data::Keys() const {
  const auto* texts = std::get_if<KeyTexts>(&contents_);
  if (texts == nullptr) {
    return [rows = Rows(Supplies::kKeys)](const Definition& definition, const auto& emit) {
      definition.RequireKey("finding rows by key");
      rows(definition, emit);
    };
  }
  return [keys = texts->keys](const Definition& definition, const auto& emit) {
    definition.RequireKey("finding rows by key");
    ToBatches({TypedKeys(definition, keys)}, Supplies::kTypedKeys)(definition, emit);
  };
}

int64_t Data::Report(Context& context) const {
  const ReadReport report = std::exchange(*options_.report, {});
  for (std::string& line : report.Lines()) context.Warn(std::move(line));
  return report.skipped;
}

QueryVectors QueryVectors::Read(Context& context, const VectorField& field, const Data& rows) {
  QueryVectors queries{ReadQueries(context, field.QueryField(), rows.Inputs()), field.dim};
  rows.Report(context);
  return queries;
}

std::shared_ptr<arrow::Table> WithQueries(
    Context& context, const QuerySource& source,
    const std::function<std::shared_ptr<arrow::Table>(const Queries&)>& search) {
  const auto* keys = std::get_if<Data>(&source);
  if (keys == nullptr) return search(std::get<Matrix>(source));
  auto hits = search(keys->Keys());
  keys->Report(context);
  return hits;
}

}  // namespace lakevec::engine
