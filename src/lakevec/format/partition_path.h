// The names of partition folders, such as "day=20484". Manifests store a partition's values and not
// its path, so every engine must derive exactly the name that Paimon's Java code does.
#pragma once

#include <string>

#include "lakevec/format/datum.h"

namespace lakevec {

struct PartitionNaming {
  std::string default_name = "__DEFAULT_PARTITION__";  // For null and blank values.
  bool legacy = true;                                  // Whether a date is its number of days.
};

// Whether lakevec can spell a value of this type exactly as Java does.
bool CanNamePartition(const DataType& type, const PartitionNaming& naming);

// The text of `value`, which must not be null, as Java spells it before escaping.
std::string PartitionValueText(const DataType& type, const Datum& value,
                               const PartitionNaming& naming);

// The same for any value: a null or blank one has the default name.
std::string PartitionValueName(const DataType& type, const Datum& value,
                               const PartitionNaming& naming);

// One level of a partition's path, "name=value", escaped as Java escapes it.
std::string PartitionFolder(const Field& field, const Datum& value, const PartitionNaming& naming);

}  // namespace lakevec
