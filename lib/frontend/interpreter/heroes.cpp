#include "frontend/interpreter/heroes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "frontend/interpreter/arithmetic.h"
#include "frontend/interpreter/byte_dots.h"
#include "frontend/interpreter/moments.h"
#include "frontend/interpreter/orders.h"
#include "frontend/interpreter/tensor_core.h"
#include "frontend/interpreter/views.h"
#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"
#include "support/error.h"

namespace detc::interpreter {
namespace {

using Row = std::vector<uint64_t>;

/// Fills a tensor of `type`, row-major, with what `compute` gives for each row of x in turn. A row
/// is x's elements along `axes`, at one position of the other axes.
template <class Compute>
Tensor map_rows(const Tensor& x, const Dims& axes, const TensorType& type, const Compute& compute) {
  const Dims others = other_axes(x.type().rank(), axes);
  const Tensor rows = transposed(x, joined(others, axes));
  Row row(product(pick(x.type().shape, axes)));
  Tensor result(type);
  for (int64_t read = 0, written = 0; written < type.elements();) {
    for (uint64_t& term : row) term = rows.bits(read++);
    for (uint64_t bits : compute(row)) result.set_bits(written++, bits);
  }
  return result;
}

Tensor reduce(const Node& node, const std::vector<Tensor>& operands) {
  const auto& how = node.get<ReduceAttributes>();
  if (how.combine == Combine::Moments) return reduce_moments(node, operands);
  const auto in_order = how.order == Order::Chain ? chain : lanes;
  return map_rows(operands[0], how.axes, node.type.fixed(),
                  [&](const Row& row) { return Row{in_order(row, how.combine, node.type.dtype)}; });
}

Tensor scan(const Node& node, const Tensor& x) {
  const auto& how = node.get<ScanAttributes>();
  const Dims axis_last = joined(other_axes(node.type.rank(), {how.axis}), {how.axis});
  const TensorType type{node.type.dtype, pick(x.type().shape, axis_last)};
  const Tensor prefixes = map_rows(x, {how.axis}, type, [&](const Row& row) {
    return chain_prefixes(row, how.combine, type.dtype);
  });
  return transposed(prefixes, inverse_of(axis_last));
}

/// The first `count` indices of the row in sorted order, ties going to the lower.
Row sorted_indices(Row row, DType dtype, bool descending, int64_t count) {
  for (uint64_t& bits : row) bits = descending ? ~sort_key(bits, dtype) : sort_key(bits, dtype);
  Row order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint64_t i) { return std::pair(row[i], i); });
  order.resize(count);
  return order;
}

Tensor sort(const Node& node, const Tensor& x, bool descending) {
  return map_rows(x, {node.type.rank() - 1}, node.type.fixed(), [&](const Row& row) {
    return sorted_indices(row, x.type().dtype, descending, node.type.shape.back().fixed());
  });
}

Tensor arg_extreme(const Node& node, const Tensor& x) {
  const DType dtype = x.type().dtype;
  const auto badness = [&](uint64_t bits) -> uint64_t {
    if (is_nan(bits, dtype)) return 0;
    return node.op == Op::ArgMin ? sort_key(bits, dtype) : ~sort_key(bits, dtype);
  };
  return map_rows(x, {node.get<AxisAttributes>().axis}, node.type.fixed(), [&](const Row& row) {
    return Row{static_cast<uint64_t>(std::ranges::min_element(row, {}, badness) - row.begin())};
  });
}

/// One run of a dot: `count` products of a's elements from i on and b's from j on.
template <class Float, class Bits>
uint64_t float_run(const Tensor& a, int64_t i, const Tensor& b, int64_t j, int64_t count) {
  const Float* left = reinterpret_cast<const Float*>(a.bytes().data()) + i;
  const Float* right = reinterpret_cast<const Float*>(b.bytes().data()) + j;
  Float sum = 0;
  for (int64_t k = 0; k < count; ++k) sum = std::fma(left[k], right[k], sum);
  return std::bit_cast<Bits>(sum);
}

uint64_t integer_run(const Tensor& a, int64_t i, const Tensor& b, int64_t j, int64_t count) {
  uint64_t sum = 0;
  for (int64_t k = 0; k < count; ++k) sum += a.bits(i + k) * b.bits(j + k);
  return sum & bit_mask(a.type().dtype);
}

