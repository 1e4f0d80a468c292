#pragma once

#include <functional>
#include <vector>

#include "backend/emit/elements.h"
#include "frontend/ir/attributes.h"

namespace detc::cpu {

/// The arithmetic of a tiled dot. A *step* is the part of the depth that one lane takes at a time.
/// The defaults are those of a Dot, whose step is an element.
struct DotSteps {
  /// The elements of `a` in a step. Several are the bytes of a `u32`, as each element of `b` is.
  int64_t elements = 1;
  /// The registers that a step of either operand becomes. They are multiplied in pairs.
  int parts = 1;
  /// The most steps that are summed in registers. Unless the sums are exact, that fixes the bits.
  int64_t longest_run = kChainRun;
  /// What `add` needs beside the sums and the vectors of `b`.
  int spare_registers = 1;

  /// Makes the parts of an operand's steps. An empty one leaves them as they are.
  using Form = std::function<std::vector<Reg>(Reg)>;
  Form left, right;
  /// Adds the products of a scalar part of `a` and a vector part of `b`.
  std::function<Reg(Reg a, Reg b, Reg sums)> add = [](Reg a, Reg b, Reg sums) {
    return fma(a, b, sums);
  };
  /// The Product, from the sums over the whole depth.
  std::function<Reg(Elements& at, Reg sums)> result = [](Elements&, Reg sums) { return sums + 0; };

  bool are_words() const { return elements > 1; }
};

}  // namespace detc::cpu
