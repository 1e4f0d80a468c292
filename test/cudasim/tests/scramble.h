#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define ON_BOTH_SIDES __host__ __device__ __noinline__
#else
#define ON_BOTH_SIDES
#endif

// Code that the host compiler and nvcc both compile, so that each checks the other's result. It
// has calls, divergent loops, a switch, an indexed local array, and arithmetic of every width.

struct Halves {
  uint32_t low;
  int16_t high;
};

ON_BOTH_SIDES inline Halves split(uint64_t x) {
  return {static_cast<uint32_t>(x), static_cast<int16_t>(x >> 40)};
}

ON_BOTH_SIDES inline uint64_t stir(uint64_t x, unsigned kind) {
  const Halves h = split(x);
  const auto s = static_cast<int32_t>(h.low);
  const auto f = static_cast<float>(s);
  switch (kind) {
    case 0: return x / (h.low | 1) + x % 1000003;
    case 1: return static_cast<int64_t>(x) / ((h.high | 1) * 3) + s % 77;
    case 2: return h.low << 7 | h.low >> 25;
    case 3: return static_cast<int64_t>(x) >> (h.low & 63);
    case 4: return static_cast<uint64_t>(static_cast<__uint128_t>(x) * x >> 61);
    case 5: return int64_t{s} * h.high + static_cast<int8_t>(x >> 8);
    case 6: return static_cast<int64_t>(fmaf(f, 0.37F, h.high) / 3.0F);
    case 7: return static_cast<uint64_t>(sqrt(static_cast<double>(x)) * 1024);
    case 8: return static_cast<int64_t>(floorf(f / 1e6F)) ^ static_cast<int64_t>(rintf(f / 7e5F));
    case 9: return static_cast<uint16_t>(h.high * 31) / 7 + (s < h.high ? s : h.high);
    case 10: return static_cast<int64_t>(copysignf(fminf(fabsf(f), 1e9F), h.high));
    default: return (h.low >> 24) | (h.low >> 8 & 0xFF00) | (h.low << 8 & 0xFF0000) | h.low << 24;
  }
}

ON_BOTH_SIDES inline uint64_t scramble(uint64_t x) {
  uint8_t recent[16];
  for (unsigned i = 0; i < 16; ++i) recent[i] = x >> i * 3;
  for (unsigned rounds = 8 + x % 16; rounds > 0; --rounds) {
    x = (x ^ stir(x, (x >> 20) % 12)) * 0x9E3779B97F4A7C15 + recent[x >> 60];
    if (x % 5 == 0) continue;
    recent[x >> 30 & 15] = x >> 13;
  }
  return x;
}
