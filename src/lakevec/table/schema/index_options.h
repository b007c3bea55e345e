// The build options of Paimon's five index types: their spellings, defaults and rules.
#pragma once

#include <array>
#include <span>
#include <string>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/base/option_info.h"
#include "lakevec/format/properties.h"

namespace lakevec {

// Upstream's readers take 4-bit ivf-pq, but its builder refuses pq.bits for that type. Under this
// name, which Java drops, the option does not stop a Java job from compacting the table.
inline constexpr const char* kOwnPqBitsKey = "lakevec.pq.bits";

// Java's spellings of the option that says how many candidates a search reranks.
inline constexpr std::array kRefineOptionNames = {"refine_factor", "refine-factor", "rerank_factor",
                                                  "rerank-factor"};

struct IndexOptionInfo {
  OptionInfo info;
  std::string_view types;  // Those that have it, separated by commas. One may end in *.
};

std::span<const IndexOptionInfo> IndexOptionTable();

// The one spelling of a key that has lost the prefix of its type or its column.
std::string CanonicalOptionName(const std::string& key);

// Java drops a key that it does not know, which would hide a typing mistake. This throws.
void CheckOptionName(IndexType type, const std::string& key);

// `options` have canonical names. Throws kInvalidArgument for a value that breaks a rule.
BuildOptions ParseBuildOptions(IndexType type, Metric metric, size_t dim,
                               const Properties& options);

}  // namespace lakevec
