// A table of the Highway kernels. Only the tile kernel is written for each instruction set.
#pragma once

#include "lakevec/simd/code_kernels_inl.h"
#include "lakevec/simd/float_kernels_inl.h"
#include "lakevec/simd/sign_kernel_inl.h"
#include "lakevec/simd/sign_rounding_inl.h"

namespace lakevec {
namespace {

constexpr Kernels HighwayKernels(const char* name, decltype(Kernels::score_tile) score_tile) {
  return {
      .name = name,
      .squared_l2 = Pairwise<AddSquaredDifference>,
      .dot = Pairwise<AddProduct>,
      .squared_norms = SquaredNorms,
      .quantize = Quantize,
      .round_for_signs = RoundForSigns,
      .dot_codes = DotCodes,
      .dot_wide_codes = DotWideCodes,
      .score_tile = score_tile,
      .score_signs = ScoreSigns,
      .fold_minima = FoldMinima,
      .find_at_most = FindAtMost,
      .count_smaller = CountSmaller,
      .codeword_squared_l2 = CodewordScores<AddSquaredDifference>,
      .codeword_dot = CodewordScores<AddProduct>,
      .nearest_codewords = NearestCodewords<4>,
      .sum_lookups = SumLookups,
      .widen_halves = WidenHalves,
      .hadamard = Hadamard,
      .scale_and_mix = ScaleAndMix,
  };
}

}  // namespace
}  // namespace lakevec
