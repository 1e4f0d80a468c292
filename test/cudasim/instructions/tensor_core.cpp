#include "instructions/tensor_core.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "instructions/float_format.h"

namespace cudasim {
namespace {

constexpr int kRows = MatrixProduct::kRows, kColumns = MatrixProduct::kColumns;
constexpr int kMaxDepth = MatrixProduct::kMaxDepth;

struct Generation {
  int block;          ///< The products that are aligned and added at once.
  int fraction_bits;  ///< What survives of each, below the largest exponent.
  int least_exponent;
};
constexpr Generation kAmpere{8, 24, -132}, kHopper{16, 25, -133};

/// Eight numbers side by side.
using Row = int32_t __attribute__((vector_size(4 * kColumns)));
using HalfRow = uint16_t __attribute__((vector_size(2 * kColumns)));

Row larger(Row a, Row b) { return a > b ? a : b; }

/// Each is ±significand · 2^(exponent − point), for the `point` that `take_apart` was given.
struct Parts {
  Row significand, exponent;
  Row negative, non_finite;  ///< 0 or -1.
};

Parts take_apart(Row bits, Type type, int point) {
  // A zero's exponent is too small to be the largest of any block.
  constexpr int kZeroExponent = -1000;
  const int fraction_bits = type == kF32 ? 23 : type.kind == Type::BFloat ? 7 : 10;
  const int all_ones = (1 << (type.bits - 1 - fraction_bits)) - 1;
  const Row field = bits >> fraction_bits & all_ones;
  const Row significand =
      (bits & ((1 << fraction_bits) - 1)) | ((field != 0) & (1 << fraction_bits));
  const Row exponent = larger(field, Row{} + 1) - all_ones / 2;
  return {significand << (point - fraction_bits),
          significand == 0 ? Row{} + kZeroExponent : exponent, (bits >> (type.bits - 1) & 1) != 0,
          field == all_ones};
}

constexpr int kHalfPoint = 10;

Parts take_halves_apart(const uint16_t* bits, Type type) {
  HalfRow halves;
  std::memcpy(&halves, bits, sizeof halves);
  return take_apart(__builtin_convertvector(halves, Row), type, kHalfPoint);
}

/// Drops the `shift` lowest bits of the magnitude, and then applies the sign.
Row aligned(Row magnitude, Row shift, Row negative) {
  return ((magnitude >> (shift > 31 ? Row{} + 31 : shift)) ^ negative) - negative;
}

/// units · 2^exponent as an f32, rounded toward zero, except that too much is infinite.
uint32_t truncated(int64_t units, int exponent) {
  const double scale = std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  const double size = std::abs(static_cast<double>(units)) * scale;
  uint32_t bits = 0x7F800000;
  if (size < 0x1p-126) {
    bits = static_cast<uint32_t>(size * 0x1p149);
  } else if (size < 0x1p128) {
    bits = (std::bit_cast<uint64_t>(size) >> 29) - (uint64_t{1023 - 127} << 23);
  }
  return units < 0 && bits != 0 ? bits | 0x80000000 : bits;
}

/// One block of a result that has a NaN or an infinity among its terms. No finite sum overflows a
/// double, so IEEE arithmetic finds which it is.
uint32_t non_finite_block(const MatrixProduct& p, int row, int column, int first, int count) {
  double sum = unpack_float(p.c[row][column], kF32);
  for (int k = first; k < first + count; ++k) {
    sum += unpack_float(p.a[row][k], p.type) * unpack_float(p.b[k][column], p.type);
  }
  return std::isnan(sum) ? device_nan(kF32) : std::bit_cast<uint32_t>(static_cast<float>(sum));
}

/// Adds one block of products, from `first` on, to a row of c.
void add_block(MatrixProduct& p, const Generation& device, const Parts* b, int row, int first) {
  const int count = std::min(device.block, p.depth);
  Parts a[kMaxDepth / kColumns];
  for (int k = 0; k < count; k += kColumns) {
    a[k / kColumns] = take_halves_apart(&p.a[row][first + k], p.type);
  }
  Row c_bits;
  std::memcpy(&c_bits, p.c[row], sizeof c_bits);
  const Parts c = take_apart(c_bits, kF32, device.fraction_bits);

  Row top = larger(c.exponent, Row{} + device.least_exponent), non_finite = c.non_finite;
  for (int k = 0; k < count; ++k) {
    top = larger(top, b[first + k].exponent + a[k / kColumns].exponent[k % kColumns]);
    non_finite |= b[first + k].non_finite | a[k / kColumns].non_finite[k % kColumns];
  }
  // Eight products and c fit 32 bits, and sixteen do not.
  Row sums[2] = {aligned(c.significand, top - c.exponent, c.negative), {}};
  for (int k = 0; k < count; ++k) {
    const Parts &left = a[k / kColumns], &right = b[first + k];
    const int scaled = left.significand[k % kColumns] << (device.fraction_bits - 2 * kHalfPoint);
    sums[k / 8] +=
        aligned(right.significand * scaled, top - right.exponent - left.exponent[k % kColumns],
                right.negative ^ left.negative[k % kColumns]);
  }
  for (int column = 0; column < kColumns; ++column) {
    p.c[row][column] = non_finite[column] != 0
                           ? non_finite_block(p, row, column, first, count)
                           : truncated(int64_t{sums[0][column]} + sums[1][column],
                                       top[column] - device.fraction_bits);
  }
}

}  // namespace

void multiply_accumulate(MatrixProduct& product, int capability) {
  const Generation& device = capability >= 90 ? kHopper : kAmpere;
  Parts b[kMaxDepth];
  for (int k = 0; k < product.depth; ++k) b[k] = take_halves_apart(product.b[k], product.type);
  for (int first = 0; first < product.depth; first += device.block) {
    for (int row = 0; row < kRows; ++row) add_block(product, device, b, row, first);
  }
}

}  // namespace cudasim
