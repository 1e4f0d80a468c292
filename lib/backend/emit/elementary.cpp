#include "backend/emit/elementary.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <tuple>
#include <vector>

#include "frontend/elementary/functions.h"
#include "frontend/elementary/normal.h"
#include "support/error.h"
#include "support/text.h"

namespace detc {
namespace {

/// A register that a plain number converts to.
template <class T, DType kDType>
struct Typed : Reg {
  Typed(Reg reg) : Reg(reg) { DETC_ASSERT(reg.dtype() == kDType); }
  Typed(T number) : Reg(constant(kDType, number)) {}
};

/// Moves every lane down by one, and puts the scalar `last` in the top lane.
Reg shift_in(Reg x, Reg last) {
  std::vector<int> lanes(x.width());
  std::iota(lanes.begin(), lanes.end(), 1);
  return detc::pick_lanes(x, splat(last, x.width()), lanes);
}

using ScalarFunction = std::function<Reg(const std::vector<Reg>&)>;

/// Replaces the lanes of `usual` where `rare` holds by `cold` of that lane of the arguments. The
/// lanes take turns at lane 0, so the code is one small loop whatever the width.
Reg patch_lanes(Reg usual, Reg rare, const std::vector<Reg>& arguments,
                const ScalarFunction& cold) {
  const Variable result(usual);
  if (usual.width() == 1) {
    if_rarely(rare, [&] { result.set(cold(arguments)); });
    return result.get();
  }
  if_rarely(any(rare), [&] {
    const Variable pending(convert(rare, DType::U32));
    const std::vector<Variable> queues(arguments.begin(), arguments.end());
    const auto pop = [](const Variable& queue) {
      const Reg first = lane(queue.get(), 0);
      queue.set(shift_in(queue.get(), first));
      return first;
    };
    for_range(constant(DType::I32, 0), constant(DType::I32, usual.width()), [&](Reg) {
      std::vector<Reg> scalars;
      scalars.reserve(queues.size());
      for (const Variable& queue : queues) scalars.push_back(pop(queue));
      const Reg patched = patch_lanes(lane(result.get(), 0), pop(pending) != 0, scalars, cold);
      result.set(shift_in(result.get(), patched));
    });
  });
  return result.get();
}

/// The machine that emits what `math::Host` computes.
template <class F>
struct Emitter : math::Format<F> {
  static constexpr DType kDType = sizeof(F) == 4 ? DType::F32 : DType::F64;
  static constexpr DType kBitsDType = unsigned_of_size(sizeof(F));
  using Real = Typed<F, kDType>;
  using Bits = Typed<typename math::Format<F>::Word, kBitsDType>;
  using Mask = Reg;
  using Double = Emitter<double>;

  static Real fma(Real a, Real b, Real c) { return detc::fma(a, b, c); }
  static Real sqrt(Real x) { return detc::sqrt(x); }
  static Real trunc(Real x) { return detc::trunc(x); }
  static Real abs(Real x) { return detc::abs(x); }
  static Real copysign(Real magnitude, Real sign) { return detc::copysign(magnitude, sign); }
  static Real select(Mask condition, Real a, Real b) { return detc::select(condition, a, b); }
  static Mask both(Mask a, Mask b) { return a & b; }
  static Mask either(Mask a, Mask b) { return a | b; }

  static Bits bits(Real x) { return bitcast(x, kBitsDType); }
  static Real from_bits(Bits bits) { return bitcast(bits, kDType); }
  static Real from_integer(Bits n) {
    return convert(bitcast(n, sizeof(F) == 4 ? DType::I32 : DType::I64), kDType);
  }
  static Reg to_double(Real x) { return convert(x, DType::F64); }
  static Real from_double(Reg x) { return convert(x, kDType); }

  static Bits two_over_pi_word(Bits index) {
    const std::vector<uint64_t> words(std::begin(math::kTwoOverPiBits),
                                      std::end(math::kTwoOverPiBits));
    return load(table("two_over_pi", DType::U64, words) + convert(index, DType::I32));
  }

  template <class Cold, class... Reals>
  static Real unless_rare(Real usual, Mask rare, const char* name, Cold cold, Reals... arguments) {
    const auto body = [&](const std::vector<Reg>& parameters) -> Reg {
      std::array<Reg, sizeof...(Reals)> unpacked;
      std::ranges::copy(parameters, unpacked.begin());
      return std::apply(cold, unpacked);
    };
    return patch_lanes(usual, rare, {arguments...}, [&](const std::vector<Reg>& scalars) {
      return outlined(cat(name, "_", to_string(kDType)), scalars, kDType, body);
    });
  }

  template <class Condition, class Step>
  static Real iterate(Real x, Condition condition, Step step) {
    const Variable current(x);
    while_loop([&] { return condition(current.get()); }, [&] { current.set(step(current.get())); });
    return current.get();
  }
};

}  // namespace

Reg emit_elementary(Op op, Reg a, Reg b) {
  if (!b.defined()) b = a;
  DETC_ASSERT(a.width() == b.width());
  if (a.dtype() == DType::F32) return math::evaluate<Emitter<float>>(op, a, b);
  return math::evaluate<Emitter<double>>(op, a, b);
}

Reg emit_normal(Reg word) { return math::normal<Emitter<float>>(word); }

}  // namespace detc
