#include "backend/bundle/profile_targets.h"

#include <algorithm>

#include "bundle/manifest.h"
#include "support/error.h"
#include "target/gpu_families.h"

namespace detc {
namespace {

/// PTX runs on all later GPUs, and machine code on those of its major version.
void check(Profile profile, const std::string& target, bool machine_code) {
  const int level = capability_of(target);
  const auto runs = [&](int gpu) {
    return gpu >= level && (!machine_code || gpu / 10 == level / 10);
  };
  if (level == 0 || std::ranges::any_of(capabilities_of(profile), runs)) return;
  const char* flag = machine_code ? "--cubin" : "--target";
  const Profile other = profile_of_gpu(level);
  fail("the profile ", profile, " is for ", gpus_of(profile), ", which cannot run ", target,
       machine_code ? " machine code" : " code", "\n  hint: use ", flag, " sm_",
       capabilities_of(profile)[0], " or --numerics ", other);
}

}  // namespace

void check_profile_targets(Profile profile, const std::vector<std::string>& targets,
                           const std::vector<std::string>& cubins) {
  if (profile == Profile::Portable) return;
  for (const std::string& target : targets) check(profile, target, false);
  for (const std::string& target : cubins) check(profile, target, true);
}

}  // namespace detc
