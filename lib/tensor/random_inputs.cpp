#include "tensor/random_inputs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "tensor/float16.h"
#include "tensor/philox.h"

namespace detc {
namespace {

using Int128 = __int128;
using Uint128 = unsigned __int128;

struct Stream {
  uint64_t key;
  uint64_t subsequence;
};

/// Sets element i to `element_of(draw i)`, where a draw is one word of the stream or two.
template <class Element, class Draw, class Function>
Tensor fill(const TensorType& type, Stream stream, Function element_of) {
  Tensor tensor(type);
  auto* elements = reinterpret_cast<Element*>(tensor.mutable_data());
  constexpr int kPerBlock = 16 / sizeof(Draw);
  const int64_t count = type.elements();
  for (int64_t first = 0; first < count; first += kPerBlock) {
    const auto draws = std::bit_cast<std::array<Draw, kPerBlock>>(
        philox_block(stream.key, stream.subsequence, first / kPerBlock));
    for (int i = 0; i < kPerBlock && first + i < count; ++i) {
      elements[first + i] = static_cast<Element>(element_of(draws[i]));
    }
  }
  return tensor;
}

[[noreturn]] void fail_on_empty_range(const InputSpec& input) {
  fail("cannot draw input ", quote(input.name), ": its range holds no ", input.type.dtype,
       " value");
}

Tensor random_integers(const InputSpec& input, Stream stream) {
  const DType dtype = input.type.dtype;
  const long double values = std::ldexp(1.0L, dtype == DType::Bool ? 1 : 8 * size_of(dtype));
  const long double least = is_signed(dtype) ? -values / 2 : 0;
  const auto bound = [&](long double value) {
    return static_cast<Int128>(std::clamp(std::ceil(value), least, least + values));
  };
  const ValueRange range = input.range.value_or(ValueRange{0, 2});
  const Int128 low = bound(range.low);
  const Int128 span = bound(range.high) - low;
  if (span <= 0) fail_on_empty_range(input);

  const auto integer = [=](uint64_t draw) { return low + (Uint128{draw} * span >> 64); };
  switch (size_of(dtype)) {
    case 1: return fill<uint8_t, uint64_t>(input.type, stream, integer);
    case 2: return fill<uint16_t, uint64_t>(input.type, stream, integer);
    case 4: return fill<uint32_t, uint64_t>(input.type, stream, integer);
    default: return fill<uint64_t, uint64_t>(input.type, stream, integer);
  }
}

/// The finite values of a float dtype.
struct FloatGrid {
  double epsilon;
  double least_normal;
  double greatest;

  /// The greatest value of the grid that is not above `x`.
  double round_down(double x) const {
    const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(x) & 0x7FF0000000000000);
    const double spacing = std::max(binade, least_normal) * epsilon;
    return std::floor(x / spacing) * spacing;
  }
};

template <class Float>
constexpr FloatGrid grid_of() {
  using Limits = std::numeric_limits<Float>;
  return {Limits::epsilon(), Limits::min(), Limits::max()};
}

FloatGrid grid_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {0x1p-10, 0x1p-14, 65504};
    case DType::BF16: return {0x1p-7, 0x1p-126, 0x1.FEp127};
    case DType::F32: return grid_of<float>();
    default: return grid_of<double>();
  }
}

Tensor random_floats(const InputSpec& input, Stream stream) {
  const FloatGrid grid = grid_of(input.type.dtype);
  const ValueRange range = input.range.value_or(ValueRange{-1, 1});
  const double low = std::max(static_cast<double>(range.low), -grid.greatest);
  const double high = std::min(static_cast<double>(range.high), grid.greatest);
  if (low >= high) fail_on_empty_range(input);
  const double first = 0.0 - grid.round_down(-low);
  const double last = grid.round_down(std::nextafter(high, low));
  if (first > last) fail_on_empty_range(input);

  // Weighing the two ends cannot overflow, as high - low can.
  const auto at = [=](double u) {
    return grid.round_down(std::clamp((1 - u) * low + u * high, first, last));
  };
  const auto single = [=](uint32_t draw) { return static_cast<float>(at((draw >> 8) * 0x1p-24)); };
  switch (input.type.dtype) {
    case DType::F16:
      return fill<uint16_t, uint32_t>(input.type, stream,
                                      [=](uint32_t draw) { return f32_to_f16(single(draw)); });
    case DType::BF16:
      return fill<uint16_t, uint32_t>(input.type, stream,
                                      [=](uint32_t draw) { return f32_to_bf16(single(draw)); });
    case DType::F32: return fill<float, uint32_t>(input.type, stream, single);
    default:
      return fill<double, uint64_t>(
          input.type, stream, [=](uint64_t draw) { return at(double(draw >> 11) * 0x1p-53); });
  }
}

}  // namespace

uint64_t fnv1a_64(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

Tensor random_input(const InputSpec& input, uint64_t seed) {
  if (input.type.elements() == 0) return Tensor(input.type);
  const Stream stream{seed, fnv1a_64(input.name)};
  return is_float(input.type.dtype) ? random_floats(input, stream) : random_integers(input, stream);
}

}  // namespace detc
