#include <cuda_pipeline_primitives.h>

#include "scramble.h"

__device__ int item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__constant__ short kPrimes[8] = {2, 3, 5, 7, 11, 13, 17, -19};
__device__ double quarters[4] = {0.25, 0.5, 0.75};

extern "C" {

/// Reverses each block's 128 items.
__global__ void reverse(int* data) {
  __shared__ int staged[128];
  staged[threadIdx.x] = data[item()];
  __syncthreads();
  data[item()] = staged[127 - threadIdx.x];
}

/// Sets items 0 to `last`.
__global__ void fill(int* out, int last, int value) {
  if (item() <= last) out[item()] = value;
}

__global__ void add(int* out, const int* a, const int* b) { out[item()] = a[item()] + b[item()]; }

/// c = a b, where a is m by k and b is k by n, in 64 by 64 tiles with 256 threads.
__global__ void matmul(float* c, const float* a, const float* b, int n, int k) {
  __shared__ __align__(16) float a_tile[16][64], b_tile[16][64];
  const int row = blockIdx.x / (n / 64) * 64, column = blockIdx.x % (n / 64) * 64;
  const int y = threadIdx.x / 16 * 4, x = threadIdx.x % 16 * 4;
  float sums[4][4] = {};
  for (int first = 0; first < k; first += 16) {
    for (int i = threadIdx.x; i < 16 * 64; i += 256) {
      a_tile[i % 16][i / 16] = a[(row + i / 16) * k + first + i % 16];
      b_tile[i / 64][i % 64] = b[(first + i / 64) * n + column + i % 64];
    }
    __syncthreads();
    for (int step = 0; step < 16; ++step) {
      for (int i = 0; i < 16; ++i) {
        sums[i / 4][i % 4] =
            fmaf(a_tile[step][y + i / 4], b_tile[step][x + i % 4], sums[i / 4][i % 4]);
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 16; ++i) c[(row + y + i / 4) * n + column + x + i % 4] = sums[i / 4][i % 4];
}

__global__ void scramble_all(unsigned long long* data) { data[item()] = scramble(data[item()]); }

__global__ void look_up(double* out) { out[item()] = kPrimes[item() % 8] + quarters[item() % 4]; }

/// Five words for each thread, some of them from half a warp.
__global__ void poll_lanes(unsigned* out) {
  const unsigned lane = threadIdx.x % 32;
  unsigned* own = out + item() * 5;
  own[0] = __ballot_sync(~0u, lane % 3 == 0);
  own[1] = __match_any_sync(~0u, lane / 8);
  if (lane % 2 == 0) {
    own[2] = __reduce_max_sync(0x55555555, lane);
  } else {
    own[2] = __shfl_xor_sync(0xAAAAAAAA, lane, 2);
  }
  own[3] = __syncthreads_count(lane < 5);
  own[4] = __all_sync(~0u, lane < 31) * 2 + __any_sync(~0u, lane == 31);
}

/// Counts each value from 0 to 15, first in dynamic shared memory.
__global__ void histogram(int* counts, const unsigned char* values) {
  extern __shared__ int partial[];
  if (threadIdx.x < 16) partial[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&partial[values[item()]], 1);
  __syncthreads();
  if (threadIdx.x < 16) atomicAdd(&counts[threadIdx.x], partial[threadIdx.x]);
}

/// Each block leaves its index in `parts`, and the last one to finish sums them into `state[1]`.
__global__ void last_block_sums(int* state, int* parts, bool fenced) {
  if (threadIdx.x != 0) return;
  parts[blockIdx.x] = blockIdx.x;
  if (fenced) __threadfence();
  if (atomicAdd(state, 1) != gridDim.x - 1) return;
  __threadfence();
  for (int i = 0; i < gridDim.x; ++i) state[1] += parts[i];
}

/// Every thread adds 1 to `state[1]` under the lock `state[0]`.
__global__ void count_under_lock(int* state) {
  while (atomicCAS(state, 0, 1) != 0) {
  }
  __threadfence();
  ++state[1];
  __threadfence();
  atomicExch(state, 0);
}

/// Copies two groups, of which the second is half zeros.
__global__ void copy_async(int4* out, const int4* in, bool waits_for_both) {
  __shared__ int4 staged[2][32];
  __pipeline_memcpy_async(&staged[0][threadIdx.x], &in[threadIdx.x], 16);
  __pipeline_commit();
  __pipeline_memcpy_async(&staged[1][threadIdx.x], &in[32 + threadIdx.x], 16, 8);
  __pipeline_commit();
  __pipeline_wait_prior(1);
  out[threadIdx.x] = staged[0][threadIdx.x];
  if (waits_for_both) __pipeline_wait_prior(0);
  out[32 + threadIdx.x] = staged[1][threadIdx.x];
}
}
