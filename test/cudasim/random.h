#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace cudasim {

/// SplitMix64: the source of every choice that the hardware would be free to make.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }
  uint64_t below(uint64_t bound) { return next() % bound; }

  /// Fills memory with a pattern that is a NaN in every float type and a wild index.
  void poison(uint8_t* data, size_t bytes) {
    const uint64_t pattern = next() | 0x7FF07FF07FF07FF1 | 0x0001000100010000;
    size_t done = 0;
    for (; done + 8 <= bytes; done += 8) std::memcpy(data + done, &pattern, 8);
    if (done < bytes) std::memcpy(data + done, &pattern, bytes - done);
  }

 private:
  uint64_t state_;
};

}  // namespace cudasim
