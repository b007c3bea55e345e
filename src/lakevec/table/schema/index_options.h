// The build options of Paimon's five index types: their spellings, defaults and rules.
#pragma once

#include <array>
#include <span>
#include <string>

#include "lakevec/ann/core/index_type.h"
#include "lakevec/base/option_info.h"
#include "lakevec/format/properties.h"

namespace lakevec {

// Paimon's readers take 4-bit ivf-pq, but its builder refuses pq.bits for that type. Under this
// name, which Java drops, the option does not stop a Java job from compacting the table.
inline constexpr const char* kOwnPqBitsKey = "lakevec.pq.bits";

// Java's spellings of the option that says how many candidates a search reranks.
inline constexpr std::array kRefineOptionNames = {"refine_factor", "refine-factor", "rerank_factor",
                                                  "rerank-factor"};

struct IndexOptionInfo {
  OptionInfo info;
  // The index types that take the option, separated by commas. A trailing * is a wildcard.
  std::string_view types;
};

std::span<const IndexOptionInfo> IndexOptionTable();

// Returns the canonical spelling of `key`, whose index-type or column prefix is already removed.
std::string CanonicalOptionName(const std::string& key);

// Throws kInvalidArgument if `key` is not an option of `type`. Java ignores unknown keys, which
// hides typing mistakes.
void CheckOptionName(IndexType type, const std::string& key);

// `options` have canonical names. Throws kInvalidArgument for a value that breaks a rule.
BuildOptions ParseBuildOptions(IndexType type, Metric metric, size_t dim,
                               const Properties& options);

}  // namespace lakevec
