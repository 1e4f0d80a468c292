#pragma once

#include "fixture.h"

namespace detc::test {

/// A hand-written bundle with the ranges past=0..200 and seq=1..100, and past + seq <= 256:
///
///   all  = cache, and then x + seq. They are f32[past + seq], f32[past] and f32[seq].
///   next = cache + past, which may share the buffer of cache
///   seen = x + seq, a tap
///
/// One of two launches computes x + seq, by its size. Variant 0 has layer=1. Variant 1 has layer=2,
/// and past=0..50.
struct RangedBundle : TestBundle {
  RangedBundle();
};

/// Host buffers of just the right sizes, with the answers worked out in plain C++.
struct RangedBuffers {
  RangedBuffers(int64_t past, int64_t seq);

  void set_dims(Context& context) const;
  void bind(Context& context);
  bool are_right() const { return all == right_all && next == right_next; }

  std::vector<float> cache, x, all, next, right_all, right_next;
};

/// Pairs of past and seq that cross every edge of the bundle's task counts, in both directions.
inline constexpr std::pair<int64_t, int64_t> kRangedSizes[] = {
    {3, 8}, {0, 1}, {156, 100}, {0, 9}, {200, 1}, {64, 64}, {65, 65}, {1, 8}, {0, 100}, {1, 1}};

/// Checks one context at all those sizes, with buffers that are bound anew and ones that are kept.
void check_ranged_runs(const detc_context_options& options);

}  // namespace detc::test
