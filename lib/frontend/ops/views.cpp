#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"

namespace detc {
namespace {

using enum AttributeKind;

Results lower_reshape(const Call& call) {
  const Dims& given = call.get<Dims>("shape");
  const int64_t elements = call[0].type().elements();
  if (std::ranges::count(given, -1) > 1) fail("only one size of \"shape\" may be -1");
  const int64_t open = place_of(given, -1);
  const bool has_open = open < std::ssize(given);
  Dims shape = has_open ? with_entry(given, open, 1) : given;
  check_shape(shape);
  if (has_open) {
    if (product(shape) == 0) fail("the size -1 could be anything, since another size is 0");
    shape[open] = elements / product(shape);
  }
  if (product(shape) != elements) {
    fail("reshape cannot put ", elements, " elements into the shape [", join(given), ']',
         has_open ? "" : cat(", which holds ", product(shape)));
  }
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
  const Dims& shape = call.get<Dims>("shape");
  check_shape(shape);
  if (!call.has("dims")) return broadcast_to(x, shape);
  const Dims axes = call.axes("dims", std::ssize(shape));
  if (std::ssize(axes) != x.rank()) {
    fail("\"dims\" needs one entry per axis of x: ", x.rank(), ", not ", axes.size());
  }
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (x.shape()[i] == 1 || x.shape()[i] == shape[axes[i]]) continue;
    fail("axis ", i, " of x has size ", x.shape()[i], ", which does not broadcast to size ",
         shape[axes[i]], " on axis ", axes[i], " of the result");
  }
  return broadcast(x, shape, axes);
}

Results lower_slice(const Call& call) {
  const Value x = call[0];
  const Dims start = call.per_axis("start", x.rank(), 0);
  const Dims stop = call.per_axis("stop", x.rank(), 0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (start[axis] <= stop[axis] && stop[axis] <= x.shape()[axis]) continue;
    fail("slice needs start <= stop <= size, and axis ", axis, " has start ", start[axis],
         ", stop ", stop[axis], " and size ", x.shape()[axis]);
  }
  return slice(x, start, stop, call.per_axis("step", x.rank(), 1));
}

Results lower_concat(const Call& call) {
  const Dims& first = call[0].shape();
  const int64_t axis = call.axis("axis", call[0].rank());
  Dims shape = with_entry(first, axis, 0);
  for (size_t i = 0; i < call.operands().size(); ++i) {
    const Dims& part = call[i].shape();
    if (part.size() != first.size() || with_entry(part, axis, first[axis]) != first) {
      fail("concat needs shapes that differ only on axis ", axis, ": ", call.label(0), " is ",
           call[0].type(), " and ", call.label(i), " is ", call[i].type());
    }
    shape[axis] += part[axis];
    check_elements(shape);
  }
  return concat(call.operands(), axis);
}

Results lower_pad(const Call& call) {
  const int64_t rank = call[0].rank();
  if (call[1].rank() != 0) fail("pad needs a scalar value, not ", call[1].type());
  const Dims low = call.per_axis("low", rank, -kMaxElements);
  const Dims high = call.per_axis("high", rank, -kMaxElements);
  return checked_pad(call[0], call[1], low, high, call.per_axis("interior", rank, 0));
}

Results lower_reverse(const Call& call) {
  return reverse(call[0], call.axes("axes", call[0].rank()));
}

Results lower_iota(const Call& call) {
  const TensorType type{call.get<DType>("dtype"), call.get<Dims>("shape")};
  check_shape(type.shape);
  return call.builder().iota(type, call.axis("axis", type.rank()));
}

}  // namespace

std::vector<OpSpec> view_ops() {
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
  };
}

}  // namespace detc
