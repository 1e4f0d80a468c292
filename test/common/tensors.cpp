#include "common/tensors.h"

#include <cmath>
#include <random>

#include "frontend/ir/scalar.h"
#include "support/error.h"
#include "tensor/random_inputs.h"

namespace detc::test {
namespace {

uint64_t ordinary_bits(DType dtype, uint64_t draw) {
  if (dtype == DType::Bool) return draw % 2;
  if (is_float(dtype)) return bits_of(static_cast<double>(draw >> 11) * 0x1p-51 - 2, dtype);
  return (is_signed(dtype) ? draw % 10 - 2 : draw % 8) & bit_mask(dtype);
}

uint64_t special_bits(DType dtype, uint64_t choice, uint64_t draw) {
  if (dtype == DType::Bool) return draw % 2;
  const uint64_t top = identity_bits(Combine::Min, dtype);
  const uint64_t magnitudes[] = {0,   1,       bits_of(1, dtype),        top - 1,
                                 top, top + 1, canonical_nan(dtype) + 5, draw};
  return (magnitudes[choice % std::size(magnitudes)] ^ (draw & sign_bit(dtype))) & bit_mask(dtype);
}

}  // namespace

Tensor tensor_of(const TensorType& type, const std::vector<double>& numbers) {
  DETC_ASSERT(std::ssize(numbers) == type.elements());
  Tensor tensor(type);
  for (int64_t i = 0; i < std::ssize(numbers); ++i)
    tensor.set_bits(i, bits_of(numbers[i], type.dtype));
  return tensor;
}

std::string show(const Tensor& tensor) {
  std::string text = to_string(tensor.type());
  for (int64_t i = 0; i < tensor.type().elements(); ++i) {
    text += cat(' ', format_element(tensor.bits(i), tensor.type().dtype));
  }
  return text;
}

Tensor seeded_tensor(const TensorType& type, uint64_t seed, Values values) {
  std::mt19937_64 random(seed);
  Tensor tensor(type);
  for (int64_t i = 0, count = type.elements(); i < count; ++i) {
    const uint64_t choice = random();
    const bool special = values == Values::Special && choice % 4 == 0;
    tensor.set_bits(i, special ? special_bits(type.dtype, choice / 4, random())
                               : ordinary_bits(type.dtype, random()));
  }
  return tensor;
}

std::vector<Tensor> seeded_inputs(const Graph& graph, uint64_t seed, Values values) {
  std::vector<Tensor> tensors;
  tensors.reserve(graph.inputs.size());
  for (const InputSpec& input : graph.inputs) {
    tensors.push_back(input.range ? random_input(input, seed)
                                  : seeded_tensor(input.type, seed ^ fnv1a_64(input.name), values));
  }
  return tensors;
}

std::string first_difference(const std::vector<Tensor>& got, const std::vector<Tensor>& wanted) {
  if (got.size() != wanted.size()) return cat(got.size(), " tensors, not ", wanted.size());
  for (size_t t = 0; t < got.size(); ++t) {
    if (got[t] == wanted[t]) continue;
    const TensorType& type = wanted[t].type();
    if (got[t].type() != type) return cat("tensor ", t, " is ", got[t].type(), ", not ", type);
    int64_t i = 0;
    while (got[t].bits(i) == wanted[t].bits(i)) ++i;
    const auto describe = [&](const Tensor& tensor) {
      return cat(format_element(tensor.bits(i), type.dtype), " (bits ", tensor.bits(i), ')');
    };
    return cat("element ", i, " of tensor ", t, ", ", type, ", is ", describe(got[t]), ", not ",
               describe(wanted[t]));
  }
  return {};
}

}  // namespace detc::test