template <Profile kProfile>
uint64_t tensor_core_run(const Tensor& a, int64_t i, const Tensor& b, int64_t j, int64_t count) {
  const auto halves = [&](const Tensor& x, int64_t first) {
    return std::span(reinterpret_cast<const uint16_t*>(x.bytes().data()) + first, count);
  };
  return tensor_core_sum(kProfile, a.type().dtype, halves(a, i), halves(b, j));
}

Tensor dot(const Node& node, const Tensor& a, const Tensor& b) {
  const DType dtype = node.type.dtype;
  const Profile profile = node.get<DotAttributes>().profile;
  const auto run = profile == Profile::Sm80   ? tensor_core_run<Profile::Sm80>
                   : profile == Profile::Sm90 ? tensor_core_run<Profile::Sm90>
                   : dtype == DType::F32      ? float_run<float, uint32_t>
                   : dtype == DType::F64      ? float_run<double, uint64_t>
                                              : integer_run;
  const Dims shape = node.type.shape.fixed();
  const int64_t depth = a.type().shape[2];
  const Tensor columns = transposed(b, {0, 2, 1});
  Tensor result(node.type.fixed());
  Row runs;
  for_each_position(shape, [&](int64_t i, const Dims& p) {
    const int64_t row = (p[0] * shape[1] + p[1]) * depth;
    const int64_t column = (p[0] * shape[2] + p[2]) * depth;
    runs.clear();
    for (int64_t k = 0; k < depth; k += kChainRun) {
      runs.push_back(run(a, row + k, columns, column + k, std::min(kChainRun, depth - k)));
    }
    result.set_bits(i, apply(Op::Add, dtype, chain(runs, Combine::Add, dtype), 0));
  });
  return result;
}

/// `terms` are an element of the operand and then its updates.
uint64_t combine_slot(Row& terms, Combine combine, DType dtype) {
  if (terms.size() == 1 || combine == Combine::Set) return terms.back();
  const DType wide = compute_dtype(dtype);
  for (uint64_t& term : terms) term = convert_bits(term, dtype, wide);
  return convert_bits(chain(terms, combine, wide), wide, dtype);
}

struct Update {
  int64_t place = 0;
  int64_t turn = 0;
  uint64_t bits = 0;
  auto operator<=>(const Update&) const = default;
};

Tensor scatter(const Node& node, const std::vector<Tensor>& operands) {
  const auto& [indexing, combine] = node.get<ScatterAttributes>();
  const Tensor& updates = operands[1];
  const Dims& shape = updates.type().shape;
  const auto starts = std::span(operands).subspan(2, indexing.indexed.size());
  const Dims places =
      indexed_places(indexing, shape, operands[0].type().shape, starts, /*clamp=*/false);

  // With the index vectors' axes first, an update's number gives its turn in its slot.
  const Dims vectors_first =
      joined(indexing.index_axes, other_axes(std::ssize(shape), indexing.index_axes));
  const Dims strides = pick(strides_of(shape), vectors_first);
  std::vector<Update> order;
  for_each_position(pick(shape, vectors_first), [&](int64_t turn, const Dims& p) {
    const int64_t i = std::inner_product(p.begin(), p.end(), strides.begin(), int64_t{0});
    if (places[i] >= 0) order.push_back({places[i], turn, updates.bits(i)});
  });
  std::ranges::sort(order);

  Tensor result(node.type.fixed());
  Row terms;
  auto next = order.begin();
  for (int64_t place = 0, count = result.type().elements(); place < count; ++place) {
    terms = {operands[0].bits(place)};
    for (; next != order.end() && next->place == place; ++next) terms.push_back(next->bits);
    result.set_bits(place, combine_slot(terms, combine, node.type.dtype));
  }
  return result;
}

}  // namespace

Tensor evaluate_hero(const Node& node, const std::vector<Tensor>& operands) {
  switch (node.op) {
    case Op::Reduce: return reduce(node, operands);
    case Op::Dot: return dot(node, operands[0], operands[1]);
    case Op::ByteDot: return byte_dot(node, operands);
    case Op::BlockDot: return block_dot(node, operands);
    case Op::Scan: return scan(node, operands[0]);
    case Op::ArgMin:
    case Op::ArgMax: return arg_extreme(node, operands[0]);
    case Op::ArgSort: return sort(node, operands[0], node.get<SortAttributes>().descending);
    case Op::TopK: return sort(node, operands[0], /*descending=*/true);
    case Op::Scatter:
    case Op::RowScatter: return scatter(node, operands);
    default: DETC_UNREACHABLE();
  }
}

}  // namespace detc::interpreter
