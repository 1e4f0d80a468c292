#pragma once

#include "backend/emit/frame.h"

// How CPU kernels treat tensors that the caches do not hold.
namespace detc::cpu {

/// Whether a schedule that writes a parameter in order, `width` elements at a time, should use
/// `store_streaming`: the tensor is too large to be in a cache when it is next read.
bool should_stream(const Kernel& kernel, int parameter, int width);

/// Asks for the lines of `count` elements of a parameter, from `index` at `position` on. The
/// position may lie past its extents. An index that depends on data is skipped.
void prefetch_at(Frame& frame, int parameter, const Index& index, const Position& position,
                 int64_t count, int cache_level = 2);

/// Whether `expr` is a load that is contiguous along `axis`, and whose index depends on no data.
bool is_predictable_load(const Kernel& kernel, const Expr& expr, int axis);
/// Asks for the line of one element, whose index depends on no data.
void prefetch_element(Frame& frame, int parameter, const Index& index, const Position& position);

/// The loads that `roots` need which are contiguous along `axis`.
std::vector<const Expr*> streams_along(const Kernel& kernel, const std::vector<ExprId>& roots,
                                       int axis);

}  // namespace detc::cpu
