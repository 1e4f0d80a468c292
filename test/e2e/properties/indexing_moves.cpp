#include <algorithm>

#include "e2e/properties/moves.h"
#include "frontend/ir/axes.h"

namespace detc::test {
namespace {

/// StableHLO's dimension numbers, which a gather and a scatter share under different names.
struct Numbers {
  Dims window_axes, collapsed, indexed, operand_batch, index_batch;
  int64_t vector_axis = 0;
  /// A window's size on each axis of the operand.
  Shape sizes;
  /// Of the indices, and of the gather's result or the scatter's updates.
  Shape index_shape, shape;
  /// About the most starts that one axis has.
  Size starts = 1;
};

/// Makes each axis of x a batching, collapsed or window axis, and indexes some of the last two.
void draw_operand_axes(Draft& d, const Shape& x, Numbers& n) {
  for (int64_t axis = 0; axis < std::ssize(x); ++axis) {
    if (d.one_in(5) && n.operand_batch.size() < 2) {
      n.operand_batch.push_back(axis);
      n.sizes.push_back(min(x[axis], 1));
      continue;
    }
    const bool collapsed = x[axis].high() > 0 && d.one_in(2);
    if (collapsed) n.collapsed.push_back(axis);
    n.sizes.push_back(collapsed ? 1 : d.one_in(2) ? x[axis] : min(x[axis], d.size(x[axis].high())));
    if (d.one_in(4)) continue;
    n.indexed.push_back(axis);
    n.starts = max(n.starts, x[axis] - n.sizes.back() + 1);
  }
  n.indexed = d.shuffled(n.indexed);
}

Numbers draw_numbers(Draft& d, const Shape& x) {
  Numbers n;
  draw_operand_axes(d, x, n);
  const Shape window = drop_axes(n.sizes, joined(n.collapsed, n.operand_batch));

  const int64_t paired = std::ssize(n.operand_batch);
  const int64_t free = std::min(d.below(3), 8 - paired - std::ssize(window));
  Shape batch(paired + free, 0);
  for (Size& size : batch) size = d.size(free == 1 ? 600 : 24);
  n.index_batch = d.axes(std::ssize(batch), paired);
  for (int64_t i = 0; i < paired; ++i) batch[n.index_batch[i]] = x[n.operand_batch[i]];

  n.index_shape = batch;
  n.vector_axis = std::ssize(batch);
  if (n.indexed.size() != 1 || d.one_in(2)) {
    n.vector_axis = d.below(std::ssize(batch) + 1);
    n.index_shape.insert(n.index_shape.begin() + n.vector_axis, std::ssize(n.indexed));
    for (int64_t& axis : n.index_batch) axis += axis >= n.vector_axis ? 1 : 0;
  }

  n.window_axes = d.axes(std::ssize(batch) + std::ssize(window), std::ssize(window));
  std::ranges::sort(n.window_axes);
  n.shape = batch;
  for (size_t i = 0; i < window.size(); ++i) {
    n.shape.insert(n.shape.begin() + n.window_axes[i], window[i]);
  }
  return n;
}

void add_dynamic_slice(Draft& d) {
  const Item x = d.any(1);
  Shape sizes;
  for (const Size& size : x.shape) {
    sizes.push_back(d.one_in(2) ? size : d.one_in(2) ? d.up_to(size) : size - d.up_to(size / 2));
  }
  const bool updates = d.one_in(2);
  std::vector<Item> inputs = {x};
  if (updates) inputs.push_back(d.like(x.dtype, sizes));
  const DType dtype = d.index_dtype();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    inputs.push_back(d.indices({}, x.shape[axis] - sizes[axis] + 1, dtype));
  }
  updates ? d.add("dynamic_update_slice", inputs)
          : d.add("dynamic_slice", inputs, {entry("sizes", sizes)});
}

void add_take(Draft& d) {
  const Item x = d.any(1);
  if (product(x.shape.high()) == 0) return;
  const int64_t axis = d.below(x.rank());
  const Size size = x.shape[axis], count = d.size(size.high() + 4);
  const bool along = d.one_in(2);
  const Shape shape = along ? with_entry(x.shape, axis, count)
                            : d.choose({Shape{}, Shape{count}, Shape{count}, Shape{2, count}});
  d.add(along ? "take_along_axis" : "take", {x, d.indices(shape, size, d.index_dtype())},
        {entry("axis", axis)});
}

/// One that passes, for a reason that the compiler does not see.
void add_check(Draft& draft) {
  const Item x = draft.operand_of("check_range");
  const Size last = draft.size(6);
  const Item top{cat('{', entry("dim", last), '}')};
  const Item inside = draft.add("eq", {x, draft.add("clamp", {x, {"0"}, top})});
  draft.add("check_range", {x, inside}, {entry("low", 0), entry("high", last + 1)});
}

void add_segments(Draft& d) {
  const std::string op = d.word("segment_sum segment_sum segment_min segment_max");
  const Item x = d.operand_of(op, 1);
  const Size segments = d.size(x.shape[0].high() + 2);
  d.add(op, {x, d.indices({x.shape[0]}, segments, d.index_dtype())},
        {entry("num_segments", segments)});
}

}  // namespace

void add_gather(Draft& draft) {
  const Item x = draft.any(1);
  const Numbers n = draw_numbers(draft, x.shape);
  draft.add("gather", {x, draft.indices(n.index_shape, n.starts, draft.index_dtype())},
            {entry("offset_dims", n.window_axes), entry("collapsed_slice_dims", n.collapsed),
             entry("start_index_map", n.indexed), entry("index_vector_dim", n.vector_axis),
             entry("slice_sizes", n.sizes), entry("operand_batching_dims", n.operand_batch),
             entry("start_indices_batching_dims", n.index_batch),
             entry("indices_are_sorted", draft.flag())});
}

void add_scatter(Draft& draft) {
  const Item x = draft.any(1);
  const Numbers n = draw_numbers(draft, x.shape);
  const std::string combine = draft.word(
      x.dtype == DType::Bool ? "'set' 'min' 'max'" : "'add' 'add' 'set' 'mul' 'min' 'max'");
  draft.add(
      "scatter",
      {x, draft.indices(n.index_shape, n.starts, draft.index_dtype()),
       draft.like(x.dtype, n.shape)},
      {entry("combine", combine), entry("update_window_dims", n.window_axes),
       entry("inserted_window_dims", n.collapsed), entry("scatter_dims_to_operand_dims", n.indexed),
       entry("index_vector_dim", n.vector_axis), entry("input_batching_dims", n.operand_batch),
       entry("scatter_indices_batching_dims", n.index_batch),
       entry("unique_indices", draft.flag())});
}

void add_lookup(Draft& draft) {
  draft.choose({add_dynamic_slice, add_dynamic_slice, add_take, add_take, add_segments, add_check})(
      draft);
}

}  // namespace detc::test
