#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "target/machine.h"

namespace detc {

enum class Device : uint8_t { Cpu, Gpu };
enum class Architecture : uint8_t { X86, Arm, Ptx };

/// An instruction set, and the machine that its code is tuned for.
struct Target {
  std::string name;
  Architecture architecture = Architecture::X86;
  std::variant<CpuMachine, GpuMachine> machine;
  /// Unless empty, the instructions that it has beyond those of `name`: see extensions.h.
  std::string extension;

  bool is_gpu() const { return std::holds_alternative<GpuMachine>(machine); }
  Device device() const { return is_gpu() ? Device::Gpu : Device::Cpu; }
  /// Each only for a target of its kind.
  const CpuMachine& cpu() const { return std::get<CpuMachine>(machine); }
  const GpuMachine& gpu() const { return std::get<GpuMachine>(machine); }

  const Features& features() const { return is_gpu() ? gpu().features : cpu().features; }
  const Rates& rates() const { return is_gpu() ? gpu().rates : cpu().rates; }
  /// The threads that run at once.
  int64_t threads() const { return is_gpu() ? gpu().resident_threads() : cpu().cores; }
};

/// Throws if there is none.
Target target_named(const std::string& name);

/// The targets with these names, once each and sorted. See `CompileOptions::targets`.
std::vector<Target> resolve_targets(const std::vector<std::string>& names);

}  // namespace detc
