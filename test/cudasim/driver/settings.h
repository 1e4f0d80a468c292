#pragma once

#include <cstdint>
#include <string>

namespace cudasim {

/// The device, as the environment describes it: see docs/internals/cudasim.md.
struct Settings {
  /// Reads the environment anew. Throws if a value is malformed.
  static Settings read();

  uint64_t seed;
  int driver_version;
  int capability;  ///< 90 for compute capability 9.0.
  int devices;
  uint64_t memory_bytes;
  uint32_t resident_blocks;
  bool allow_uninitialized;
  std::string counters_file;

  /// What a block may have once its kernel has opted in.
  uint64_t shared_bytes_limit() const;
  /// The newest PTX that this driver reads: 80 for PTX 8.0.
  int newest_ptx() const;
};

inline constexpr uint64_t kDefaultSharedBytesLimit = 48 << 10;

}  // namespace cudasim
