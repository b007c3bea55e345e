#include "lakevec/table/schema/origin.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "lakevec/table/schema/option_keys.h"
#include "lakevec/table/schema/vector_field.h"

namespace lakevec {
namespace {

constexpr const char* kOriginVector = "lakevec.vector";
constexpr const char* kOriginMetric = "lakevec.metric";

// Each key column has an entry of its own, since a name may hold any separator.
std::string OriginKeyColumn(size_t position) {
  return fmt::format("lakevec.primary-key.{}", position);
}

}  // namespace

std::shared_ptr<arrow::KeyValueMetadata> OriginMetadata(const Definition& definition) {
  auto metadata = std::make_shared<arrow::KeyValueMetadata>();
  const std::vector<std::string>& key = definition.schema.primary_keys;
  for (size_t i = 0; i < key.size(); ++i) metadata->Append(OriginKeyColumn(i), key[i]);
  if (definition.options.key_is_guessed) metadata->Append(kGuessedKeyOption, "true");
  if (const std::optional<VectorField> field = DefaultVectorField(definition)) {
    metadata->Append(kOriginVector, field->name);
    metadata->Append(kOriginMetric, std::string(MetricName(field->metric)));
  }
  return metadata;
}

Origin OriginOf(const arrow::Schema& schema) {
  if (!schema.metadata()) return {};
  const auto entry = [&](const std::string& key) {
    return schema.metadata()->Get(key).ValueOr("");
  };
  Origin origin{.key_is_guessed = entry(kGuessedKeyOption) == "true",
                .vector = entry(kOriginVector),
                .metric = entry(kOriginMetric)};
  for (size_t i = 0; !entry(OriginKeyColumn(i)).empty(); ++i) {
    origin.primary_key.push_back(entry(OriginKeyColumn(i)));
  }
  return origin;
}

}  // namespace lakevec
