#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensor/dtype.h"

namespace detc {

/// How dots of half dtypes add: see docs/profiles.md.
enum class Profile : uint8_t { Portable, Sm80, Sm90 };

inline constexpr Profile kProfiles[] = {Profile::Portable, Profile::Sm80, Profile::Sm90};

std::string to_string(Profile profile);
std::optional<Profile> parse_profile(std::string_view name);

/// The formats that `--quantize` stores weights in: GGUF's Q8_0 and Q4_0.
enum class Quantization : uint8_t { Q8, Q4 };

inline constexpr Quantization kQuantizations[] = {Quantization::Q8, Quantization::Q4};

std::string to_string(Quantization quantization);
std::optional<Quantization> parse_quantization(std::string_view name);

/// What decides a graph's bits, beside the graph itself.
struct Precision {
  Profile profile = Profile::Portable;
  /// If set, the dtype that the operands of `f32` dots are rounded to.
  std::optional<DType> half;
  /// If set, the format that the float weights of dots are stored in.
  std::optional<Quantization> quantize;
  /// Whether weights in blocks are decoded for a float dot, in place of the block dot.
  bool weights_only = false;

  bool operator==(const Precision&) const = default;
};

}  // namespace detc
