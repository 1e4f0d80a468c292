#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"

namespace detc {
namespace {

Results lower_reshape(const Call& call) {
  const Shape given = call.sizes("shape");
  const Size elements = call[0].type().elements();
  if (std::ranges::count(given, Size(-1)) > 1) fail("only one size of \"shape\" may be -1");
  const int64_t open = std::ranges::find(given, Size(-1)) - given.begin();
  const bool has_open = open < std::ssize(given);
  Shape shape = has_open ? with_entry(given, open, 1) : given;
  check_shape(call.builder(), shape);
  if (has_open) {
    for (const Size& size : shape) {
      call.require(size >= 1, "the size -1 could be anything, since another size is 0");
    }
    const Size others = product(shape), common = gcd(elements, others);
    // What both have is not 0, and cancels, so that b*n / (4*b) is n/4.
    const bool cancels = divides(common, elements) && divides(common, others);
    shape[open] = cancels ? (elements / common) / (others / common) : elements / others;
  }
  call.builder().require(same_size(elements, product(shape)), [&] {
    return cat("reshape cannot put ", elements, " elements into the shape [", join(given), ']',
               has_open ? "" : cat(", which holds ", product(shape)));
  });
  return reshape(call[0], shape);
}

Results lower_transpose(const Call& call) {
  const Dims perm = call.axes("perm", call[0].rank());
  if (std::ssize(perm) != call[0].rank()) {
    fail("\"perm\" needs one entry per axis: ", call[0].rank(), ", not ", perm.size());
  }
  return transpose(call[0], perm);
}

Results lower_broadcast(const Call& call) {
  const Value x = call[0];
  const Shape shape = call.sizes("shape");
  check_shape(call.builder(), shape);
  if (!call.has("dims")) return broadcast_to(x, shape);
  const Dims axes = call.axes("dims", std::ssize(shape));
  if (std::ssize(axes) != x.rank()) {
    fail("\"dims\" needs one entry per axis of x: ", x.rank(), ", not ", axes.size());
  }
  Shape own = x.shape();
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (own[i] == 1) continue;
    equated(call.builder(), own[i], shape[axes[i]], [&] {
      return cat("axis ", i, " of x has size ", own[i], ", which does not broadcast to size ",
                 shape[axes[i]], " on axis ", axes[i], " of the result");
    });
    own[i] = shape[axes[i]];
  }
  return broadcast(conform(x, own), shape, axes);
}

Results lower_slice(const Call& call) {
  const Value x = call[0];
  const Shape start = call.per_axis("start", x.rank(), 0);
  const Shape stop = call.per_axis("stop", x.rank(), 0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    for (const Condition& order : {start[axis] <= stop[axis], stop[axis] <= x.shape()[axis]}) {
      call.require(order, "slice needs start <= stop <= size, and axis ", axis, " has start ",
                   start[axis], ", stop ", stop[axis], " and size ", x.shape()[axis]);
    }
  }
  return slice(x, start, stop, call.fixed_per_axis("step", x.rank(), 1));
}

Results lower_concat(const Call& call) {
  const int64_t axis = call.axis("axis", call[0].rank());
  std::vector<Value> parts = call.operands();
  const auto reason = [&](size_t i) {
    return cat("concat needs shapes that differ only on axis ", axis, ": ", call.label(0), " is ",
               call[0].type(), " and ", call.label(i), " is ", call[i].type());
  };
  Shape shape = with_entry(call[0].shape(), axis, 0);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].rank() != call[0].rank()) fail(reason(i));
    shape = equated(call.builder(), shape, with_entry(parts[i].shape(), axis, shape[axis]),
                    [&] { return reason(i); });
    shape[axis] += parts[i].shape()[axis];
    check_elements(shape);
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = required_as(parts[i], with_entry(shape, axis, parts[i].shape()[axis]),
                           [&] { return reason(i); });
  }
  return concat(parts, axis);
}

Results lower_pad(const Call& call) {
  const int64_t rank = call[0].rank();
  if (call[1].rank() != 0) fail("pad needs a scalar value, not ", call[1].type());
  const Shape low = call.per_axis("low", rank, -kMaxElements);
  const Shape high = call.per_axis("high", rank, -kMaxElements);
  return checked_pad(call[0], call[1], low, high, call.fixed_per_axis("interior", rank, 0));
}

Results lower_reverse(const Call& call) {
  return reverse(call[0], call.axes("axes", call[0].rank()));
}

Results lower_iota(const Call& call) {
  const ValueType type{call.get<DType>("dtype"), call.sizes("shape")};
  check_shape(call.builder(), type.shape);
  return call.builder().iota(type, call.axis("axis", type.rank()));
}

Results lower_size(const Call& call) { return call.builder().size(call.size("value")); }

}  // namespace

std::vector<OpSpec> view_ops() {
  using enum AttributeKind;
  using enum Domain;
  return {
      {"reshape", Any, {{"x"}}, {{"shape", Sizes}}, lower_reshape},
      {"transpose", Any, {{"x"}}, {{"perm", Axes}}, lower_transpose},
      {"broadcast", Any, {{"x"}}, {{"shape", Sizes}, defaulted("dims", Axes)}, lower_broadcast},
      {"slice",
       Any,
       {{"x"}},
       {{"start", Sizes}, {"stop", Sizes}, defaulted("step", Sizes)},
       lower_slice},
      {"concat", Any, {{"x"}, {"others", Role::Data, true}}, {{"axis", Axis}}, lower_concat},
      {"pad",
       Any,
       {{"x"}, {"value"}},
       {{"low", Sizes}, {"high", Sizes}, defaulted("interior", Sizes)},
       lower_pad},
      {"reverse", Any, {{"x"}}, {{"axes", Axes}}, lower_reverse},
      {"iota",
       Any,
       {},
       {{"dtype", Type}, {"shape", Sizes}, defaulted("axis", Axis, 0)},
       lower_iota},
      {"size", Any, {}, {{"value", Size}}, lower_size},
  };
}

}  // namespace detc
