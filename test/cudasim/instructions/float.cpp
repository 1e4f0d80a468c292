#include <cfenv>
#include <cmath>
#include <limits>

#include "instructions/float_format.h"
#include "instructions/lanewise.h"

// Plain f32 and f64 arithmetic is the host's, with NVIDIA's NaNs. Everything else (half types,
// directed rounding, .ftz, .sat, approximations) goes through doubles, one element at a time.
namespace cudasim {
namespace {

using u64 = uint64_t;

/// An f32 NaN is always 0x7FFFFFFF. An f64 NaN is an operand's, made quiet, or a negative one.
template <class T, class... Operands>
T with_device_nan(T result, [[maybe_unused]] Operands... operands) {
  if constexpr (sizeof(T) == 4) {
    // On the bits: LLVM takes one NaN for another, and drops a select of floats after a sqrt.
    return std::bit_cast<float>(std::bit_cast<uint32_t>(result) % 0x80000000 > 0x7F800000
                                    ? 0x7FFFFFFF
                                    : std::bit_cast<uint32_t>(result));
  } else {
    u64 nan = 0xFFF8000000000000;
    ((nan = std::isnan(operands) ? std::bit_cast<u64>(operands) | u64{1} << 51 : nan), ...);
    return std::isnan(result) ? std::bit_cast<double>(nan) : result;
  }
}

template <class T>
T extreme(T a, T b, bool maximum, bool keeps_nan) {
  if (std::isnan(a) || std::isnan(b))
    return with_device_nan(keeps_nan ? a + b : std::isnan(a) ? b : a, a, b);
  const bool less = a == b ? std::signbit(a) : a < b;
  return less == maximum ? b : a;
}

/// a + b, rounded to odd, so that rounding it again to a narrower type is rounding only once.
double sticky_sum(double a, double b, Rounding rounding) {
  const double sum = a + b;
  if (sum == 0 && rounding == Rounding::Down)
    return std::signbit(a) || std::signbit(b) ? -0.0 : sum;
  const double b_part = sum - a, error = (a - (sum - b_part)) + (b - b_part);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<u64>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

enum Operation : uint8_t {
  kAdd,
  kSub,
  kMul,
  kFma,
  kDiv,
  kRcp,
  kSqrt,
  kNeg,
  kAbs,
  kMin,
  kMax,
  kMinNan,
  kMaxNan,
  kRsqrt,
  kEx2,
  kLg2,
  kSin,
  kCos,
  kTanh
};

double evaluate(const Instruction& i, double a, double b, double c) {
  switch (static_cast<Operation>(i.mode)) {
    case kAdd: return sticky_sum(a, b, i.rounding);
    case kSub: return sticky_sum(a, -b, i.rounding);
    case kMul: return a * b;
    case kFma: return sticky_sum(a * b, c, i.rounding);
    case kDiv: return a / b;
    case kRcp: return 1 / a;
    case kSqrt: return std::sqrt(a);
    case kNeg: return -a;
    case kAbs: return std::abs(a);
    case kMin:
    case kMax:
    case kMinNan:
    case kMaxNan: return extreme(a, b, i.mode == kMax || i.mode == kMaxNan, i.mode >= kMinNan);
    case kRsqrt: return 1 / std::sqrt(a);
    case kEx2: return std::exp2(a);
    case kLg2: return std::log2(a);
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kTanh: return std::tanh(a);
  }
  return 0;
}

u64 through_doubles(const Instruction& i, u64 a, u64 b, u64 c) {
  u64 result = 0;
  for (int at = 0; at < i.type.width(); at += i.type.bits) {
    const auto value = [&](u64 bits) { return unpack_float(bits >> at, i.type, i.flush); };
    result |= pack_result(i, evaluate(i, value(a), value(b), value(c))) << at;
  }
  return result;
}

void in_directed_mode(Warp& warp, const Instruction& i, Mask lanes) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[static_cast<int>(i.rounding)]);
  i.inner(warp, i, lanes);
  std::fesetround(FE_TONEAREST);
}

template <class T>
Handler native_handler(Operation operation) {
  switch (operation) {
    case kAdd: return lanewise([](T a, T b) { return with_device_nan(a + b, a, b); });
    case kSub: return lanewise([](T a, T b) { return with_device_nan(a - b, a, b); });
    case kMul: return lanewise([](T a, T b) { return with_device_nan(a * b, a, b); });
    case kFma:
      return lanewise([](T a, T b, T c) { return with_device_nan(std::fma(a, b, c), a, b, c); });
    case kDiv: return lanewise([](T a, T b) { return with_device_nan(a / b, a, b); });
    case kRcp: return lanewise([](T a) { return with_device_nan(1 / a, a); });
    case kSqrt: return lanewise([](T a) { return with_device_nan(std::sqrt(a), a); });
    case kNeg: return lanewise([](T a) { return with_device_nan(-a, a); });
    case kAbs: return lanewise([](T a) { return with_device_nan(std::abs(a), a); });
    case kMin: return lanewise([](T a, T b) { return extreme(a, b, false, false); });
    case kMax: return lanewise([](T a, T b) { return extreme(a, b, true, false); });
    case kMinNan: return lanewise([](T a, T b) { return extreme(a, b, false, true); });
    case kMaxNan: return lanewise([](T a, T b) { return extreme(a, b, true, true); });
    default: return nullptr;
  }
}

/// Without a rounding modifier, `ptxas` may fuse a multiply into the add that uses it. Here the
/// seed decides, site by site.
void maybe_contract(Decoder& d, Operation operation) {
  Instruction& i = d.instruction;
  if (operation == kMul && d.random().below(2) == 0) {
    d.remember_product(i.operands[0], {d.copy_of(i.operands[1]), d.copy_of(i.operands[2])});
  }
  if (operation != kAdd && operation != kSub) return;
  const auto native = i.type == kF32 ? native_handler<float> : native_handler<double>;
  for (const int side : {1, 2}) {
    const Decoder::Product* product = d.product_in(i.operands[side]);
    if (product == nullptr) continue;
    i.operands = {i.operands[0], product->left, product->right, i.operands[3 - side]};
    if (operation == kSub) {
      Slot& subtracted = i.operands[side == 1 ? 3 : 1];
      const Slot negated = d.temporary(subtracted.wide);
      d.emit_before(native(kNeg), {negated, subtracted});
      subtracted = negated;
    }
    i.run = native(kFma);
    return;
  }
}

/// Takes the rounding modifier, and says whether there was one.
bool decode_rounding(Decoder& d, Operation operation) {
  if (operation >= kNeg && operation <= kMaxNan) return true;
  if (operation >= kDiv && d.choice({"approx", "full"}) >= 0) {
    // An approximation is within a unit in the last place here, on a side that the seed picks.
    d.instruction.rounding = d.random().below(2) == 0 ? Rounding::Down : Rounding::Up;
    return true;
  }
  const int rounding = operation >= kRsqrt ? -1 : d.choice({"rn", "rz", "rm", "rp"});
  if (rounding < 0 && operation > kMul) d.reject({"needs a rounding modifier or .approx"});
  d.instruction.rounding = static_cast<Rounding>(std::max(rounding, 0));
  return rounding >= 0;
}

void decode_arithmetic(Decoder& d, Operation operation, int sources) {
  Instruction& i = d.instruction;
  if ((operation == kMin || operation == kMax) && d.has("NaN")) {
    d.require_target(80);
    operation = operation == kMin ? kMinNan : kMaxNan;
  }
  const bool rounded = decode_rounding(d, operation);
  i.flush = d.has("ftz");
  i.saturate = d.has("sat");
  i.relu = d.has("relu");
  i.type = d.take_type();
  if (i.type.kind == Type::BFloat && operation <= kMul) d.require_target(90);
  i.mode = operation;
  d.writes(i.type);
  for (int n = 0; n < sources; ++n) d.reads(i.type);

  const bool nearest = i.rounding == Rounding::Nearest;
  if (i.type == kF64) i.run = native_handler<double>(operation);
  if (i.type == kF32 && nearest && !i.flush && !i.saturate)
    i.run = native_handler<float>(operation);
  if (i.run == nullptr) {
    i.run = lane_by_lane<through_doubles>;
  } else if (!nearest) {
    i.inner = std::exchange(i.run, in_directed_mode);
  } else if (!rounded) {
    maybe_contract(d, operation);
  }
}

template <Operation Which, int Sources>
void arithmetic(Decoder& d) {
  decode_arithmetic(d, Which, Sources);
}

// A comparison is the set of outcomes for which it holds.
enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
uint32_t holds(uint32_t outcomes, T a, T b) {
  const uint32_t outcome = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (outcomes & outcome) != 0 ? 1 : 0;
}

template <class T>
void compare(Warp& warp, const Instruction& i, Mask lanes) {
  const T *a = warp.lanes<T>(i.operands[1]), *b = warp.lanes<T>(i.operands[2]);
  uint32_t results[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) results[lane] = holds(i.mode, a[lane], b[lane]);
  store_lanes(warp.lanes<uint32_t>(i.operands[0]), results, lanes);
}

u64 compare_element(const Instruction& i, u64 a, u64 b, u64) {
  return holds(i.mode, unpack_float(a, i.type, i.flush), unpack_float(b, i.type, i.flush));
}

void compare_pairs(Warp& warp, const Instruction& i, Mask lanes) {
  for (const int lane : Lanes{lanes}) {
    const u64 a = warp.get(i.operands[2], lane), b = warp.get(i.operands[3], lane);
    warp.set(i.operands[0], lane, compare_element(i, a, b, 0));
    warp.set(i.operands[1], lane, compare_element(i, a >> 16, b >> 16, 0));
  }
}

void decode_compare(Decoder& d) {
  Instruction& i = d.instruction;
  i.mode = 1 + d.required_choice({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                  "leu", "gtu", "neu", "geu"});
  i.flush = d.has("ftz");
  i.type = d.take_type();
  if (i.type.kind == Type::BFloat) d.require_target(90);
  if (i.type.count == 2) {
    d.writes_with_predicate(kPredicate);
    d.reads(i.type);
    d.reads(i.type);
    i.run = compare_pairs;
    return;
  }
  i.run = i.type == kF64               ? compare<double>
          : i.type == kF32 && !i.flush ? compare<float>
                                       : lane_by_lane<compare_element>;
  decode_comparison_operands(d, i.type);
}

u64 test_class(const Instruction& i, u64 bits, u64, u64) {
  const double size = std::abs(unpack_float(bits, i.type));
  const double smallest_normal = i.type == kF32 ? 0x1p-126 : 0x1p-1022;
  const bool subnormal = size != 0 && size < smallest_normal;
  const bool answers[] = {std::isfinite(size), std::isinf(size), !std::isnan(size),
                          std::isnan(size),    subnormal,        std::isfinite(size) && !subnormal};
  return answers[i.mode] ? 1 : 0;
}

void decode_test(Decoder& d) {
  Instruction& i = d.instruction;
  i.mode = d.required_choice({"finite", "infinite", "number", "notanumber", "subnormal", "normal"});
  i.type = d.take_type();
  d.writes(kPredicate);
  d.reads(i.type);
  i.run = lane_by_lane<test_class>;
}

void decode_copysign(Decoder& d) {
  if (d.required_choice({"f32", "f64"}) == 0) {
    return compute(d, [](float sign, float size) { return std::copysign(size, sign); });
  }
  compute(d, [](double sign, double size) { return std::copysign(size, sign); });
}

constexpr Opcode kOpcodes[] = {
    {"add", arithmetic<kAdd, 2>}, {"sub", arithmetic<kSub, 2>},   {"mul", arithmetic<kMul, 2>},
    {"fma", arithmetic<kFma, 3>}, {"mad", arithmetic<kFma, 3>},   {"div", arithmetic<kDiv, 2>},
    {"rcp", arithmetic<kRcp, 1>}, {"sqrt", arithmetic<kSqrt, 1>}, {"neg", arithmetic<kNeg, 1>},
    {"abs", arithmetic<kAbs, 1>}, {"min", arithmetic<kMin, 2>},   {"max", arithmetic<kMax, 2>},
    {"ex2", arithmetic<kEx2, 1>}, {"lg2", arithmetic<kLg2, 1>},   {"sin", arithmetic<kSin, 1>},
    {"cos", arithmetic<kCos, 1>}, {"tanh", arithmetic<kTanh, 1>}, {"rsqrt", arithmetic<kRsqrt, 1>},
    {"setp", decode_compare},     {"testp", decode_test},         {"copysign", decode_copysign}};

}  // namespace

std::span<const Opcode> float_opcodes() { return kOpcodes; }

}  // namespace cudasim
