#include "tensor/philox.h"

#include <doctest/doctest.h>

#if __has_include(<curand_kernel.h>)
#define QUALIFIERS static inline  // Makes cuRAND's device functions host ones.
#include <curand_kernel.h>
#endif

namespace detc {
namespace {

using Block = std::array<uint32_t, 4>;

TEST_CASE("Philox gives Random123's known answers") {
  CHECK(philox_block(0, 0, 0) == Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox_block(~0ULL, ~0ULL, ~0ULL) == Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox_block(0x299f31d0'a4093822, 0x03707344'13198a2e, 0x85a308d3'243f6a88) ==
        Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

/// A hash of the first 12 words that `draw(seed, subsequence, offset, skipped)` gives, over streams
/// that start at the edges of blocks and of 32-bit counters.
template <class Draw>
uint64_t hash_of_streams(const Draw& draw) {
  uint64_t hash = 0;
  for (const uint64_t seed : {0ULL, 1234ULL, 0xFEDCBA9876543210ULL}) {
    for (const uint64_t subsequence : {0ULL, 7ULL, 0x8000000100000002ULL}) {
      for (const uint64_t offset :
           {0ULL, 3ULL, (1ULL << 34) - 5, 0xF000000000000001ULL, ~0ULL - 5}) {
        for (uint64_t i = 0; i < 12; ++i) {
          hash = hash * 0x9E3779B97F4A7C15 + draw(seed, subsequence, offset, i);
        }
      }
    }
  }
  return hash;
}

/// Recorded from cuRAND, so that a machine without the CUDA toolkit checks the same words.
constexpr uint64_t kHashOfCurand = 16027695490047213358U;

TEST_CASE("a stream is what cuRAND gives") {
  CHECK_EQ(hash_of_streams(philox_word), kHashOfCurand);
  const auto by_offset = [](uint64_t seed, uint64_t subsequence, uint64_t offset, uint64_t i) {
    return offset + i < offset ? philox_word(seed, subsequence, offset, i)
                               : philox_word(seed, subsequence, offset + i);
  };
  CHECK_EQ(hash_of_streams(by_offset), kHashOfCurand);
}

#ifdef QUALIFIERS
TEST_CASE("the recorded hash is that of the installed cuRAND") {
  const auto draw = [](uint64_t seed, uint64_t subsequence, uint64_t offset, uint64_t skipped) {
    curandStatePhilox4_32_10_t state;
    curand_init(seed, subsequence, offset, &state);
    for (uint64_t i = 0; i < skipped; ++i) curand(&state);
    return curand(&state);
  };
  CHECK_EQ(hash_of_streams(draw), kHashOfCurand);
}
#endif

}  // namespace
}  // namespace detc
