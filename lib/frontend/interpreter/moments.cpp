#include "frontend/interpreter/moments.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "frontend/interpreter/views.h"
#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"

namespace detc::interpreter {
namespace {

template <class Float>
struct Moments {
  int64_t count = 0;
  Float mean = 0;
  Float squares = 0;
};

/// Welford's update.
template <class Float>
Moments<Float> updated(const Moments<Float>& a, Float x) {
  const Float deviation = x - a.mean;
  const Float mean = std::fma(deviation, 1 / Float(a.count + 1), a.mean);
  return {a.count + 1, mean, std::fma(deviation, x - mean, a.squares)};
}

/// Chan's formula.
template <class Float>
Moments<Float> merged(const Moments<Float>& a, const Moments<Float>& b) {
  if (a.count == 0) return b;
  if (b.count == 0) return a;
  const Float share = Float(b.count) * (1 / Float(a.count + b.count));
  const Float gap = b.mean - a.mean;
  return {a.count + b.count, std::fma(gap, share, a.mean),
          std::fma(gap * (Float(a.count) * share), gap, a.squares + b.squares)};
}

/// Unless `are_blocks`, each term is one element, held as its mean.
template <class Float>
Moments<Float> in_lanes(std::span<const Moments<Float>> terms, bool are_blocks) {
  if (terms.size() > kLaneBlock) {
    std::vector<Moments<Float>> blocks;
    for (size_t i = 0; i < terms.size(); i += kLaneBlock) {
      const size_t size = std::min<size_t>(kLaneBlock, terms.size() - i);
      blocks.push_back(in_lanes(terms.subspan(i, size), are_blocks));
    }
    return in_lanes<Float>(blocks, true);
  }
  std::array<Moments<Float>, kLanes> lanes{};
  for (size_t i = 0; i < terms.size(); ++i) {
    Moments<Float>& lane = lanes[i % kLanes];
    lane = are_blocks ? merged(lane, terms[i]) : updated(lane, terms[i].mean);
  }
  for (int64_t half = kLanes / 2; half > 0; half /= 2) {
    for (int64_t j = 0; j < half; ++j) lanes[j] = merged(lanes[j], lanes[j + half]);
  }
  return lanes[0];
}

template <class Float>
Tensor reduce_rows(const Node& node, const std::vector<Tensor>& operands) {
  const auto& how = node.get<ReduceAttributes>();
  const auto& [total, unit, partial] = how.counts;
  const DType dtype = node.type.dtype;
  const Dims& shape = operands[0].type().shape;
  const Dims terms_last = joined(other_axes(std::ssize(shape), how.axes), how.axes);
  const Tensor means = transposed(operands[0], terms_last);
  const Tensor squares = transposed(operands.back(), terms_last);
  const int64_t length = product(pick(shape, how.axes));

  Tensor result(node.type.fixed());
  std::vector<Moments<Float>> terms;
  for_each_position(drop_axes(shape, how.axes), [&](int64_t row, const Dims& position) {
    int64_t left = total.fixed() - (partial ? position[kBlockAxis] * length * unit : 0);
    terms.clear();
    for (int64_t i = row * length; left > 0 && i < (row + 1) * length; ++i, left -= unit) {
      terms.push_back({std::min(left, unit), Float(number_of(means.bits(i), dtype)),
                       Float(number_of(squares.bits(i), dtype))});
    }
    const Moments<Float> moments = in_lanes<Float>(terms, unit > 1);
    result.set_bits(row, bits_of(moments.squares, dtype));
    if (partial) result.set_bits(result.type().elements() / 2 + row, bits_of(moments.mean, dtype));
  });
  return result;
}

}  // namespace

Tensor reduce_moments(const Node& node, const std::vector<Tensor>& operands) {
  return node.type.dtype == DType::F32 ? reduce_rows<float>(node, operands)
                                       : reduce_rows<double>(node, operands);
}

}  // namespace detc::interpreter
