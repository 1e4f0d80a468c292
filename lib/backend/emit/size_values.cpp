#include "backend/emit/size_values.h"

#include "backend/llvm/unchecked_casts.h"
#include "frontend/ir/polynomial.h"
#include "opt/kernel/index.h"
#include "support/error.h"

namespace detc {
namespace {

DType dtype_for(const Size& a, const Size& b = 0) {
  return Index(a).fits_32_bits() && Index(b).fits_32_bits() ? DType::I32 : DType::I64;
}

}  // namespace

Reg SizeValues::value(const Size& size, DType dtype) {
  if (size.is_fixed()) return constant(dtype, size.fixed());
  return at_entry([&] { return convert(compute(size), dtype); });
}

Reg SizeValues::compute(const Size& size) {
  if (const auto known = known_.find(size); known != known_.end()) return known->second;
  // Parts of a sum may wrap, since the whole fits.
  const DType dtype = dtype_for(size);
  Reg sum = constant(dtype, 0);
  for (const Monomial& monomial : monomials_of(size)) {
    Reg term = constant(dtype, monomial.coefficient);
    for (const FactorPtr& factor : monomial.factors) term = convert(compute(*factor), dtype) * term;
    sum = sum + term;
  }
  return known_[size] = sum;
}

Reg SizeValues::compute(const Factor& factor) {
  if (factor.kind == Factor::Kind::Dim) return dims_.at(factor.name);
  const DType dtype = dtype_for(factor.a, factor.b);
  const Reg a = convert(compute(factor.a), dtype), b = convert(compute(factor.b), dtype);
  if (factor.kind == Factor::Kind::Min) return minimum(a, b);
  if (factor.kind == Factor::Kind::Max) return maximum(a, b);
  if (factor.kind == Factor::Kind::AtMost) return convert(a <= b, dtype);
  const Reg divisor = as_unsigned(maximum(b, constant(dtype, 1)));
  // For a negative a, a / b rounded down is ~(~a / b).
  const Reg sign = factor.a.low() >= 0 ? constant(dtype, 0) : a >> (8 * size_of(dtype) - 1);
  return bitcast(as_unsigned(a ^ sign) / divisor, dtype) ^ sign;
}

Reg SizeValues::quotient(Reg dividend, const Size& divisor) {
  const DType dtype = dividend.dtype();
  if (divisor.is_fixed()) return bitcast(as_unsigned(dividend) / divisor.fixed(), dtype);
  const Reg by = value(max(divisor, 1), dtype);
  if (dividend.width() == 1 || dtype != DType::I32 || current_target().is_gpu()) {
    return bitcast(as_unsigned(dividend) / as_unsigned(by), dtype);
  }
  // CPUs divide no vectors of integers. (n + 1/2) / d is at least 1 / 2d from an integer, which is
  // far more than an `f64` can be wrong by.
  const Reg reciprocal = at_entry([&] { return 1 / convert(by, DType::F64); });
  return truncate_to((convert(dividend, DType::F64) + 0.5) * reciprocal, dtype);
}

}  // namespace detc
