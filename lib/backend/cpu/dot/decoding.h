#pragma once

#include <optional>

#include "opt/kernel/kernel.h"

namespace detc::cpu {

/// The positions along the depth, from any multiple of their number on, at which a load of a
/// product's operand gives one element. A power of two, up to a run.
int64_t depth_of_element(const Kernel& kernel, const Expr& load);

/// The loops that suit an operand whose codes are packed in words.
struct Decoding {
  /// Unrolled, this many steps share a word, and their shifts are constants.
  int64_t word_steps;
  /// This many share their scales too, and the like.
  int64_t block_steps;
};

/// Nothing unless the operand is decoded from words that hold several steps each. A step is
/// `step_depth` positions.
std::optional<Decoding> decoding_of(const Kernel& kernel, ExprId operand, int64_t step_depth);

}  // namespace detc::cpu
