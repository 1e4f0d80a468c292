#pragma once

#include <array>
#include <cstdint>

// Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).
namespace detc {

inline constexpr uint32_t kPhiloxMultipliers[] = {0xD2511F53, 0xCD9E8D57};
inline constexpr uint32_t kPhiloxKeySteps[] = {0x9E3779B9, 0xBB67AE85};
inline constexpr int kPhiloxRounds = 10;

/// Words 4 * `block` to 4 * `block` + 3 of a stream. The counter is (`block`, `subsequence`), and
/// each 64-bit value gives its low word first.
constexpr std::array<uint32_t, 4> philox_block(uint64_t key, uint64_t subsequence, uint64_t block) {
  uint32_t a = block, b = block >> 32, c = subsequence, d = subsequence >> 32;
  uint32_t key_low = key, key_high = key >> 32;
#pragma GCC unroll 10
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const uint64_t left = uint64_t{kPhiloxMultipliers[0]} * a;
    const uint64_t right = uint64_t{kPhiloxMultipliers[1]} * c;
    a = uint32_t(right >> 32) ^ b ^ key_low;
    b = uint32_t(right);
    c = uint32_t(left >> 32) ^ d ^ key_high;
    d = uint32_t(left);
    key_low += kPhiloxKeySteps[0];
    key_high += kPhiloxKeySteps[1];
  }
  return {a, b, c, d};
}

/// What `curand()` gives after `curand_init(key, subsequence, offset)` and `skipped` other calls.
/// The stream goes on past word 2^64.
constexpr uint32_t philox_word(uint64_t key, uint64_t subsequence, uint64_t offset,
                               uint64_t skipped = 0) {
  const uint64_t rest = offset % 4 + skipped;
  return philox_block(key, subsequence, offset / 4 + rest / 4)[rest % 4];
}

}  // namespace detc
