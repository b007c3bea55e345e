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

// A value that is not null as Java spells it, before escaping.
std::string PartitionValueText(const DataType& type, const Datum& value,
                               const PartitionNaming& naming);

// One level of a partition's path, "name=value", escaped as Java escapes it. Manifests do not
// store the path, so every engine must arrive at the same one.
std::string PartitionFolder(const Field& field, const Datum& value, const PartitionNaming& naming);

}  // namespace lakevec
