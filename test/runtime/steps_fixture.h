#pragma once

#include "fixture.h"

namespace detc::test {

/// A bundle whose steps a test writes, with one plan for the CPU and for sm_80. The inputs "seed"
/// and "given" and the output "state" are words of 64 bits, and "state" may share the buffer of
/// "seed". Steps must be made in the order in which they appear.
struct StepsBundle : TestBundle {
  /// Its buffers. `kLeft`, `kRight` and `kSpare` are words of the arena.
  enum : int64_t { kSeed, kGiven, kState, kLeft, kRight, kSpare, kX, kNothing, kRows, kChecks };

  StepsBundle();

  Variant& variant() { return manifest.variants[0]; }
  /// Declares a dimension that is found in 0..high, and gives its name.
  std::string found(const std::string& name, int64_t high);
  /// The launches' waits count from the stage's first.
  PlanStep stage(std::vector<Launch> launches);
  /// Declares the turn, which is below `most`. `head` and `body` are called in that order.
  PlanStep loop(const std::string& turn, const std::string& count, int64_t most,
                const std::function<Steps()>& body, const std::function<Steps()>& head = {});
  void write_steps(Steps steps);

  /// The "state" that the steps give, worked out with no part of the runtime.
  uint64_t state_after(uint64_t seed, uint64_t given, DimValues sizes) const;

  std::vector<Launch> launches;
};

inline Formula formula(const std::string& text) { return Formula::parse(text); }

/// out = 3a + b + size.
Launch fold(int64_t a, int64_t b, int64_t out, const std::string& size, int stream = 0);
/// out = from - 1.
Launch countdown(int64_t from, int64_t out, int stream = 0);

/// With the range n=0..most: a loop of n turns, with a head, a stage on two streams and a branch on
/// the turn's parity. It launches 1 kernel, and if n > 0 then 1 more and 4 a turn.
struct CountedBundle : StepsBundle {
  explicit CountedBundle(int64_t most = 100);
};

/// Measures two values, and then folds 10 times if "given" is 2, and else counts down once. Neither
/// is a range. The launch that counts down has too many tasks, unless "given" is 1.
struct BranchBundle : StepsBundle {
  BranchBundle();
};

/// A loop that ends on data, after given - 1 turns, which it counts in "made". With the range
/// n=0..4, it then gives rows = x + made, an f32[n, made] with room for f32[n, 20]; x is f32[80].
/// "given" is checked to be below 500, at most 1000 turns may be left, and "made" must not be 13.
struct GrowingBundle : StepsBundle {
  GrowingBundle();
};

/// Host buffers for any of these.
struct Words {
  void bind(Context& context);

  uint64_t seed[1] = {7}, given[1] = {2}, state[1] = {};
};

}  // namespace detc::test
