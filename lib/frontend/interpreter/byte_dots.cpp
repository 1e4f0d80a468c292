#include "frontend/interpreter/byte_dots.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "frontend/interpreter/arithmetic.h"
#include "frontend/interpreter/orders.h"
#include "frontend/interpreter/views.h"
#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "support/error.h"

namespace detc::interpreter {
namespace {

/// A tensor's bytes in order, as numbers, less `zero`.
std::vector<int16_t> numbers_of(const Tensor& x, bool is_signed, int zero = 0) {
  std::vector<int16_t> numbers;
  numbers.reserve(x.bytes().size());
  for (const std::byte byte : x.bytes()) {
    const int number = std::to_integer<int>(byte);
    numbers.push_back(int16_t((is_signed && number > INT8_MAX ? number - 256 : number) - zero));
  }
  return numbers;
}

/// A right operand with K last. The bytes of its words then lie in the order of their steps.
Tensor by_columns(const Tensor& b) { return transposed(b, {0, 2, 1}); }

uint32_t sum_of(const int16_t* terms, int64_t count) {
  return std::accumulate(terms, terms + count, uint32_t{0});
}

uint32_t sum_of_products(const int16_t* a, const int16_t* b, int64_t count) {
  return std::inner_product(a, a + count, b, uint32_t{0});
}

float float_at(const Tensor& x, int64_t element) {
  return std::bit_cast<float>(uint32_t(x.bits(element)));
}

/// Fills the result with `compute(row, column)`, both counted through the whole batch.
template <class Compute>
Tensor map_pairs(const Node& node, const Compute& compute) {
  Tensor result(node.type.fixed());
  const Dims shape = result.type().shape;
  for_each_position(shape, [&](int64_t i, const Dims& p) {
    result.set_bits(i, compute(p[0] * shape[1] + p[1], p[0] * shape[2] + p[2]));
  });
  return result;
}

}  // namespace

Tensor byte_dot(const Node& node, const std::vector<Tensor>& operands) {
  using namespace byte_dot_operand;
  const int64_t depth = operands[kA].type().shape[2];
  const std::vector<int16_t> a = numbers_of(operands[kA], is_signed(operands[kA].type().dtype));
  const std::vector<int16_t> b = numbers_of(by_columns(operands[kB]), /*is_signed=*/true);
  for (int64_t column = 0; column < operands[kBSums].type().elements(); ++column) {
    DETC_ASSERT(sum_of(b.data() + column * depth, depth) == operands[kBSums].bits(column));
  }
  return map_pairs(node, [&](int64_t row, int64_t column) {
    return sum_of_products(a.data() + row * depth, b.data() + column * depth, depth);
  });
}

Tensor block_dot(const Node& node, const std::vector<Tensor>& operands) {
  using namespace block_dot_operand;
  const auto& how = node.get<ByteDotAttributes>();
  const int64_t block = how.block, terms = operands[kA].type().shape[2] / block;
  const std::vector<int16_t> a = numbers_of(operands[kA], /*is_signed=*/true);
  const std::vector<int16_t> b =
      numbers_of(by_columns(operands[kB]), operands[kB].type().dtype == DType::I8, how.zero);
  const Tensor &a_scales = operands[kAScales], &a_sums = operands[kASums];
  const Tensor b_scales = by_columns(operands[kBScales]);
  std::optional<Tensor> b_offsets;
  if (std::ssize(operands) > kBOffsets) b_offsets = by_columns(operands[kBOffsets]);
  for (int64_t term = 0; term < a_sums.type().elements(); ++term) {
    DETC_ASSERT(sum_of(a.data() + term * block, block) == a_sums.bits(term));
  }

  const auto add_term = [&](float sum, int64_t i, int64_t j) {
    const auto products = int32_t(sum_of_products(&a[i * block], &b[j * block], block));
    const float a_scale = float_at(a_scales, i);
    sum = std::fma(float(products), float_at(b_scales, j) * a_scale, sum);
    if (!b_offsets) return sum;
    return std::fma(float_at(*b_offsets, j), float(int32_t(a_sums.bits(i))) * a_scale, sum);
  };
  std::vector<uint64_t> runs;
  return map_pairs(node, [&](int64_t row, int64_t column) {
    runs.clear();
    for (int64_t first = 0; first < terms; first += kChainRun / block) {
      float sum = 0;
      for (int64_t term = first; term < std::min(terms, first + kChainRun / block); ++term) {
        sum = add_term(sum, row * terms + term, column * terms + term);
      }
      runs.push_back(std::bit_cast<uint32_t>(sum));
    }
    return apply(Op::Add, DType::F32, chain(runs, Combine::Add, DType::F32), 0);
  });
}

}  // namespace detc::interpreter
