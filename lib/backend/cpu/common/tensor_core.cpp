#include "backend/cpu/common/tensor_core.h"

#include <limits>

#include "backend/llvm/unchecked_casts.h"
#include "support/error.h"

// A product of halves is exact in `f32`, and so is scaling it by a power of two. Converting that to
// an integer is the hardware's truncation, and the integers add exactly. The rare block that `f32`
// has no range for is done again in `f64`.
//
// Exponents of terms carry the bias of `f32`.
namespace detc::cpu {
namespace {

using enum DType;

constexpr int kBias = 127;
/// Stand-ins for the exponents of a zero, and of an infinity or NaN. In a product a zero outweighs
/// any number, and the other outweighs a zero.
constexpr int kZeroExponent = -4096, kSpecialExponent = 12288;
/// With a block's exponent in this range nothing overflows, the result is normal, and a product
/// that underflows is too small to count.
constexpr int kLeastPlainExponent = kBias - 100, kMostPlainExponent = kBias + 120;
constexpr int kUnrolledProducts = 4;

/// `bits` are those of halves, as `i16`.
Reg exponents_of(Reg bits, DType half, int bias) {
  const int fraction_bits = half == F16 ? 10 : 7;
  const int top = 0x7FFF >> fraction_bits;
  const Reg magnitude = bits & 0x7FFF;
  const Reg field = magnitude >> fraction_bits;
  const Reg finite = maximum(field, constant(I16, 1)) + (bias - top / 2);
  return select(magnitude == 0, constant(I16, kZeroExponent),
                select(field == top, constant(I16, kSpecialExponent), finite));
}

Reg power_of_two(Reg biased_exponent) { return bitcast(biased_exponent << 23, F32); }

Reg wide_power_of_two(Reg exponent) { return bitcast(convert(exponent + 1023, I64) << 52, F64); }

/// One accumulator's share of a block.
class Block {
 public:
  Block(const TensorCore& core, Reg sum, Pointer row, Pointer columns)
      : core_(core),
        width_(sum.width()),
        sum_(sum),
        row_(row.as(F32)),
        columns_(columns.as(F32)),
        exponent_(largest_exponent()),
        plain_exponent_(minimum(maximum(exponent_, constant(I32, kLeastPlainExponent)),
                                constant(I32, kMostPlainExponent))),
        scale_(power_of_two(2 * kBias + core.fraction_bits - plain_exponent_)),
        units_(truncate_to(sum * scale_, I32)) {}

  void add_product(Reg k) const {
    units_.set(units_.get() + truncate_to(a(k) * b(k) * scale_, I32));
  }

  /// Whether `plain_result` may be wrong.
  Reg is_rare() const {
    const Reg out_of_range = (exponent_ != plain_exponent_) & (exponent_ > kZeroExponent / 2);
    // A product is less than 4 and the accumulator less than 2, times the block's power of two.
    const int64_t most = int64_t{4 * core_.products + 2} << core_.fraction_bits;
    if (most <= std::numeric_limits<int32_t>::max()) return out_of_range;
    const int64_t least_wrapped = (int64_t{1} << 32) - most;
    return out_of_range | (as_unsigned(abs(units_.get())) >= least_wrapped);
  }

  Reg plain_result() const {
    const Reg units = units_.get();
    const Reg magnitude = as_unsigned(abs(units));
    // With the 25th significant bit clear, rounding to nearest rounds toward zero.
    const Reg kept = convert(bitcast(magnitude & ~(magnitude >> 24), I32), F32);
    return copysign(kept, bitcast(units, F32)) *
           power_of_two(plain_exponent_ - core_.fraction_bits);
  }

  Reg general_result() const {
    // A subnormal accumulator counts with the least normal exponent.
    const Reg least = select(sum_ == 0, constant(I32, core_.least_exponent), constant(I32, -126));
    const Reg unit =
        minimum(maximum(exponent_ - kBias, least), constant(I32, 2 * kBias)) - core_.fraction_bits;
    const Reg scale = wide_power_of_two(-unit);
    // Infinities and NaNs combine as IEEE has them do.
    const Variable units(trunc(convert(sum_, F64) * scale));
    for_range(constant(I64, 0), constant(I64, core_.products), [&](Reg k) {
      units.set(units.get() + trunc(convert(a(k), F64) * convert(b(k), F64) * scale));
    });
    const Reg exact = trunc(units.get() * wide_power_of_two(unit + 149)) * 0x1p-149;
    const Reg kept = bitcast(bitcast(exact, I64) & -(int64_t{1} << 29), F64);
    return convert(kept, F32) + 0.0f;
  }

