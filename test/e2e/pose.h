#pragma once

#include <cstdlib>

#include "target/profile.h"

namespace detc::test {

/// While it lives, the stand-in driver poses as a GPU of the profile's family, unless the
/// environment has already chosen one.
class Pose {
 public:
  explicit Pose(Profile profile)
      : active_(profile != Profile::Portable && std::getenv(kVariable) == nullptr) {
    if (active_) setenv(kVariable, profile == Profile::Sm80 ? "80" : "90", 1);
  }
  Pose(const Pose&) = delete;
  Pose& operator=(const Pose&) = delete;
  ~Pose() {
    if (active_) unsetenv(kVariable);
  }

 private:
  static constexpr const char* kVariable = "CUDASIM_COMPUTE_CAPABILITY";
  bool active_;
};

}  // namespace detc::test
