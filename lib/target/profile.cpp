#include "target/profile.h"

namespace detc {

std::string to_string(Profile profile) {
  constexpr const char* kNames[] = {"portable", "sm80", "sm90"};
  return kNames[static_cast<int>(profile)];
}

std::optional<Profile> parse_profile(std::string_view name) {
  for (const Profile profile : kProfiles) {
    if (to_string(profile) == name) return profile;
  }
  return std::nullopt;
}

std::string to_string(Quantization quantization) {
  return quantization == Quantization::Q8 ? "q8_0" : "q4_0";
}

std::optional<Quantization> parse_quantization(std::string_view name) {
  for (const Quantization quantization : kQuantizations) {
    if (to_string(quantization) == name) return quantization;
  }
  return std::nullopt;
}

}  // namespace detc
