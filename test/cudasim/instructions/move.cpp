#include <cmath>

#include "instructions/float_format.h"
#include "instructions/lanewise.h"

// Moves, selections, conversions and special registers.
namespace cudasim {
namespace {

using u32 = uint32_t;
using u64 = uint64_t;

template <class T>
void merge(T* __restrict to, const T* __restrict from, Mask lanes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const T chosen = -T{lanes >> lane & 1};
    to[lane] = (from[lane] & chosen) | (to[lane] & ~chosen);
  }
}

void pack_parts(Warp& warp, const Instruction& i, Mask lanes) {
  const int parts = i.operand_count - 1, width = i.type.width() / parts;
  for (const int lane : Lanes{lanes}) {
    u64 whole = 0;
    for (int part = 0; part < parts; ++part) {
      whole |= low_bits(warp.get(i.operands[part + 1], lane), width) << part * width;
    }
    warp.set(i.operands[0], lane, whole);
  }
}

void unpack_parts(Warp& warp, const Instruction& i, Mask lanes) {
  const int parts = i.operand_count - 1, width = i.type.width() / parts;
  for (const int lane : Lanes{lanes}) {
    const u64 whole = warp.get(i.operands[parts], lane);
    for (int part = 0; part < parts; ++part) {
      warp.set(i.operands[part], lane, whole >> part * width);
    }
  }
}

void decode_move(Decoder& d) {
  const Type type = d.instruction.type = d.take_type();
  const Term &to = d.take_operand(), &from = d.take_operand();
  const size_t parts = std::max(to.items.size(), from.items.size());
  if (parts == 0) {
    d.append(d.destination(to, type));
    d.append(d.source(from, type, from.name.find('.') != std::string_view::npos));
    d.instruction.run = copy_handler(type.width() == 64);
    return;
  }
  const Type part{Type::Bits, static_cast<uint8_t>(type.width() / parts)};
  for (const Term& item : to.items) d.append(d.destination(item, part));
  d.append(to.items.empty() ? d.destination(to, type) : d.source(from, type));
  for (const Term& item : from.items) d.append(d.source(item, part));
  d.instruction.run = to.items.empty() ? pack_parts : unpack_parts;
}

void decode_select(Decoder& d) {
  const Type type = d.take_type();
  d.writes(type);
  d.reads(type);
  d.reads(type);
  d.reads(kPredicate);
  d.instruction.run = type.width() == 64 ? lanewise([](u64 a, u64 b, bool p) { return p ? a : b; })
                                         : lanewise([](u32 a, u32 b, bool p) { return p ? a : b; });
}

void decode_convert_address(Decoder& d) {
  const bool from_generic = d.has("to");
  const Space space = d.take_space();
  if (space == Space::Generic || space == Space::Param) d.reject({"unsupported state space"});
  d.required_choice({"u64"});
  const u64 window = space == Space::Shared  ? kSharedWindow
                     : space == Space::Local ? kLocalWindow
                                             : 0;
  d.writes(kU64);
  d.reads(kU64);
  d.append(d.constant(from_generic ? -window : window, true));
  d.instruction.run = lanewise([](u64 a, u64 b) { return a + b; });
}

/// Both types' extensions are a mask and a sign bit, which vectorise on any host.
template <class To, class From>
void convert_integer(Warp& warp, const Instruction& i, Mask lanes) {
  const auto sign_of = [](Type type) { return type.is_signed() ? u64{1} << (type.bits - 1) : 0; };
  const auto from_mask = static_cast<To>(low_bits(~u64{0}, i.source_type.bits));
  const auto to_mask = static_cast<To>(low_bits(~u64{0}, i.type.bits));
  const auto from_sign = static_cast<To>(sign_of(i.source_type));
  const auto to_sign = static_cast<To>(sign_of(i.type));
  const From* from = warp.lanes<From>(i.operands[1]);
  To results[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const To value = ((static_cast<To>(from[lane]) & from_mask) ^ from_sign) - from_sign;
    results[lane] = ((value & to_mask) ^ to_sign) - to_sign;
  }
  store_lanes(warp.lanes<To>(i.operands[0]), results, lanes);
}

__int128_t integer_value(u64 bits, Type type) {
  if (type.is_signed()) return static_cast<int64_t>(extend(bits, type));
  return extend(bits, type);
}

u64 saturated(__int128_t value, Type type) {
  const __int128_t end = __int128_t{1} << (type.bits - (type.is_signed() ? 1 : 0));
  return static_cast<u64>(std::clamp<__int128_t>(value, type.is_signed() ? -end : 0, end - 1));
}

u64 saturate_integer(const Instruction& i, u64 a, u64, u64) {
  return saturated(integer_value(a, i.source_type), i.type);
}

u64 integer_to_float(const Instruction& i, u64 a, u64, u64) {
  const __int128_t value = integer_value(a, i.source_type);
  return pack_float(value < 0, static_cast<u64>(value < 0 ? -value : value), 0, i.type, i.rounding);
}

double source_value(const Instruction& i, u64 bits) {
  const double value = unpack_float(bits, i.source_type, i.flush && i.source_type == kF32);
  if (i.mode == 0) return value;
  switch (i.rounding) {
    case Rounding::Nearest: return std::nearbyint(value);
    case Rounding::Zero: return std::trunc(value);
    case Rounding::Down: return std::floor(value);
    case Rounding::Up: return std::ceil(value);
  }
  return value;
}

u64 float_to_integer(const Instruction& i, u64 a, u64, u64) {
  const double value = source_value(i, a);
  if (std::isnan(value)) {
    const bool gives_zero = i.source_type != kF64 && i.type.bits != 64;
    return gives_zero ? 0 : extend(u64{1} << (i.type.bits - 1), i.type);
  }
  if (std::abs(value) < 0x1p62) return saturated(static_cast<int64_t>(value), i.type);
  return saturated(static_cast<__int128_t>(std::clamp(value, -0x1p65, 0x1p65)), i.type);
}

u64 float_to_float(const Instruction& i, u64 a, u64 b, u64) {
  const u64 first = pack_result(i, source_value(i, a));
  return i.type.count == 1 ? first : first << 16 | pack_result(i, source_value(i, b));
}

Handler integer_conversion(const Instruction& i) {
  if (i.saturate) return lane_by_lane<saturate_integer>;
  if (i.operands[0].wide) {
    return i.operands[1].wide ? convert_integer<u64, u64> : convert_integer<u64, u32>;
  }
  return i.operands[1].wide ? convert_integer<u32, u64> : convert_integer<u32, u32>;
}

void decode_convert(Decoder& d) {
  Instruction& i = d.instruction;
  const int rounding = d.choice({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"});
  i.rounding = static_cast<Rounding>(std::max(rounding, 0) % 4);
  i.mode = rounding >= 4 ? 1 : 0;
  i.flush = d.has("ftz");
  i.saturate = d.has("sat");
  i.relu = d.has("relu");
  const Type to = i.type = d.take_type(), from = i.source_type = d.take_type();
  d.append(d.destination(d.take_operand(), to, true));
  for (int n = 0; n < to.count; ++n) d.append(d.source(d.take_operand(), from, true));
  if (from.is_float() && !to.is_float() && rounding < 4) d.reject({"needs .rzi or the like"});
  if (to.is_float() && (!from.is_float() || to.bits < from.bits) && rounding < 0) {
    d.reject({"needs a rounding modifier"});
  }
  if (from.is_float()) {
    i.run = to.is_float() ? lane_by_lane<float_to_float> : lane_by_lane<float_to_integer>;
  } else {
    i.run = to.is_float() ? lane_by_lane<integer_to_float> : integer_conversion(i);
  }
}

constexpr Opcode kOpcodes[] = {{"mov", decode_move},
                               {"cvt", decode_convert},
                               {"selp", decode_select},
                               {"cvta", decode_convert_address}};

template <u32 Dim3::* Axis>
u32 thread_position(const Warp& warp, int lane) {
  return warp.block->launch.block.position_of(warp.thread(lane)).*Axis;
}
template <u32 Dim3::* Axis>
u32 block_position(const Warp& warp, int) {
  return warp.block->position.*Axis;
}
template <Dim3 Launch::* Shape, u32 Dim3::* Axis>
u32 extent(const Warp& warp, int) {
  return warp.block->launch.*Shape.*Axis;
}

constexpr SpecialRegister kSpecialRegisters[] = {
    {"%tid.x", false, thread_position<&Dim3::x>},
    {"%tid.y", false, thread_position<&Dim3::y>},
    {"%tid.z", false, thread_position<&Dim3::z>},
    {"%ctaid.x", true, block_position<&Dim3::x>},
    {"%ctaid.y", true, block_position<&Dim3::y>},
    {"%ctaid.z", true, block_position<&Dim3::z>},
    {"%ntid.x", false, extent<&Launch::block, &Dim3::x>},
    {"%ntid.y", false, extent<&Launch::block, &Dim3::y>},
    {"%ntid.z", false, extent<&Launch::block, &Dim3::z>},
    {"%nctaid.x", false, extent<&Launch::grid, &Dim3::x>},
    {"%nctaid.y", false, extent<&Launch::grid, &Dim3::y>},
    {"%nctaid.z", false, extent<&Launch::grid, &Dim3::z>},
    {"%laneid", false, [](const Warp&, int lane) { return static_cast<u32>(lane); }},
    {"%lanemask_eq", false, [](const Warp&, int lane) { return bit(lane); }},
    {"%lanemask_lt", false, [](const Warp&, int lane) { return bit(lane) - 1; }},
    {"%lanemask_le", false, [](const Warp&, int lane) { return bit(lane) * 2 - 1; }},
    {"%lanemask_ge", false, [](const Warp&, int lane) { return -bit(lane); }},
    {"%lanemask_gt", false, [](const Warp&, int lane) { return -bit(lane) * 2; }},
    {"%dynamic_smem_size", false,
     [](const Warp& warp, int) { return warp.block->launch.dynamic_shared_bytes; }}};

}  // namespace

void merge_lanes(u32* to, const u32* from, Mask lanes) { merge(to, from, lanes); }
void merge_lanes(u64* to, const u64* from, Mask lanes) { merge(to, from, lanes); }

Handler copy_handler(bool wide) {
  return wide ? lanewise([](u64 a) { return a; }) : lanewise([](u32 a) { return a; });
}

void negate_predicate(Warp& warp, const Instruction& instruction, Mask lanes) {
  lanewise([](bool a) { return !a; })(warp, instruction, lanes);
}

std::span<const Opcode> move_opcodes() { return kOpcodes; }
std::span<const SpecialRegister> special_registers() { return kSpecialRegisters; }

}  // namespace cudasim