 private:
  Reg a(Reg k) const { return load(row_ + k); }
  Reg b(Reg k) const { return load(columns_ + k * width_, width_); }

  /// A word holds the exponents of two products, which halves the work.
  Reg largest_exponent() const {
    Reg pairs;
    for (int64_t word = core_.products; word < core_.products * 3 / 2; ++word) {
      const Reg own = reinterpret(splat(load(row_.as(I32) + word), width_), I16) +
                      load((columns_ + word * width_).as(I16), 2 * width_);
      pairs = pairs.defined() ? maximum(pairs, own) : own;
    }
    const Reg raised = reinterpret(reinterpret(pairs, I32) << 16, I16);
    const Reg of_products = reinterpret(maximum(pairs, raised), I32) >> 16;
    const Reg of_sum = bitcast(sum_, I32) >> 23 & 0xFF;
    return select(sum_ == 0, of_products, maximum(of_products, of_sum));
  }

  TensorCore core_;
  int width_;
  Reg sum_;
  Pointer row_, columns_;
  Reg exponent_, plain_exponent_, scale_;
  /// The terms so far, in multiples of 1 / `scale_`.
  Variable units_;
};

}  // namespace

void TensorCoreCode::pack_row(Pointer to, Reg halves) const {
  DETC_ASSERT(is_half(halves.dtype()) && halves.width() == products());
  store(to.as(F32), convert(halves, F32));
  store((to.as(F32) + products()).as(I16),
        exponents_of(bitcast(halves, I16), halves.dtype(), kBias));
}

void TensorCoreCode::pack_columns(Pointer to, const std::vector<Reg>& halves) const {
  DETC_ASSERT(std::ssize(halves) == products() && is_half(halves[0].dtype()));
  const auto word = [&](int64_t number) { return to.as(F32) + number * halves[0].width(); };
  const auto bits = [&](int k) { return convert(bitcast(halves[k], U16), U32); };
  for (int k = 0; k < products(); k += 2) {
    store(word(k), convert(halves[k], F32));
    store(word(k + 1), convert(halves[k + 1], F32));
    const Reg pairs = reinterpret(bits(k) | bits(k + 1) << 16, I16);
    store(word(products() + k / 2).as(I16), exponents_of(pairs, halves[0].dtype(), 0));
  }
}

std::vector<Reg> TensorCoreCode::add_block(const std::vector<Reg>& sums,
                                           const std::vector<Pointer>& rows,
                                           const std::vector<Pointer>& columns) const {
  DETC_ASSERT(sums.size() == rows.size() * columns.size());
  std::vector<Block> blocks;
  blocks.reserve(sums.size());
  for (size_t i = 0; i < sums.size(); ++i) {
    blocks.emplace_back(core_, sums[i], rows[i / columns.size()], columns[i % columns.size()]);
  }
  const auto add_products = [&](Reg first) {
    for (int k = 0; k < kUnrolledProducts; ++k) {
      for (const Block& block : blocks) block.add_product(first + k);
    }
  };
  for_range(constant(I64, 0), constant(I64, products()), add_products, kUnrolledProducts);

  std::vector<Variable> results;
  results.reserve(blocks.size());
  Reg rare = constant(Bool, false);
  for (const Block& block : blocks) {
    results.emplace_back(block.plain_result());
    rare = rare | block.is_rare();
  }
  if_rarely(any(rare), [&] {
    for (size_t i = 0; i < blocks.size(); ++i) results[i].set(blocks[i].general_result());
  });
  std::vector<Reg> values;
  values.reserve(results.size());
  for (const Variable& result : results) values.push_back(result.get());
  return values;
}

}  // namespace detc::cpu
