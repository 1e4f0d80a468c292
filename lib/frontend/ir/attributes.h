#pragma once

#include <cstdint>
#include <variant>

#include "frontend/ir/control_flow.h"
#include "frontend/ir/op.h"
#include "frontend/ir/value_type.h"
#include "target/profile.h"
#include "tensor/checks.h"
#include "tensor/tensor.h"

// In these comments `p` is a position in the result. Axes are never negative. Whatever the
// result's type already tells is not repeated in an attribute. A node's rules need only hold at
// the sizes that meet its graph's requirements.
namespace detc {

/// The orders of addition: see docs/numerics.md.
inline constexpr int64_t kChainRun = 256;
inline constexpr int64_t kLanes = 32;
inline constexpr int64_t kLaneBlock = 1024;
enum class Order : uint8_t { Lanes, Chain };

/// Input: its place among the graph's inputs.
struct InputAttributes {
  int64_t index = 0;
  bool operator==(const InputAttributes&) const = default;
};

/// Size: this, as an `i64` scalar.
struct SizeAttributes {
  Size size;
  bool operator==(const SizeAttributes&) const = default;
};

/// Measure(an `i64` scalar): gives its value to this found dimension. No node reads a Measure, and
/// one whose sizes have the dimension depends on it.
struct MeasureAttributes {
  std::string dim;
  bool operator==(const MeasureAttributes&) const = default;
};

/// Carried(first) lies in a loop, and is `first` in turn 0. The exits lie just outside their
/// region:
///   - Final(carried, next): `next` is `carried` in the next turn. This is it after the last one.
///   - Stacked(row): the row of each turn, on a new first axis, for as many turns as that axis has.
///     A branch counts as a loop of one turn or none.
///   - Joined(a, b): `a` if the region, which is a Then, ran, and `b` if its Else did.
/// Where the shapes of `first`, `next`, `a` or `b` are not the node's, the region's flows make
/// them so.
struct ExitAttributes {
  RegionId region = kTopLevel;
  bool operator==(const ExitAttributes&) const = default;
};

/// Iota: p[axis], converted from `i64`. Concat: the axis joined.
/// ArgMin, ArgMax: the axis removed; the result may have any integer dtype.
struct AxisAttributes {
  int64_t axis = 0;
  bool operator==(const AxisAttributes&) const = default;
};

/// Transpose: result axis i is operand axis axes[i]. Reverse: the axes reversed.
/// Broadcast: operand axis i is result axis axes[i], and has its size or size 1.
struct AxesAttributes {
  Dims axes;
  bool operator==(const AxesAttributes&) const = default;
};

/// Slice: x[start + p * step].
struct SliceAttributes {
  Shape start;
  Dims step;
  bool operator==(const SliceAttributes&) const = default;
};

/// Window: for x of rank r, the result has rank 2r, and result[o..., w...] is
/// x[o * strides + w * dilation]. Convolutions and pooling are dots and reductions over it.
struct WindowAttributes {
  Dims strides, dilation;
  bool operator==(const WindowAttributes&) const = default;
};

/// Pad(x, scalar): x[i] lands at low + i * (interior + 1), if that lies in the result.
struct PadAttributes {
  Shape low;
  Dims interior;
  bool operator==(const PadAttributes&) const = default;
};

/// Maps a position p of a gather's result, or of a scatter's updates, to one in the operand.
/// The node has one integer tensor of starts per entry of `indexed`, all of one shape and dtype.
/// On operand axis a the position is the sum of
///   - starts[j][p[index_axes]], if indexed[j] == a, and
///   - p[follows[a]], unless follows[a] is -1.
/// Gather(x, starts...) clamps each start to [0, limits[j]]. Scatter(x, updates, starts...) drops
/// an update if any of its starts lies outside.
struct Indexing {
  Dims index_axes;  ///< Ascending: the axis of p for each axis of the starts.
  Dims indexed;
  Shape limits;
  Dims follows;
  bool operator==(const Indexing&) const = default;
};

/// Scatter: updates combine in chain order, row-major over `index_axes`. A half-precision Add or
/// Mul keeps `f32` within a slot; elements that get no update keep their bits.
/// RowScatter(x [B, S, W], updates [B, N, W], slots [B, N]) is the Scatter in which update (b, n)
/// goes to row (b, slots[b, n]). Slots are unsigned and at most S, which drops the update. A fourth
/// operand, if there is one, is their ArgSort in `i32`. The result may have any shape of x's size.
struct ScatterAttributes {
  Indexing indexing;
  Combine combine = Combine::Set;
  bool operator==(const ScatterAttributes&) const = default;
};

/// Where a Reduce of Moments stands in a variance of `total` elements.
struct MomentCounts {
  Size total;
  /// The elements that a term stands for. Above 1 the terms are blocks' states, and the operands
  /// are their means and their squares.
  int64_t unit = 1;
  /// Whether each result is the state of one block. The operands are then [outer, blocks, 1024,
  /// inner], whose padding is no term, and the result is [2, outer, blocks, inner]: the squares,
  /// and then the means.
  bool partial = false;
  bool operator==(const MomentCounts&) const = default;
};
inline constexpr int64_t kBlockAxis = 1;

/// Reduce: removes `axes` (ascending). Never on a half dtype: the frontend converts around it.
struct ReduceAttributes {
  Dims axes;
  Combine combine = Combine::Add;
  Order order = Order::Lanes;
  MomentCounts counts;
  bool operator==(const ReduceAttributes&) const = default;
};

/// Dot(a [B, M, K], b [B, K, N]) gives [B, M, N]. Under `Portable` all three have one dtype, which
/// is not a half. Under another profile the operands have one half dtype, and the result is `f32`.
struct DotAttributes {
  Profile profile = Profile::Portable;
  bool operator==(const DotAttributes&) const = default;
};

/// The products of bytes. A *word* is a `u32` that holds the bytes of four steps along K, the first
/// in its lowest bits.
///
/// ByteDot(a [B, M, K], b [B, K / 4, N], b_sums [B, 1, N]) gives the wrapping `i32` sums of
/// products. `a` is `i8` or `u8`, and `b` is words of signed bytes. `b_sums` must be the `i32` sums
/// of b's columns: with them a kernel can shift `a` to the sign that its instructions take.
///
/// BlockDot(a [B, M, K], b, a_scales [B, M, T], b_scales [B, T, N], a_sums [B, M, T], optional
/// b_offsets [B, T, N]) gives `f32` [B, M, N], by the steps in docs/quantization.md. There are
/// T = K / block terms, and K is fixed and at most kChainRun². `a` is `i8` above -128, `a_sums`
/// must be the `i32` sums of its blocks, and the rest are `f32`. `b` holds the codes plus `zero`:
/// as `i8` or `u8` [B, K, N], or, as kernels need it, in words of unsigned bytes [B, K / 4, N].
struct ByteDotAttributes {
  /// No byte of b's words has a greater magnitude.
  int most = 255;
  /// Of a BlockDot, whose `block` is 16 or 32.
  int zero = 0;
  int block = 0;
  bool operator==(const ByteDotAttributes&) const = default;
};

/// Attention(q [B, H, T, D], k [B, Hkv, S, D], v [B, Hkv, S, Dv], optional mask [B, H, T, S]):
/// see docs/attention.md. No size is fixed at 0, and any of the mask's may be 1. The operands have
/// one dtype, which is a half unless the profile is `Portable`. The result is rounded to its own
/// dtype.
struct AttentionAttributes {
  double scale = 1;
  bool causal = false;
  Profile profile = Profile::Portable;
  /// The result is [B, H, T, Dv], transposed by this. Dv stays last.
  Dims perm = {0, 1, 2, 3};
  bool operator==(const AttentionAttributes&) const = default;
};

/// Scan: inclusive and forward, in chain order. Never on a half dtype.
struct ScanAttributes {
  int64_t axis = 0;
  Combine combine = Combine::Add;
  bool operator==(const ScanAttributes&) const = default;
};

/// ArgSort: the stable order of the last axis, in any integer dtype.
struct SortAttributes {
  bool descending = false;
  /// Unless 0, the keys are unsigned and known to fit this many bits.
  int key_bits = 0;
  bool operator==(const SortAttributes&) const = default;
};

/// A Constant holds its Tensor. Check(x, optional where) holds a CheckSpec: it is x, and fails the
/// run if an element for which `where` holds is out of range. These have no attributes:
///   - Philox(key [S], subsequence [S], offset [S]), all `u64`, giving `u32` [S, N]: element
///     (s, n) is word offset[s] + n of stream s;
///   - DynamicUpdateSlice(x, update, a scalar start per axis), which clamps its starts;
///   - TopK(x), the `i32` indices of the largest along the last axis, largest first.
using Attributes =
    std::variant<std::monostate, InputAttributes, Tensor, SizeAttributes, AxisAttributes,
                 AxesAttributes, SliceAttributes, WindowAttributes, PadAttributes, Indexing,
                 ScatterAttributes, ReduceAttributes, DotAttributes, ByteDotAttributes,
                 AttentionAttributes, ScanAttributes, SortAttributes, CheckSpec, MeasureAttributes,
                 ExitAttributes>;

}  // namespace detc
