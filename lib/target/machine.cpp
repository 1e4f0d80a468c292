#include "target/machine.h"

namespace detc {
namespace {

constexpr CpuMachine server(int vector_bytes, int vector_registers) {
  return {
      .cores = 32,
      .vector_bytes = vector_bytes,
      .vector_registers = vector_registers,
      .fmas_in_flight = 9,
      .cache_line_bytes = 64,
      .cache_way_bytes = 4 << 10,
      .core_cache_bytes = 1 << 20,
      .shared_cache_bytes = 16 << 20,
      .features = {.unaligned_vectors = true, .wide_scalars = true, .signs_keep_nans = true},
      .rates = {.launch_microseconds = 0.2,
                .flops_per_microsecond = 2e6,
                .bytes_per_microsecond = 0.4e6},
  };
}

constexpr CpuMachine x86(CpuMachine machine) {
  machine.streaming_stores = true;
  machine.compresses_lanes = true;
  machine.features.multiplies_low_halves = true;
  return machine;
}

constexpr CpuMachine arm(CpuMachine machine) {
  machine.byte_products = ByteProducts::Widening;
  machine.features.ieee_minimum = true;
  return machine;
}

}  // namespace

constinit const CpuMachine kAvx2Machine = x86(server(/*vector_bytes=*/32, /*vector_registers=*/16));
constinit const CpuMachine kAvx512Machine =
    x86(server(/*vector_bytes=*/64, /*vector_registers=*/32));
constinit const CpuMachine kNeonMachine = arm(server(/*vector_bytes=*/16, /*vector_registers=*/32));

constinit const GpuMachine kH100Machine = {
    .multiprocessors = 132,
    .most_blocks = INT32_MAX,
    .multiprocessor = {.threads = 2048,
                       .registers = 1 << 16,
                       .shared_bytes = 228 << 10,
                       .warp_schedulers = 4},
    .block = {.threads = 1024, .shared_bytes = 99 << 10, .reserved_shared_bytes = 1 << 10},
    .per_cycle = {.tensor_products = 1300,
                  .shared_bytes = 128,
                  .cache_bytes = 32,
                  .peak_cache_bytes = 64,
                  .memory_bytes = 2000},
    .cycles = {.mma_latency = 32, .mma_interval = 6, .memory_latency = 800, .launch = 4000},
    .features = {.ieee_minimum = true},
    .rates = {.launch_microseconds = 1.5,
              .flops_per_microsecond = 50e6,
              .bytes_per_microsecond = 3e6},
};

}  // namespace detc
