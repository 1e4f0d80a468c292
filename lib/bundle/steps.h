#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "tensor/signature.h"

// The nested part of a plan: see docs/bundle.md. Steps run in order, and each sees all that the
// ones before it wrote. They decide by formulas of the dimensions, so only a Measure waits for a
// device.
namespace detc {

struct PlanStep;
using Steps = std::vector<PlanStep>;

namespace step {

/// The launches [first, last), on their streams, which all join at its end. None of them waits for
/// a launch of another stage.
struct Stage {
  int64_t first = 0, last = 0;
};

/// Sets a found dimension to the `i64` in a buffer of the arena. Outside its range the run fails.
struct Measure {
  std::string dim;
  int64_t buffer = 0;
};

/// Evaluates all of its formulas, and then sets the found dimensions to them, as a Measure does.
struct Set {
  std::vector<std::pair<std::string, Formula>> sizes;
};

struct If {
  std::string node;
  Formula condition;
  Steps then, otherwise;
};

/// Sets the found dimension `turn` to 0, 1 and so on, and runs `body` for each, while that is below
/// `count` and `condition` is not 0. Nothing in the loop changes `count`.
struct Loop {
  std::string node;
  std::string turn;
  Formula count, condition;
  /// Whether the run's limit on turns applies.
  bool ends_on_data = false;
  /// What no turn changes. It runs once before turn 0, unless there is none.
  Steps head;
  Steps body;
};

}  // namespace step

/// A Requirement fails the run unless it holds.
struct PlanStep {
  std::variant<step::Stage, step::Measure, step::Set, Requirement, step::If, step::Loop> action;
};

}  // namespace detc
