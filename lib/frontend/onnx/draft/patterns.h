#pragma once

#include "frontend/onnx/draft/draft.h"

// Questions about how a term was computed.
namespace detc::onnx {

/// Bounds each search along a chain of ops, so that a long chain imports in linear time.
inline constexpr size_t kMostSteps = 24;

inline const Draft::Entry& entry(Term x) { return x.draft()[x]; }
inline Term operand(Term x, size_t place) { return entry(x).operands[place]; }
/// Whether x is the result of one of these ops.
bool is(Term x, std::initializer_list<std::string_view> ops);
/// It may still depend on ranges, as it is constant at any one of their sizes.
inline bool is_constant(Term x) { return x.draft().input_behind(x) == nullptr; }

/// The float that `x` comes from by these ops of one operand.
Term before(Term x, std::initializer_list<std::string_view> ops);
/// The value that `x` is an exact copy of.
Term unwidened(Term x);

/// The value of a constant that has one element.
std::optional<double> number(Term x);
/// Of a power whose exponent is such a constant.
std::optional<double> exponent_of(Term x);
inline bool is_root(Term x) { return is(x, {"sqrt"}) || exponent_of(x) == 0.5; }

/// The largest finite value of a float dtype.
double largest(DType dtype);
/// Whether it is the upper bound of a Clip that gives none, which hides an infinity in operand 2.
bool is_default_bound(Term x);
/// Whether a lowering chose here between a usual value, operand 1, and one for rows that overflow.
bool is_guard(Term x);

/// In ascending order.
Dims axes_of(Term reduction);
/// x's shape with these axes reduced to size 1.
Shape kept_shape(Term x, const Dims& axes);

}  // namespace detc::onnx
