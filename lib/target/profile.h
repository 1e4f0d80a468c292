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

/// What decides a graph's bits, beside the graph itself.
struct Precision {
  Profile profile = Profile::Portable;
  /// If set, the dtype that the operands of `f32` dots are rounded to.
  std::optional<DType> half;

  bool operator==(const Precision&) const = default;
};

}  // namespace detc
