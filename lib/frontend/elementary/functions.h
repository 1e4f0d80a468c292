#pragma once

#include "frontend/elementary/exponential.h"
#include "frontend/elementary/format.h"
#include "frontend/elementary/logarithm.h"
#include "frontend/elementary/power.h"
#include "frontend/elementary/remainder.h"
#include "frontend/elementary/trigonometric.h"
#include "frontend/ir/op.h"
#include "support/error.h"

namespace detc::math {

/// An op that `is_elementary`, on the machine M. Only Pow and Rem read `b`.
template <class M>
Real<M> evaluate(Op op, Real<M> a, Real<M> b) {
  switch (op) {
    case Op::Rsqrt: return 1 / M::sqrt(a);
    case Op::Exp: return exp<M>(a);
    case Op::Expm1: return expm1<M>(a);
    case Op::Log: return log<M>(a);
    case Op::Log1p: return log1p<M>(a);
    case Op::Tanh: return tanh<M>(a);
    case Op::Sigmoid: return sigmoid<M>(a);
    case Op::Erf: return erf<M>(a);
    case Op::Sin: return sin<M>(a);
    case Op::Cos: return cos<M>(a);
    case Op::Pow: return pow<M>(a, b);
    case Op::Rem: return rem<M>(a, b);
    default: DETC_UNREACHABLE();
  }
}

}  // namespace detc::math
