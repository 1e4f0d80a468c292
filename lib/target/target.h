#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace detc {

enum class Device : uint8_t { Cpu, Gpu };
enum class Architecture : uint8_t { X86, Arm, Ptx };

struct Target {
  std::string name;
  Architecture architecture = Architecture::X86;
  /// CPUs only: the size and the number of vector registers.
  int vector_bytes = 0;
  int vector_registers = 0;

  bool is_gpu() const { return architecture == Architecture::Ptx; }
};

/// The targets with these names, once each and sorted. See `CompileOptions::targets`.
std::vector<Target> resolve_targets(const std::vector<std::string>& names);

}  // namespace detc
