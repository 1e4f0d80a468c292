#include "target/target.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "target/host.h"

namespace detc {
namespace {

constexpr std::string_view kGpuTargets[] = {"sm_80",  "sm_86",  "sm_87",  "sm_89",  "sm_90",
                                            "sm_100", "sm_103", "sm_110", "sm_120", "sm_121"};

#ifdef __aarch64__
constexpr const char* kHostTargets[] = {"aarch64"};
#else
constexpr const char* kHostTargets[] = {"x86-64-v3", "x86-64-v4"};
#endif

/// A CPU that is too old for any target can still compile.
std::string best_host_target() {
  const std::vector<std::string> supported = cpu::supported_targets();
  return supported.empty() ? kHostTargets[0] : supported.front();
}

}  // namespace

Target target_named(const std::string& name) {
  if (name == "x86-64-v3") return {name, Architecture::X86, kAvx2Machine};
  if (name == "x86-64-v4") return {name, Architecture::X86, kAvx512Machine};
  if (name == "aarch64") return {name, Architecture::Arm, kNeonMachine};
  // A GPU target is an instruction set that later GPUs run too, and all are tuned for one machine.
  if (std::ranges::count(kGpuTargets, name) != 0) return {name, Architecture::Ptx, kH100Machine};
  fail("unknown target ", quote(name), ": the targets are host, x86-64-v3, x86-64-v4, aarch64, ",
       join(kGpuTargets));
}

std::vector<Target> resolve_targets(const std::vector<std::string>& names) {
  std::set<std::string> unique;
  for (const std::string& name : names) unique.insert(name == "host" ? best_host_target() : name);
  if (names.empty()) {
    unique.insert("sm_80");
    unique.insert(std::begin(kHostTargets), std::end(kHostTargets));
  }
  std::vector<Target> targets;
  targets.reserve(unique.size());
  for (const std::string& name : unique) targets.push_back(target_named(name));
  return targets;
}

}  // namespace detc
