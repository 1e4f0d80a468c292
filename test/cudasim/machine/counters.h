#pragma once

#include <map>
#include <span>
#include <string>

#include "ptx/kernel.h"

namespace cudasim {

/// One kernel's totals over its launches. A request is one instruction of one warp.
struct Counters {
  struct Global {
    uint64_t requests = 0, sectors = 0, bytes = 0;
    void count(std::span<const uint64_t> addresses, uint32_t access_bytes);
  };
  struct Shared {
    uint64_t requests = 0, bank_conflicts = 0;
    void count(const uint64_t (&addresses)[kLanes], Mask lanes, uint32_t access_bytes);
  };

  uint64_t launches = 0, blocks = 0, warp_instructions = 0, barriers = 0, matrix_products = 0;
  Global global_reads, global_writes;
  Shared shared_reads, shared_writes;
};

/// Writes JSON, and says whether it could.
bool write_counters(const std::map<std::string, Counters>& kernels, const std::string& path);

}  // namespace cudasim
