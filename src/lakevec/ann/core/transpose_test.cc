#include "lakevec/ann/core/transpose.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace lakevec {
namespace {

TEST(Transpose, MovesEveryByteOfSquaresAndOfTheirEdges) {
  std::mt19937 random(1);
  for (const size_t rows : {1, 15, 16, 17, 32, 50}) {
    for (const size_t columns : {1, 15, 16, 33, 64}) {
      std::string in(rows * columns, '\0');
      std::string expected = in;
      std::string out = in;
      for (size_t at = 0; at < in.size(); ++at) {
        expected[at % columns * rows + at / columns] = in[at] = static_cast<char>(random());
      }
      Transpose<1>(in.data(), rows, columns, out.data());
      EXPECT_EQ(out, expected) << rows << " by " << columns;
    }
  }
}

}  // namespace
}  // namespace lakevec
