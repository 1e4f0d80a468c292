#pragma once

#include "frontend/ir/builder.h"

// What the matrix products share, and the builders of those of bytes: see `ByteDotAttributes`.
namespace detc {

inline constexpr int64_t kWordBytes = 4;
/// The elements of a row of activations that share a scale.
inline constexpr int64_t kActivationBlock = 32;
inline constexpr int64_t kMaxBlockDotDepth = kChainRun * kChainRun;

constexpr bool is_byte(DType dtype) { return dtype == DType::I8 || dtype == DType::U8; }

/// The places of the operands of a ByteDot, and of a BlockDot.
namespace byte_dot_operand {
inline constexpr int kA = 0, kB = 1, kBSums = 2;
}
namespace block_dot_operand {
inline constexpr int kA = 0, kB = 1, kAScales = 2, kBScales = 3, kASums = 4, kBOffsets = 5;
}

/// Whether a product's operand is [B, M, steps], and not [B, steps, N].
constexpr bool is_left_operand(Op op, size_t operand) {
  return op == Op::BlockDot ? operand % 2 == 0 : operand == 0;
}

/// The steps along K that one element of a product's operand stands for, or 0 for all of them.
int64_t steps_of(const Node& product, size_t operand, DType dtype);

/// Bytes [B, K, N], with K a multiple of 4, as words [B, K / 4, N].
Value words_of(Value bytes);

Value byte_dot(Value a, Value b, Value b_sums, int most);
Value block_dot(const std::vector<Value>& operands, ByteDotAttributes attributes);

}  // namespace detc
