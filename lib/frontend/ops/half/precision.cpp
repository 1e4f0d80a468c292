#include "frontend/ops/half/precision.h"

namespace detc {
namespace {

constexpr int kMaxViews = 8;
/// Rounding all of a tensor pays if a slice keeps at least this part of it, as Q does of QKV.
constexpr int64_t kLeastSlicedPart = 8;

bool is_computed(Value x, int views) {
  if (is_view(x.op()) && views < kMaxViews) return is_computed(x[0], views + 1);
  return x.op() != Op::Input && x.op() != Op::Constant;
}

bool rounds_before(Value view) {
  if (view.op() == Op::Slice) {
    return is_computed(view, 0) &&
           view.type().elements().high() >= view[0].type().elements().high() / kLeastSlicedPart;
  }
  return view.op() == Op::Reshape || view.op() == Op::Transpose || view.op() == Op::Broadcast ||
         view.op() == Op::Reverse;
}

/// Rounds above x's views, where the kernel that computes x can do it.
Value rounded(Value x, DType half, int views) {
  if (views == kMaxViews || !rounds_before(x)) return convert(x, half);
  return x.builder().add(x.op(), {half, x.shape()}, {rounded(x[0], half, views + 1)},
                         x.node().attributes);
}

}  // namespace

Value dot_operand(Value x) {
  const std::optional<DType> half = x.builder().precision().half;
  return half && x.dtype() == DType::F32 ? rounded(x, *half, 0) : x;
}

}  // namespace detc
