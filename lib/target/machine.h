#pragma once

#include <cstdint>

// What schedules and cost models know of a machine. The figures decide how work is cut up, and
// never a bit of a result. machine.cpp has those of each target.
namespace detc {

/// Of the whole device, in round figures. The stream scheduler compares launches by them.
struct Rates {
  double launch_microseconds;
  double flops_per_microsecond;
  double bytes_per_microsecond;
};

/// Where instruction sets differ in ways that the code shared by all targets must follow.
struct Features {
  /// A vector access may start at any element, and may leave lanes out. Otherwise a vector moves
  /// whole and aligned, or lane by lane.
  bool unaligned_vectors = false;
  /// A 64-bit scalar costs no more than a 32-bit one.
  bool wide_scalars = false;
  /// One instruction gives a minimum or a maximum with NaN and -0 in their IEEE places.
  bool ieee_minimum = false;
  /// The widening multiply of vectors takes its operands from the low halves of 64-bit lanes.
  bool multiplies_low_halves = false;
  /// A float's `abs` and `neg` keep a NaN's payload.
  bool signs_keep_nans = false;
};

/// A CPU's best instructions for sums of products of bytes: see backend/llvm/byte_products.h.
enum class ByteProducts : uint8_t {
  Pairs,     ///< x86's `pmaddubsw`, which saturates, and `pmaddwd`.
  Vnni,      ///< x86's `vpdpbusd`: unsigned bytes by signed ones, four to a lane.
  Widening,  ///< Arm's `smull` and `sadalp`.
  DotProd,   ///< Arm's `sdot`: signed bytes, four to a lane.
};

struct CpuMachine {
  int64_t cores;
  int vector_bytes;
  int vector_registers;
  /// The independent FMAs that keep a core's pipelines full.
  int fmas_in_flight;

  int64_t cache_line_bytes;
  /// Addresses this far apart fall in one set of the first-level cache.
  int64_t cache_way_bytes;
  /// A core's own second level, and the last level, which cores share.
  int64_t core_cache_bytes;
  int64_t shared_cache_bytes;

  /// Whether it has `store_streaming` and `compress`: see backend/llvm/x86_intrinsics.h.
  bool streaming_stores = false;
  bool compresses_lanes = false;
  ByteProducts byte_products = ByteProducts::Pairs;

  Features features;
  Rates rates;
};

struct GpuMachine {
  /// What one multiprocessor holds at once.
  struct Multiprocessor {
    int threads;
    int64_t registers;
    int64_t shared_bytes;
    /// Each issues one warp's instruction in a cycle.
    int warp_schedulers;
  };
  /// The most that one block may have.
  struct Block {
    int threads;
    int64_t shared_bytes;
    /// What the system takes of a multiprocessor's shared memory for each block.
    int64_t reserved_shared_bytes;
  };
  /// Nominal rates in one cycle. All but the last are those of one multiprocessor.
  struct PerCycle {
    double tensor_products;
    double shared_bytes;
    /// From the second-level cache: while all multiprocessors read, and at best.
    double cache_bytes;
    double peak_cache_bytes;
    double memory_bytes;
  };
  /// Nominal times.
  struct Cycles {
    double mma_latency;
    /// Between two `mma` of one warp.
    double mma_interval;
    double memory_latency;
    /// Of a launch that waits for the one before it.
    double launch;
  };

  int64_t multiprocessors;
  int64_t most_blocks;
  Multiprocessor multiprocessor;
  Block block;
  PerCycle per_cycle;
  Cycles cycles;

  Features features;
  Rates rates;

  int64_t resident_threads() const { return multiprocessors * multiprocessor.threads; }
  /// Enough threads to hide the latency of memory.
  int64_t busy_threads() const { return resident_threads() / 2; }
};

/// Large servers of their kinds.
extern const CpuMachine kAvx2Machine, kAvx512Machine, kNeonMachine;
/// An H100, with no more for a block than every supported GPU gives.
extern const GpuMachine kH100Machine;

// What is the same on all GPUs.
namespace cuda {

inline constexpr int kWarp = 32;
/// The widest access of one thread.
inline constexpr int kAccessBytes = 16;
/// Global memory moves in aligned pieces of this size.
inline constexpr int kSectorBytes = 32;
/// Shared memory deals its 4-byte words out to this many banks.
inline constexpr int kBanks = 32;

}  // namespace cuda
}  // namespace detc
