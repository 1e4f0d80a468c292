#include "target/host.h"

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

#elif defined(__aarch64__)

std::vector<std::string> supported_targets() { return {"aarch64"}; }

#endif

}  // namespace detc::cpu
