#include "frontend/control/loop.h"
#include "frontend/ir/axes.h"
#include "frontend/ops/limits.h"
#include "frontend/ops/selection/steps.h"

// A stable sort puts equal rows side by side, in runs that each start with a first occurrence.
namespace detc::selection {
namespace {

/// The lexicographic order of the rows of a matrix: a sort by each column, from the last.
Value order_of_rows(Value rows, const std::string& name) {
  Builder& builder = rows.builder();
  const Size count = rows.shape()[0], columns = rows.shape()[1];
  if (columns == 1) return order_of(flattened(rows));
  const Value unsorted = counting(builder, count, index_dtype(count));
  if (columns.high() == 0) return unsorted;
  Loop loop(builder, name, min(columns, kMostTurns));
  const Value order = loop.carry(name, unsorted);
  const Size column = columns - 1 - loop.turn();
  const Value keys = take(flattened(slice_axis(rows, 1, column, column + 1)), order);
  return loop.finish({take(order, order_of(keys))})[0];
}

/// Whether a sort tells them apart.
Value differ(Value a, Value b) {
  const Value unequal = apply(Op::Ne, a, b);
  return is_float(a.dtype()) ? unequal & (apply(Op::Eq, a, a) | apply(Op::Eq, b, b)) : unequal;
}

/// For each place in the order, whether a run starts there.
Value starts_runs(Value rows, Value order) {
  const Value places = counting(rows.builder(), order.shape()[0], order.dtype());
  const Value differences = differ(take(rows, order), take(rows, take(order, places - 1)));
  const Value differs =
      rows.shape()[1] == 1 ? flattened(differences) : reduce(differences, {1}, Combine::Max);
  return differs | (places < 1);
}

/// The vector that has `values[i]` at `order[i]`. No value is negative.
Value put_back(Value values, Value order) {
  return raised(filled(values.builder(), values.type(), 0), order, values);
}

}  // namespace

Results lower_unique(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.has("axis") ? call[0] : flattened(call[0]);
  const int64_t axis = call.has("axis") ? call.axis("axis", x.rank()) : 0;
  const Size count = x.shape()[axis];
  const DType dtype = result_dtype(call, count);
  const Found found =
      result_axis(call, axis, {std::clamp<int64_t>(count.low(), 0, 1), count.high()});
  if (count.high() <= 0) {
    const Value none = builder.splat({dtype, {0}}, 0);
    return std::vector{x, none, none, none};
  }

  const Dims others = other_axes(x.rank(), {axis});
  const Value rows =
      reshape(transpose(x, joined({axis}, others)), {count, product(pick(x.shape(), others))});
  const Value order = order_of_rows(rows, name_of(call));
  const Value flags = starts_runs(rows, order);
  const Value starts = places_of(flags, found);
  const Size runs = starts.shape()[0];
  const Value numbers = counting(builder, runs, starts.dtype());

  Value first = take(order, starts);
  Value counts = where(numbers < runs - 1, take(starts, numbers + 1), count) - starts;
  Value run = slice_axis(offsets_of(convert(flags, order.dtype())), 0, 1, count + 1) - 1;
  if (!call.get<bool>("sorted")) {
    const Value by_first = order_below(first, count);
    first = take(first, by_first);
    counts = take(counts, by_first);
    run = take(put_back(numbers, by_first), run);
  }
  return std::vector{take(x, first, axis), convert(first, dtype),
                     convert(put_back(run, order), dtype), convert(counts, dtype)};
}

}  // namespace detc::selection
