#include "target/host.h"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace detc::cpu {

#if defined(__x86_64__)

std::vector<std::string> supported_targets() {
  __builtin_cpu_init();
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512cd");
  if (v3 && v4) return {"x86-64-v4", "x86-64-v3"};
  if (v3) return {"x86-64-v3"};
  return {};
}

bool has_extension_of(const std::string& target) {
  // Older compilers' `__builtin_cpu_supports` does not know AVX-VNNI.
  constexpr unsigned kFeatureLeaf = 7, kAvx512Vnni = 1 << 11, kAvxVnni = 1 << 4;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(kFeatureLeaf, 0, &eax, &ebx, &ecx, &edx);
  if (target == "x86-64-v4") return (ecx & kAvx512Vnni) != 0;
  if (eax == 0) return false;  // There is no second page of features.
  __get_cpuid_count(kFeatureLeaf, 1, &eax, &ebx, &ecx, &edx);
  return (eax & kAvxVnni) != 0;
}

#elif defined(__aarch64__)

std::vector<std::string> supported_targets() { return {"aarch64"}; }

bool has_extension_of(const std::string& /*target*/) {
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}

#endif

}  // namespace detc::cpu
