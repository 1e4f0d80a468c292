#include "target/target.h"

#include <algorithm>
#include <set>

#include "support/error.h"

namespace detc {
namespace {

constexpr std::string_view kGpuTargets[] = {"sm_80",  "sm_86",  "sm_87",  "sm_89",  "sm_90",
                                            "sm_100", "sm_103", "sm_110", "sm_120", "sm_121"};

#ifdef __aarch64__
constexpr const char* kHostTargets[] = {"aarch64"};
std::string best_host_target() { return "aarch64"; }
#else
constexpr const char* kHostTargets[] = {"x86-64-v3", "x86-64-v4"};
std::string best_host_target() {
  return __builtin_cpu_supports("x86-64-v4") ? "x86-64-v4" : "x86-64-v3";
}
#endif

Target target_named(const std::string& name) {
  if (name == "x86-64-v3") return {name, Architecture::X86, 32, 16};
  if (name == "x86-64-v4") return {name, Architecture::X86, 64, 32};
  if (name == "aarch64") return {name, Architecture::Arm, 16, 32};
  if (std::ranges::count(kGpuTargets, name) != 0) return {name, Architecture::Ptx};
  fail("unknown target ", quote(name), ": the targets are host, x86-64-v3, x86-64-v4, aarch64, ",
       join(kGpuTargets));
}

}  // namespace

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
