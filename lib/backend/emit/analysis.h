#pragma once

#include <vector>

#include "opt/kernel/kernel.h"

// What schedules ask about a kernel.
namespace detc {

/// The expressions that `roots` need, themselves included, in the kernel's order.
std::vector<ExprId> needed_by(const Kernel& kernel, const std::vector<ExprId>& roots);

/// Its value where each range is at its upper bound.
int64_t at_largest_sizes(const Size& size);
/// The index at one position. Where ranges decide whether it has wrapped around by then, it is as
/// at the largest sizes.
Index index_at(const Index& index, const Position& position);
/// How far a load's index moves with the first step along `axis`. Data counts as far, and
/// a stride that depends on sizes as the most that it can be, or 2 if that is less.
int64_t stride_along(const Kernel& kernel, const Expr& load, int axis);
/// Among the loads that `roots` need: how many are contiguous along `axis`, less how many jump.
int contiguity(const Kernel& kernel, const std::vector<ExprId>& roots, int axis);

/// The longest divisor of the axis's extent along which no index wraps around.
Size straight_run(const Kernel& kernel, int axis);
/// The size of the widest dtype that moves to or from memory along `axis`.
int widest_access(const Kernel& kernel, int axis);
/// A rough count of the instructions that one expression takes.
int64_t cost_of(const Expr& expr);
int64_t cost_per_element(const Kernel& kernel);

/// The Product of a Dot kernel.
ExprId product_of(const Kernel& kernel);

/// Whether every index of the kernel is an `i32` value.
bool indexes_with_32_bits(const Kernel& kernel);
/// At the largest sizes.
int64_t count_flops(const Kernel& kernel);

}  // namespace detc
