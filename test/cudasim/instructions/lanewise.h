#pragma once

#include <cstring>
#include <utility>

#include "machine/block.h"
#include "ptx/decoder.h"

// Turns a function of scalars into an instruction. The function runs on all 32 lanes, in a loop
// that the host compiler can vectorise, so it must be harmless on any bits.
namespace cudasim {

/// How a lane holds a T. Bits above a narrow T's are ignored.
template <class T>
using Lane = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
T from_lane(Lane<T> bits) {
  if constexpr (std::is_floating_point_v<T>) return std::bit_cast<T>(bits);
  if constexpr (std::is_same_v<T, bool>) return (bits & 1) != 0;
  return static_cast<T>(bits);
}

template <class T>
Lane<T> to_lane(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::bit_cast<Lane<T>>(value);
  return static_cast<Lane<T>>(value);
}

void merge_lanes(uint32_t* to, const uint32_t* from, Mask lanes);
void merge_lanes(uint64_t* to, const uint64_t* from, Mask lanes);

template <class T>
void store_lanes(T* to, const T* from, Mask lanes) {
  if (lanes == kAllLanes) {
    std::memcpy(to, from, sizeof(T) * kLanes);
  } else {
    merge_lanes(to, from, lanes);
  }
}

template <class T>
inline constexpr Type kTypeOf =
    std::is_same_v<T, bool>
        ? kPredicate
        : Type{std::is_floating_point_v<T> ? Type::Float : Type::Bits, sizeof(T) * 8};

template <class F, class Signature = decltype(&F::operator()), class Indices = void>
struct Lanewise;

template <class F, class R, class... A>
struct Lanewise<F, R (F::*)(A...) const>
    : Lanewise<F, R (F::*)(A...) const, std::index_sequence_for<A...>> {};

template <class F, class R, class... A, size_t... I>
struct Lanewise<F, R (F::*)(A...) const, std::index_sequence<I...>> {
  static void run(Warp& warp, const Instruction& instruction, Mask lanes) {
    const void* sources[] = {warp.lanes<uint8_t>(instruction.operands[I + 1])...};
    alignas(64) Lane<R> results[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      results[lane] = to_lane(F{}(from_lane<A>(static_cast<const Lane<A>*>(sources[I])[lane])...));
    }
    store_lanes(warp.lanes<Lane<R>>(instruction.operands[0]), results, lanes);
  }

  static void decode(Decoder& decoder) {
    decoder.writes(kTypeOf<R>);
    (decoder.reads(kTypeOf<A>), ...);
    decoder.instruction.run = run;
  }
};

/// The handler that sets operand 0 to `F` of the other operands.
template <class F>
Handler lanewise(F) {
  return Lanewise<F>::run;
}

/// Decodes a destination and sources of `F`'s types, and makes `F` the instruction.
template <class F>
void compute(Decoder& decoder, F) {
  Lanewise<F>::decode(decoder);
}

/// For rare instructions: `F` gets the instruction and three sources as bits, one lane at a time.
template <auto F>
void lane_by_lane(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto& operands = instruction.operands;
  for (const int lane : Lanes{lanes}) {
    warp.set(operands[0], lane,
             F(instruction, warp.get(operands[1], lane), warp.get(operands[2], lane),
               warp.get(operands[3], lane)));
  }
}

inline uint64_t low_bits(uint64_t value, int count) {
  return count >= 64 ? value : value & ((uint64_t{1} << count) - 1);
}

/// A value of an integer type, extended to 64 bits as the type says.
inline uint64_t extend(uint64_t value, Type type) {
  const int unused = 64 - type.width();
  return type.is_signed() ? static_cast<int64_t>(value << unused) >> unused
                          : value << unused >> unused;
}

/// What an instruction gives where the ISA leaves its result open.
inline constexpr uint64_t kUnspecified = 0x7FF5BAD57FF5BAD5;

/// Decodes the operands of `setp`, whose comparison is `instruction.run`, and its optional
/// second predicate and logic.
void decode_comparison_operands(Decoder& decoder, Type type);

}  // namespace cudasim
