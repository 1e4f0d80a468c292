#include "target/gpu_families.h"

#include <algorithm>

namespace detc {

std::span<const int> capabilities_of(Profile profile) {
  static constexpr int kSm80[] = {80, 89}, kSm90[] = {90, 100};
  if (profile == Profile::Portable) return {};
  return profile == Profile::Sm80 ? kSm80 : kSm90;
}

std::string gpus_of(Profile profile) {
  return profile == Profile::Sm80 ? "sm_80 and sm_89 GPUs (A100, Ada)"
                                  : "sm_90 and sm_100 GPUs (H100, H200, B200)";
}

Profile profile_of_gpu(int capability) {
  for (const Profile profile : kProfiles) {
    if (std::ranges::count(capabilities_of(profile), capability) > 0) return profile;
  }
  return Profile::Portable;
}

}  // namespace detc
