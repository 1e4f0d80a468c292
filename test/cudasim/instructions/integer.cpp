#include <limits>

#include "instructions/lanewise.h"

namespace cudasim {
namespace {

using u32 = uint32_t;
using u64 = uint64_t;
using s128 = __int128_t;
template <class T>
using Unsigned = std::make_unsigned_t<T>;
template <class T>
inline constexpr u32 kWidth = sizeof(T) * 8;

/// Calls `define` with a zero of the unsigned type that has the instruction's width.
template <class Define>
void by_width(Decoder& d, Define define) {
  switch (d.take_type().width()) {
    case 16: return define(uint16_t{});
    case 32: return define(u32{});
    case 64: return define(u64{});
    default: d.reject({"takes 16, 32 or 64 bits"});
  }
}

template <class Define>
void by_type(Decoder& d, Define define) {
  const bool is_signed = d.last_type().is_signed();
  by_width(d, [&]<class T>(T zero) { is_signed ? define(std::make_signed_t<T>{}) : define(zero); });
}

template <class Define>
void by_width_or_predicate(Decoder& d, Define define) {
  d.has("pred") ? define(false) : by_width(d, define);
}

/// Decodes an instruction whose operands after the destination are `sources` of its type and then
/// `counts` of type u32.
template <auto F>
void rare(Decoder& d, int sources, int counts = 0, const Type* result = nullptr) {
  const Type type = d.instruction.type = d.take_type();
  d.writes(result != nullptr ? *result : type);
  for (int i = 0; i < sources + counts; ++i) d.reads(i < sources ? type : kU32);
  d.instruction.run = lane_by_lane<F>;
}

u64 high_product(Type type, u64 a, u64 b) {
  const auto wide = [&](u64 x) -> __uint128_t {
    return type.is_signed() ? s128{static_cast<int64_t>(extend(x, type))} : s128{extend(x, type)};
  };
  return static_cast<u64>(wide(a) * wide(b) >> type.width());
}

u64 multiply_high(const Instruction& i, u64 a, u64 b, u64 c) {
  return high_product(i.type, a, b) + (i.operands[3] ? c : 0);
}

enum CarryMode : uint8_t { kAdd, kSubtract, kMultiplyLow, kMultiplyHigh };

/// Operands: result, carry out, carry in, then the sources.
void add_with_carry(Warp& warp, const Instruction& i, Mask lanes) {
  const int width = i.type.width();
  for (const int lane : Lanes{lanes}) {
    u64 a = warp.get(i.operands[3], lane), b = warp.get(i.operands[4], lane);
    if (i.mode >= kMultiplyLow) {
      a = i.mode == kMultiplyLow ? a * b : high_product(i.type, a, b);
      b = warp.get(i.operands[5], lane);
    }
    const s128 rest = s128{low_bits(b, width)} + (warp.get(i.operands[2], lane) & 1);
    const s128 sum = low_bits(a, width) + (i.mode == kSubtract ? -rest : rest);
    warp.set(i.operands[0], lane, static_cast<u64>(sum));
    warp.set(i.operands[1], lane, static_cast<u64>(sum >> width) & 1);
  }
}

bool decode_carry(Decoder& d, CarryMode mode) {
  const bool carry_in = d.opcode().ends_with('c'), carry_out = d.has("cc");
  if (!carry_in && !carry_out) return false;
  if (mode == kMultiplyLow && d.required_choice({"lo", "hi"}) == 1) mode = kMultiplyHigh;
  const Type type = d.instruction.type = d.take_type();
  d.writes(type);
  d.append(carry_out ? d.carry() : d.temporary());
  d.append(carry_in ? d.carry() : d.constant(0));
  for (int i = mode >= kMultiplyLow ? 3 : 2; i > 0; --i) d.reads(type);
  d.instruction.mode = mode;
  d.instruction.run = add_with_carry;
  return true;
}

void decode_add(Decoder& d) {
  if (decode_carry(d, kAdd)) return;
  by_width(d, [&]<class T>(T) { compute(d, [](T a, T b) -> T { return a + b; }); });
}

void decode_sub(Decoder& d) {
  if (decode_carry(d, kSubtract)) return;
  by_width(d, [&]<class T>(T) { compute(d, [](T a, T b) -> T { return a - b; }); });
}

template <class T, class Wide>
void multiply_wide(Decoder& d, bool adds) {
  using U = Unsigned<Wide>;
  if (adds) return compute(d, [](T a, T b, U c) -> U { return static_cast<U>(Wide{a} * b) + c; });
  compute(d, [](T a, T b) -> Wide { return Wide{a} * b; });
}

void decode_multiply(Decoder& d) {
  const bool adds = d.opcode() != "mul";
  if (adds && decode_carry(d, kMultiplyLow)) return;
  const int part = d.required_choice({"lo", "hi", "wide"});
  if (part == 1) return rare<multiply_high>(d, adds ? 3 : 2);
  if (part == 0) {
    return by_width(d, [&]<class T>(T) {
      if (adds) return compute(d, [](T a, T b, T c) -> T { return Lane<T>{a} * b + c; });
      compute(d, [](T a, T b) -> T { return Lane<T>{a} * b; });
    });
  }
  switch (d.required_choice({"s32", "u32", "s16", "u16"})) {
    case 0: return multiply_wide<int32_t, int64_t>(d, adds);
    case 1: return multiply_wide<u32, u64>(d, adds);
    case 2: return multiply_wide<int16_t, int32_t>(d, adds);
    default: return multiply_wide<uint16_t, u32>(d, adds);
  }
}

template <bool Remainder>
u64 divide(const Instruction& i, u64 a, u64 b, u64) {
  a = extend(a, i.type);
  b = extend(b, i.type);
  if (b == 0) return kUnspecified;
  if (!i.type.is_signed()) return Remainder ? a % b : a / b;
  const auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
  if (y == -1) return Remainder ? 0 : -a;
  return Remainder ? x % y : x / y;
}

void decode_shift_right(Decoder& d) {
  by_type(d, [&]<class T>(T) {
    compute(d, [](T a, u32 count) -> T {
      if (std::is_unsigned_v<T> && count >= kWidth<T>) return 0;
      return a >> std::min(count, kWidth<T> - 1);
    });
  });
}

u64 funnel_shift(const Instruction& i, u64 low, u64 high, u64 count) {
  count = (i.mode & 1) != 0 ? std::min<u64>(count, 32) : count & 31;
  const u64 both = high << 32 | low;
  return (i.mode & 2) != 0 ? both << count >> 32 : both >> count;
}

u64 extract_field(const Instruction& i, u64 a, u64 position, u64 length) {
  const int width = i.type.width(), start = position & 255, count = length & 255;
  if (count == 0) return 0;
  const int kept = std::clamp(width - start, 0, count);
  const bool negative =
      i.type.is_signed() && (a >> std::min(start + count - 1, width - 1) & 1) != 0;
  const u64 field = kept == 0 ? 0 : low_bits(a >> start, kept);
  return negative ? field | ~low_bits(~u64{0}, kept) : field;
}

void decode_insert_field(Decoder& d) {
  by_width(d, [&]<class T>(T) {
    compute(d, [](T field, T base, u32 position, u32 length) -> T {
      if ((position & 255) >= kWidth<T>) return base;
      const u64 mask = low_bits(~u64{0}, length & 255) << (position & 255);
      return (base & ~mask) | (u64{field} << (position & 255) & mask);
    });
  });
}

u64 find_highest_bit(const Instruction& i, u64 a, u64, u64) {
  a = extend(a, i.type);
  if (i.type.is_signed() && static_cast<int64_t>(a) < 0) a = ~a;
  if (a == 0) return UINT32_MAX;
  const int position = 63 - std::countl_zero(a);
  return i.mode != 0 ? i.type.width() - 1 - position : position;
}

u64 count_ones(const Instruction&, u64 a, u64, u64) { return std::popcount(a); }

u64 count_leading_zeros(const Instruction& i, u64 a, u64, u64) {
  return std::countl_zero(a) - (64 - i.type.width());
}

u64 reverse_bits(const Instruction& i, u64 a, u64, u64) {
  u64 reversed = 0;
  for (int at = 0; at < i.type.width(); ++at) reversed = reversed << 1 | (a >> at & 1);
  return reversed;
}

u64 bit_mask(const Instruction& i, u64 position, u64 length, u64) {
  const auto limit = [&](u64 x) { return i.mode != 0 ? std::min<u64>(x, 32) : x & 31; };
  return low_bits(~u64{0}, static_cast<int>(limit(length))) << limit(position);
}

u64 extend_field(const Instruction& i, u64 a, u64 length, u64) {
  const auto width = static_cast<uint8_t>(i.mode != 0 ? std::min<u64>(length, 32) : length & 31);
  return width == 0 ? 0 : extend(a, {i.type.kind, width});
}

u64 permute_bytes(const Instruction&, u64 low, u64 high, u64 selectors) {
  u64 result = 0;
  for (int at = 0; at < 4; ++at, selectors >>= 4) {
    const u64 byte = (high << 32 | low) >> (selectors & 7) * 8 & 255;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 255 : byte) << at * 8;
  }
  return result;
}

u64 dot_bytes(const Instruction& i, u64 a, u64 b, u64 sum) {
  for (int at = 0; at < 32; at += 8) {
    sum += extend(a >> at, {i.type.kind, 8}) * extend(b >> at, {i.source_type.kind, 8});
  }
  return sum;
}

void decode_logic_table(Decoder& d) {
  d.required_choice({"b32"});
  compute(d, [](u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    for (int row = 0; row < 8; ++row) {
      const u32 match = ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b);
      result |= (table >> row & 1) != 0 ? match & ((row & 1) != 0 ? c : ~c) : 0;
    }
    return result;
  });
}

