#pragma once

#include <functional>
#include <string>
#include <vector>

#include "frontend/ir/graph.h"
#include "opt/kernel/index.h"

// Fusion's result, and all that a back end sees of the graph: for each kernel, a hero that picks
// the schedule, and a program that computes single elements. Index variable `a` is the kernel's
// axis `a`.
namespace detc {

/// An expression's place in `Kernel::exprs`.
using ExprId = int;

struct Expr {
  enum class Kind : uint8_t {
    Constant,  ///< The element with these `bits`.
    Position,  ///< The value of `index`.
    Within,    ///< Whether 0 <= index < extent.
    Load,      ///< Element `index` of `parameter`. Anything, where an operand is false.
    Apply,     ///< The elementwise `op`. Only Convert, Bitcast and Select take or give halves.
               ///< Or Philox, whose stream's word number `index` it is, counted from the offset.
    /// The operands, combined along the axis kTerm. For Moments, `total` and `unit` are those of
    /// `MomentCounts`, and `index` is the row's block.
    Reduce,
    Mean,  ///< The mean that the operand, a Reduce of Moments, found.
    /// The hero's sum of products along the axis kDepth. Its operands are the op's, each at the
    /// element that this step along kDepth lies in.
    Product,
  };
  Kind kind = Kind::Constant;
  DType dtype = DType::F32;
  std::vector<ExprId> operands;
  Index index;
  // Each of these belongs to one kind, and keeps its default in the others.
  uint64_t bits = 0;
  Size extent;
  int parameter = 0;
  Op op = Op::Input;
  Combine combine = Combine::Add;
  Size total;
  int64_t unit = 1;
  /// Bit `a` is set if the value depends on axis `a`.
  uint64_t axes = 0;

  bool varies_with(int axis) const { return (axes >> axis & 1) != 0; }
  bool operator==(const Expr&) const = default;
  /// An order for sorting.
  std::strong_ordering operator<=>(const Expr& other) const;
};

struct Store {
  int parameter = 0;
  Index index;
  ExprId value = 0;
  uint64_t axes = 0;  ///< Those of `index`.

  bool varies_with(int axis) const { return (axes >> axis & 1) != 0; }
};

struct Parameter {
  NodeId node = 0;
  DType dtype = DType::F32;
  Size elements;
  bool writes = false;
};

enum class Hero : uint8_t {
  Loop,       ///< One axis, kElement.
  Reduction,  ///< Axes kRow and kTerm. Reductions may depend on each other, within a row.
  // These have the axes kBatch, kM, kN and kDepth, and one Product.
  Dot,
  ByteDot,
  BlockDot,
  // In the rest, axis `i` counts the elements of the op's operand `i`, and the schedule writes
  // parameter 0 itself.
  Attention,
  Scan,
  ArgSort,
  TopK,
  Scatter,
  RowScatter,
};

/// Whether the kernel's `stores` say what it writes, so that work on its result can join it.
constexpr bool has_stores(Hero hero) { return hero <= Hero::BlockDot; }
constexpr bool is_product(Hero hero) { return hero >= Hero::Dot && hero <= Hero::BlockDot; }

inline constexpr int kElement = 0;
inline constexpr int kRow = 0, kTerm = 1;
inline constexpr int kBatch = 0, kM = 1, kN = 2, kDepth = 3;

struct Kernel {
  Hero hero = Hero::Loop;
  Shape extents;
  std::vector<Parameter> parameters;
  /// Operands come before their users.
  std::vector<Expr> exprs;
  std::vector<Store> stores;
  /// Of a Reduction.
  Order order = Order::Lanes;
  /// Of a Dot. Unless it is Portable, the Product is an `f32` and its operands are halves.
  Profile profile = Profile::Portable;
  /// Of a ByteDot or a BlockDot.
  ByteDotAttributes bytes;

  /// Of a hero without stores: its node, and its operands' types and elements. An empty operand's
  /// is a zero.
  Node node;
  std::vector<ValueType> operand_types;
  std::vector<ExprId> operands;

  /// The source graph's nodes that it computes, in whole or part.
  std::vector<std::string> names;

  /// Whether it shares the launch of the kernel before it, of which it is independent.
  bool beside_previous = false;

  /// Parameter 0 starts with an operand's elements, and each is loaded only to be replaced.
  bool in_place = false;
  /// See `Launch::alias_copy`.
  bool alias_copy = false;

  const Expr& operator[](ExprId id) const { return exprs[id]; }
  Index axis(int axis) const { return Index::variable(axis, extents[axis]); }
};

/// The operands of `expr`, and the expressions that its index reads.
std::vector<ExprId> dependencies(const Expr& expr);
/// The axes that `index` depends on, as a mask.
uint64_t axes_of(const Kernel& kernel, const Index& index);

/// The ranged dimensions that its code needs the sizes of.
DimRanges dims_of(const Kernel& kernel);

/// Whether the kernel is a GEMM, a convolution or a draw of random numbers.
bool is_stream_candidate(const Kernel& kernel);

/// Equal for two kernels exactly when one function can serve both. It holds no user's text.
std::string to_string(const Kernel& kernel);

}  // namespace detc
