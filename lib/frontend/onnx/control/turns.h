#pragma once

#include "frontend/onnx/draft/site.h"

namespace detc::onnx {

using Data = std::vector<Datum>;

/// A loop of so few turns is unrolled, so that its turns can share kernels.
inline constexpr int64_t kShortLoop = 4;

/// A Loop or a Scan, or the turns of one that are still to come. Its body takes the number of the
/// turn if it is `numbered`, then the state, then a row of each of `scanned`. It gives the next
/// state and then its scan outputs.
struct Turns {
  const Body* body = nullptr;
  bool numbered = false;
  /// The first part of the state is a `bool`, and the loop ends once that is false.
  bool conditional = false;
  /// It is not negative.
  std::optional<Size> count;
  Data state;
  /// The first axis of each has the size `done + count`.
  std::vector<Term> scanned;
  /// For each output of the body, the graph's name for what the node makes of it. Empty if the node
  /// does not want that.
  std::vector<std::string> names;
  /// The number of the first turn.
  int64_t done = 0;
};

/// The last state, and then each scan output that is wanted, with the turns on its first axis.
Data lower_turns(const Site& site, Turns turns);

bool has_failed(const Data& data);
/// Of a Sequence or a Pile.
Pile as_pile(const Datum& sequence);
/// As a `bool` scalar. Fails unless it is one `bool`.
Term condition_of(const Datum& datum);

}  // namespace detc::onnx
