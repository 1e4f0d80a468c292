#include "opt/passes/bytes/centred.h"

#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "frontend/ir/scalar.h"

namespace detc {
namespace {

constexpr int kMostViews = 12;

bool has_one_source(Op op) { return op >= Op::Reshape && op <= Op::Window; }

Value same_view(Value view, Value x) {
  return view.builder().add(view.op(), {x.dtype(), view.shape()}, {x}, view.node().attributes);
}

/// The number that `v` repeats, or else `v`.
Value compacted(Value v) {
  Value source = v;
  for (int views = 0; views < kMostViews && has_one_source(source.op()); ++views) {
    if (source.type().elements() == 1) break;
    source = source[0];
  }
  return source.type().elements() == 1 ? reshape(source, {}) : v;
}

/// A scalar in the byte dtype, if that surely holds it.
std::optional<Value> as_byte(Value scalar, DType dtype) {
  Value v = scalar;
  if (v.op() == Op::Reshape) v = v[0];
  if (v.op() == Op::Convert && v[0].dtype() == dtype) return reshape(v[0], {});
  if (v.op() == Op::Convert && is_byte(v[0].dtype())) v = compacted(v[0]);
  const std::optional<uint64_t> bits = splat_bits(v.op() == Op::Reshape ? v[0] : v);
  if (!bits) return std::nullopt;
  const double number = number_of(*bits, v.dtype());
  if (number_of(bits_of(number, dtype), dtype) != number) return std::nullopt;
  return v.builder().filled({dtype, {}}, number);
}

/// Zeros around a centred value are its zero point around its codes.
std::optional<Centred> padded(Value pad, const Centred& x) {
  const DType dtype = x.codes.dtype();
  if (splat_bits(pad[1]) != 0 || (x.zero && x.zero->rank() != 0)) return std::nullopt;
  const std::optional<Value> filler =
      x.zero ? as_byte(*x.zero, dtype) : pad.builder().splat({dtype, {}}, 0);
  if (!filler) return std::nullopt;
  return Centred{
      pad.builder().add(Op::Pad, {dtype, pad.shape()}, {x.codes, *filler}, pad.node().attributes),
      x.zero};
}

std::optional<Centred> as_centred(Value v, int views) {
  if (v.op() == Op::Convert && is_byte(v[0].dtype())) return Centred{v[0]};
  if (v.op() == Op::Constant) return Centred{v};
  const bool shifts = v.op() == Op::Sub || (v.op() == Op::Add && splat_bits(v[1]));
  const bool passes = shifts || v.op() == Op::Pad || has_one_source(v.op());
  if (!passes || views == kMostViews) return std::nullopt;
  const std::optional<Centred> x = as_centred(v[0], views + 1);
  if (!x) return std::nullopt;
  if (v.op() == Op::Pad) return padded(v, *x);
  if (shifts && x->zero) return std::nullopt;
  if (v.op() == Op::Sub) return Centred{x->codes, compacted(v[1])};
  if (const std::optional<uint64_t> offset = shifts ? splat_bits(v[1]) : std::nullopt) {
    return Centred{x->codes, v.builder().splat({v.dtype(), {}}, -*offset & bit_mask(v.dtype()))};
  }
  return Centred{same_view(v, x->codes),
                 x->zero && x->zero->rank() != 0 ? same_view(v, *x->zero) : x->zero};
}

/// The axes of a Reshape along which its operand's `axis` may change.
Dims reshaped_axes(Value v, int64_t axis) {
  const Size low = strides_of(v[0].shape())[axis], high = low * v[0].shape()[axis];
  const Shape strides = strides_of(v.shape());
  Dims axes = axis_range(0, v.rank());
  std::erase_if(axes, [&](int64_t own) {
    return divides(high, strides[own]) || divides(strides[own] * v.shape()[own], low);
  });
  return axes;
}

/// The axes of a view along which its operand's `axis` may change.
Dims axes_over(Value view, int64_t axis) {
  switch (view.op()) {
    case Op::Reshape: return reshaped_axes(view, axis);
    case Op::Transpose: return {place_of(view.get<AxesAttributes>().axes, axis)};
    case Op::Broadcast: return {view.get<AxesAttributes>().axes[axis]};
    case Op::Window: return {axis, view[0].rank() + axis};
    default: return {axis};
  }
}

Dims varying_axes(Value v, int views) {
  Dims axes;
  if (views == 2 * kMostViews || !(has_one_source(v.op()) || v.op() == Op::Convert)) {
    axes = axis_range(0, v.rank());
  } else {
    for (const int64_t axis : varying_axes(v[0], views + 1)) {
      for (const int64_t own : axes_over(v, axis)) {
        if (!has_axis(axes, own)) axes.push_back(own);
      }
    }
  }
  std::erase_if(axes, [&](int64_t axis) { return v.shape()[axis] == 1; });
  return axes;
}

}  // namespace

std::optional<Centred> as_centred(Value v) { return as_centred(v, 0); }

bool is_level_along(Value v, int64_t axis) { return !has_axis(varying_axes(v, 0), axis); }

}  // namespace detc