void decode_compare(Decoder& d) {
  const Type type = d.last_type();
  int relation = d.required_choice({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
  if (relation >= 6) relation -= 4;
  by_type(d, [&]<class T>(T) {
    const Handler handlers[] = {
        lanewise([](T a, T b) { return a == b; }), lanewise([](T a, T b) { return a != b; }),
        lanewise([](T a, T b) { return a < b; }),  lanewise([](T a, T b) { return a <= b; }),
        lanewise([](T a, T b) { return a > b; }),  lanewise([](T a, T b) { return a >= b; })};
    d.instruction.run = handlers[relation];
  });
  decode_comparison_operands(d, type);
}

/// Operands: both results, the comparison, the predicate that it is combined with.
void combine_comparison(Warp& warp, const Instruction& i, Mask lanes) {
  const Mask holds = warp.where(i.operands[2]), other = warp.where(i.operands[3]);
  for (const int result : {0, 1}) {
    const Mask own = result == 0 ? holds : ~holds;
    const Mask value = i.mode == 0 ? own & other : i.mode == 1 ? own | other : own ^ other;
    for (const int lane : Lanes{lanes}) warp.set(i.operands[result], lane, value >> lane & 1);
  }
}

// clang-format off
constexpr Opcode kOpcodes[] = {
    {"add", decode_add}, {"addc", decode_add}, {"sub", decode_sub}, {"subc", decode_sub},
    {"mul", decode_multiply}, {"mad", decode_multiply}, {"madc", decode_multiply},
    {"div", [](Decoder& d) { rare<divide<false>>(d, 2); }},
    {"rem", [](Decoder& d) { rare<divide<true>>(d, 2); }},
    {"neg", [](Decoder& d) {
       by_width(d, [&]<class T>(T) { compute(d, [](T a) -> T { return -a; }); });
     }},
    {"abs", [](Decoder& d) {
       by_width(d, [&]<class T>(T) {
         compute(d, [](T a) -> T { return a >> (kWidth<T> - 1) != 0 ? -a : a; });
       });
     }},
    {"min", [](Decoder& d) {
       by_type(d, [&]<class T>(T) { compute(d, [](T a, T b) -> T { return a < b ? a : b; }); });
     }},
    {"max", [](Decoder& d) {
       by_type(d, [&]<class T>(T) { compute(d, [](T a, T b) -> T { return a > b ? a : b; }); });
     }},
    {"and", [](Decoder& d) {
       by_width_or_predicate(d, [&]<class T>(T) { compute(d, [](T a, T b) -> T { return a & b; }); });
     }},
    {"or", [](Decoder& d) {
       by_width_or_predicate(d, [&]<class T>(T) { compute(d, [](T a, T b) -> T { return a | b; }); });
     }},
    {"xor", [](Decoder& d) {
       by_width_or_predicate(d, [&]<class T>(T) { compute(d, [](T a, T b) -> T { return a ^ b; }); });
     }},
    {"not", [](Decoder& d) {
       if (d.has("pred")) return compute(d, [](bool a) { return !a; });
       by_width(d, [&]<class T>(T) { compute(d, [](T a) -> T { return ~a; }); });
     }},
    {"shl", [](Decoder& d) {
       by_width(d, [&]<class T>(T) {
         compute(d, [](T a, u32 count) -> T { return count < kWidth<T> ? a << count : 0; });
       });
     }},
    {"shr", decode_shift_right},
    {"shf", [](Decoder& d) {
       d.instruction.mode = d.required_choice({"r", "l"}) * 2 + d.required_choice({"wrap", "clamp"});
       rare<funnel_shift>(d, 2, 1);
     }},
    {"bfe", [](Decoder& d) { rare<extract_field>(d, 1, 2); }},
    {"bfi", decode_insert_field},
    {"bfind", [](Decoder& d) {
       d.instruction.mode = d.has("shiftamt");
       rare<find_highest_bit>(d, 1, 0, &kU32);
     }},
    {"popc", [](Decoder& d) { rare<count_ones>(d, 1, 0, &kU32); }},
    {"clz", [](Decoder& d) { rare<count_leading_zeros>(d, 1, 0, &kU32); }},
    {"brev", [](Decoder& d) { rare<reverse_bits>(d, 1); }},
    {"bmsk", [](Decoder& d) {
       d.instruction.mode = d.required_choice({"wrap", "clamp"});
       rare<bit_mask>(d, 2);
     }},
    {"szext", [](Decoder& d) {
       d.instruction.mode = d.required_choice({"wrap", "clamp"});
       rare<extend_field>(d, 1, 1);
     }},
    {"prmt", [](Decoder& d) { rare<permute_bytes>(d, 3); }},
    {"dp4a", [](Decoder& d) {
       rare<dot_bytes>(d, 3);
       d.instruction.source_type = d.take_type();
     }},
    {"lop3", decode_logic_table},
    {"setp", decode_compare}};
// clang-format on

}  // namespace

void decode_comparison_operands(Decoder& d, Type type) {
  const int logic = d.choice({"and", "or", "xor"});
  if (logic < 0 && d.peek_operand().kind != Term::Pair) {
    d.writes(kPredicate);
    d.reads(type);
    d.reads(type);
    return;
  }
  d.writes_with_predicate(kPredicate);
  const Slot holds = d.temporary();
  const Slot a = d.source(d.take_operand(), type), b = d.source(d.take_operand(), type);
  Instruction& comparison = d.emit_before(d.instruction.run, {holds, a, b});
  comparison.mode = d.instruction.mode;
  comparison.type = d.instruction.type;
  comparison.flush = d.instruction.flush;
  d.append(holds);
  d.append(logic < 0 ? d.constant(1) : d.source(d.take_operand(), kPredicate));
  d.instruction.mode = std::max(logic, 0);
  d.instruction.run = combine_comparison;
}

std::span<const Opcode> integer_opcodes() { return kOpcodes; }

}  // namespace cudasim
