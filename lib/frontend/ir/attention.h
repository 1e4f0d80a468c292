#pragma once

#include <cstdint>
#include <numbers>

#include "frontend/ir/attributes.h"

// The constants and sizes of Op::Attention: see docs/attention.md.
namespace detc {

/// The keys in a block.
inline constexpr int kAttentionBlock = 64;

/// 2^r = 1 + r P(r) within 1.02e-4, for |r| <= 1/2: for weights that are then rounded to a half.
inline constexpr float kShortExp2[] = {0x1.62f5fcp-1f, 0x1.f00c6ap-3f, 0x1.c2a1eap-5f};

/// What turns q·k into a power of two.
inline double score_factor(const AttentionAttributes& attributes) {
  return attributes.scale * std::numbers::log2e;
}

/// A group is one key head of one batch. Its rows are the queries of all heads that read it.
struct AttentionShape {
  AttentionShape(const Shape& q, const Shape& v)
      : result{q[0], q[1], q[2], v[3]},
        groups(v[0] * v[1]),
        rows(q[1] / v[1] * q[2]),
        queries(q[2]),
        keys(v[2]),
        depth(q[3]),
        columns(v[3]) {}

  Size blocks() const { return ceil_div(keys, kAttentionBlock); }

  /// [B, H, T, Dv]. Once that is transposed, the node may have any shape of its size.
  Shape result;
  Size groups, rows;
  Size queries, keys, depth, columns;  ///< T, S, D and Dv.
};

}  // namespace detc
