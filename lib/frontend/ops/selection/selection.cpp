#include "frontend/ops/selection/selection.h"

#include "frontend/ir/axes.h"
#include "frontend/ops/limits.h"
#include "frontend/ops/selection/steps.h"
#include "frontend/ops/sizes.h"

namespace detc {
namespace selection {
namespace {

Results lower_nonzero(const Call& call) {
  Builder& builder = call.builder();
  const Shape& shape = call[0].shape();
  Size longest = 0;
  for (const Size& size : shape) longest = max(longest, size);
  const DType dtype = result_dtype(call, longest - 1);
  const Found count = result_axis(call, 1, {0, product(shape).high()});
  if (is_empty(shape)) return builder.splat({dtype, {std::ssize(shape), 0}}, 0);

  Value rest = unsqueezed(places_of(flattened(convert(call[0], DType::Bool)), count), 0);
  if (shape.empty()) return builder.splat({dtype, {0, rest.shape()[1]}}, 0);
  std::vector<Value> rows(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    const Value outer = rest / shape[axis];
    rows[axis] = convert(rest - outer * shape[axis], dtype);
    rest = outer;
  }
  rows[0] = convert(rest, dtype);
  return concat(rows, 0);
}

Results lower_compress(const Call& call) {
  const Value x = call[0];
  const int64_t axis = call.axis("axis", x.rank());
  const Shape length = equated(call.builder(), call[1].shape(), {x.shape()[axis]}, [&] {
    return cat("compress needs a condition of rank 1, with a flag for each of the ",
               x.shape()[axis], " places on axis ", axis);
  });
  const Found count = result_axis(call, axis, {0, length[0].high()});
  if (is_empty(length)) return conform(x, with_entry(x.shape(), axis, 0));
  return take(x, places_of(conform(call[1], length), count), axis);
}

/// `own`, and those that `result_axis` reads.
std::vector<AttributeSpec> with_bound(std::vector<AttributeSpec> own) {
  own.push_back(defaulted("max", AttributeKind::Size));
  own.push_back(defaulted("label", AttributeKind::Text));
  return own;
}

}  // namespace

std::string name_of(const Call& call) {
  const std::vector<std::string>& names = call.builder().names();
  return names.empty() || names[0].empty() ? std::string(call.op()) : names[0];
}

Found result_axis(const Call& call, int64_t axis, DimRange range) {
  const std::string label = call.has("label") ? call.get<std::string>("label") : name_of(call);
  Found found{cat(name_of(call), '.', axis),
              {range, cat("axis ", axis, " of ", quote(label)), label}};
  if (!call.has("max")) return found;
  if (is_open_bound(call.size("max"))) {
    found.dim.range.high = kMaxElements + 1;
    return found;
  }
  const int64_t most = call.size("max").fixed();
  if (most < 1) fail("\"max\" must be at least 1, not ", most);
  // A range of one size would not be measured.
  if (most < range.high) found.dim.range = {std::min(range.low, most - 1), most};
  return found;
}

DType result_dtype(const Call& call, const Size& most) {
  const DType dtype = call.get<DType>("dtype");
  if (!is_integer(dtype)) fail("\"dtype\" must be an integer dtype, not ", dtype);
  if (size_of(dtype) < 8) {
    call.require(most <= sizes_held_by(dtype).high, dtype, " cannot hold the number ", most);
  }
  return dtype;
}

}  // namespace selection

std::vector<OpSpec> selection_ops() {
  using enum AttributeKind;
  using enum Domain;
  const AttributeSpec dtype = defaulted("dtype", Type, DType::I32);
  return {
      {"nonzero", Any, {{"x"}}, selection::with_bound({dtype}), selection::lower_nonzero},
      {"compress",
       Any,
       {{"x"}, {"condition", Role::Condition}},
       selection::with_bound({defaulted("axis", Axis, 0)}),
       selection::lower_compress},
      {"unique",
       Any,
       {{"x"}},
       selection::with_bound({defaulted("axis", Axis), defaulted("sorted", Flag, true), dtype}),
       selection::lower_unique},
      {"non_max_suppression",
       Floats,
       {{"boxes"},
        {"scores"},
        {"per_class", Role::Index},
        {"iou_threshold"},
        {.name = "score_threshold", .optional = true}},
       selection::with_bound({defaulted("centered", Flag, false), dtype}),
       selection::lower_non_max_suppression},
  };
}

}  // namespace detc
