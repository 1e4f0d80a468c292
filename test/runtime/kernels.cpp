// The CPU kernels of the tests' bundle, which like a compiled one's use no library. kernels.ptx has
// the same ones. A task is 64 floats.

#include <cstdint>

#ifndef SIGN
#define SIGN 1
#endif

constexpr int64_t kTask = 64;

// Reached through both kinds of relocation: one names a symbol, and one an offset.
extern const float* sign;
#ifndef NEEDY
static const float kSign = SIGN;
const float* sign = &kSign;
#endif

/// out = a + b, or a - b in the build that stands for a recompiled bundle.
extern "C" void sum(void* const* arguments, int64_t first, int64_t last, void* /*scratch*/) {
  const auto* a = static_cast<const float*>(arguments[0]);
  const auto* b = static_cast<const float*>(arguments[1]);
  auto* out = static_cast<float*>(arguments[2]);
  for (int64_t i = first * kTask; i < last * kTask; ++i) out[i] = a[i] + *sign * b[i];
}

/// Reverses each task's floats, by way of scratch memory beyond the first 48 KiB.
extern "C" void reverse(void* const* arguments, int64_t first, int64_t last, void* scratch) {
  volatile float* held = static_cast<float*>(scratch) + 16384;
  for (int64_t task = first; task < last; ++task) {
    const float* from = static_cast<const float*>(arguments[0]) + task * kTask;
    float* out = static_cast<float*>(arguments[1]) + task * kTask;
    for (int64_t i = 0; i < kTask; ++i) held[i] = from[i];
    for (int64_t i = 0; i < kTask; ++i) out[i] = held[kTask - 1 - i];
  }
}

/// Records the distance of an id from 0, as the second check.
extern "C" void note(void* const* arguments, int64_t /*first*/, int64_t /*last*/,
                     void* /*scratch*/) {
  const uint64_t distance = *static_cast<const uint64_t*>(arguments[0]);
  uint64_t& largest = static_cast<uint64_t*>(arguments[1])[1];
  if (distance > largest) largest = distance;
}

/// out = x + n, for the n elements that there are.
extern "C" void shift(void* const* arguments, int64_t first, int64_t last, void* /*scratch*/) {
  const auto* x = static_cast<const float*>(arguments[0]);
  auto* out = static_cast<float*>(arguments[1]);
  const auto n = reinterpret_cast<int64_t>(arguments[2]);
  for (int64_t i = first * kTask; i < last * kTask && i < n; ++i) out[i] = x[i] + float(n);
}

/// The m elements of a, then the n of b. Like a compiled kernel, it reads both and then chooses.
extern "C" void append(void* const* arguments, int64_t first, int64_t last, void* /*scratch*/) {
  const auto* a = static_cast<const volatile float*>(arguments[0]);
  const auto* b = static_cast<const float*>(arguments[1]);
  auto* out = static_cast<float*>(arguments[2]);
  const auto m = reinterpret_cast<int64_t>(arguments[3]);
  const auto n = reinterpret_cast<int64_t>(arguments[4]);
  for (int64_t i = first * kTask; i < last * kTask && i < m + n; ++i) {
    const float of_a = a[i < m ? i : 0];
    out[i] = i < m ? of_a : b[i - m];
  }
}

// These three work on one 64-bit word each.

/// out = 3a + b + n, so that the order of launches shows.
extern "C" void fold(void* const* arguments, int64_t /*first*/, int64_t /*last*/,
                     void* /*scratch*/) {
  *static_cast<uint64_t*>(arguments[2]) = 3 * *static_cast<const uint64_t*>(arguments[0]) +
                                          *static_cast<const uint64_t*>(arguments[1]) +
                                          reinterpret_cast<uint64_t>(arguments[3]);
}

extern "C" void countdown(void* const* arguments, int64_t /*first*/, int64_t /*last*/,
                          void* /*scratch*/) {
  *static_cast<uint64_t*>(arguments[1]) = *static_cast<const uint64_t*>(arguments[0]) - 1;
}

/// Bits 3 and 4, as a number from 0 to 3.
extern "C" void draw(void* const* arguments, int64_t /*first*/, int64_t /*last*/,
                     void* /*scratch*/) {
  *static_cast<uint64_t*>(arguments[1]) = *static_cast<const uint64_t*>(arguments[0]) >> 3 & 3;
}
