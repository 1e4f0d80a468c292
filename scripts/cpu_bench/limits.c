/* The loops that measure one core's limits: see limits.py. */
#include <stddef.h>

#if defined(__AVX512F__)
enum { kVectorBytes = 64 };
#elif defined(__AVX__)
enum { kVectorBytes = 32 };
#else
enum { kVectorBytes = 16 };
#endif
enum { kChains = 12, kLanes = kVectorBytes / sizeof(float), kStreams = 4, kLineBytes = 64 };

typedef float Vector __attribute__((vector_size(kVectorBytes), aligned(sizeof(float))));

/* Runs independent chains of FMAs that start from `data`, and returns the flops done. */
double multiply_add(Vector* data, long steps) {
  Vector sums[kChains];
  const Vector factor = data[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = data[i];
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) sums[i] = sums[i] * factor + factor;
  }
  for (int i = 0; i < kChains; ++i) data[i] = sums[i];
  return 2.0 * kChains * kLanes * (double)steps;
}

/* Touches each cache line once, in several streams, and returns the sum of what it read. */
long read_lines(const char* data, size_t bytes) {
  const size_t part = bytes / kStreams;
  long sum = 0;
  for (size_t at = 0; at < part; at += kLineBytes) {
#pragma GCC unroll 4
    for (size_t stream = 0; stream < kStreams; ++stream) sum += data[stream * part + at];
  }
  return sum;
}
