// The CPU kernels of the tests' bundle. kernels.ptx has the same two. A task is 64 floats.

#include <algorithm>
#include <cstdint>

#ifndef SIGN
#define SIGN 1
#endif

constexpr int64_t kTask = 64;

/// out = a + b, or a - b in the build that stands for a recompiled bundle.
extern "C" void sum(void* const* arguments, int64_t first, int64_t last, void* /*scratch*/) {
  const auto* a = static_cast<const float*>(arguments[0]);
  const auto* b = static_cast<const float*>(arguments[1]);
  auto* out = static_cast<float*>(arguments[2]);
  for (int64_t i = first * kTask; i < last * kTask; ++i) out[i] = a[i] + SIGN * b[i];
}

/// Reverses each task's floats, by way of scratch memory beyond the first 48 KiB.
extern "C" void reverse(void* const* arguments, int64_t first, int64_t last, void* scratch) {
  float* held = static_cast<float*>(scratch) + 16384;
  for (int64_t task = first; task < last; ++task) {
    std::copy_n(static_cast<const float*>(arguments[0]) + task * kTask, kTask, held);
    std::reverse_copy(held, held + kTask, static_cast<float*>(arguments[1]) + task * kTask);
  }
}
