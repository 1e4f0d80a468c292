#pragma once

#include <array>
#include <functional>
#include <optional>

#include "backend/emit/elements.h"
#include "frontend/ir/attributes.h"

namespace detc::cpu {

/// The arithmetic of a tiled dot. A *step* is the part of the depth that one lane takes at a time.
/// The defaults are those of a Dot, whose step is an element.
struct DotSteps {
  /// The elements of `a` in a step. Several are the bytes of a `u32`, as each element of `b` is.
  int64_t elements = 1;
  /// The most steps that are summed in registers. Unless the sums are exact, that fixes the bits.
  int64_t longest_run = kChainRun;
  /// What `add` needs beside the sums and the vectors of `b`.
  int spare_registers = 1;
  /// The steps in a turn of the innermost loop.
  int unroll = 2;

  /// Unless empty, it changes the steps of `a` as they are copied.
  std::function<Reg(Reg)> change_a;
  /// Adds the products of a scalar of `a` and a vector of `b`.
  using Add = std::function<Reg(Reg a, Reg b, Reg sums)>;
  Add add = [](Reg a, Reg b, Reg sums) { return fma(a, b, sums); };
  /// The Product, from the sums over the whole depth.
  std::function<Reg(Elements& at, Reg sums)> result = [](Elements&, Reg sums) { return sums + 0; };

  /// For an `add` that is right only if one of its operands is small. A tile in which both have a
  /// large step multiplies them as two halves.
  struct Fallback {
    struct Operand {
      /// Steps are large if any of the integer lanes that this makes of them is above the limit.
      std::function<Reg(Reg)> measure;
      int limit;
      std::function<std::array<Reg, 2>(Reg)> halves;
    };
    Operand a, b;
    Add add_halves;
  };
  std::optional<Fallback> fallback;

  bool are_words() const { return elements > 1; }
};

/// Of a step: all of it, or a half for the fallback.
enum class Part : uint8_t { Whole, FirstHalf, SecondHalf };

}  // namespace detc::cpu
