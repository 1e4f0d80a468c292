#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

// Blocks have 128 threads, and each thread has one item unless the kernel says otherwise.

__device__ int item() { return blockIdx.x * 128 + threadIdx.x; }

template <class T, int Lanes>
__device__ void warp_sums(const T* in, T* totals, T* prefixes) {
  using Reduce = cub::WarpReduce<T, Lanes>;
  using Scan = cub::WarpScan<T, Lanes>;
  __shared__ typename Reduce::TempStorage for_reduce[128 / 8];
  __shared__ typename Scan::TempStorage for_scan[128 / 8];
  const T total = Reduce(for_reduce[threadIdx.x / Lanes]).Sum(in[item()]);
  if (threadIdx.x % Lanes == 0) totals[item() / Lanes] = total;
  Scan(for_scan[threadIdx.x / Lanes]).InclusiveSum(in[item()], prefixes[item()]);
}

template <class T, cub::BlockReduceAlgorithm How, cub::BlockScanAlgorithm HowToScan>
__device__ void block_sums(const T* in, T* totals, T* prefixes) {
  using Reduce = cub::BlockReduce<T, 128, How>;
  using Scan = cub::BlockScan<T, 128, HowToScan>;
  __shared__ typename Reduce::TempStorage for_reduce;
  __shared__ typename Scan::TempStorage for_scan;
  const T total = Reduce(for_reduce).Sum(in[item()]);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
  Scan(for_scan).InclusiveSum(in[item()], prefixes[item()]);
}

extern "C" {

__global__ void warp_int(const int* in, int* totals, int* prefixes) {
  warp_sums<int, 32>(in, totals, prefixes);
}

__global__ void quarter_warp_float(const float* in, float* totals, float* prefixes) {
  warp_sums<float, 8>(in, totals, prefixes);
}

__global__ void block_raking(const long long* in, long long* totals, long long* prefixes) {
  block_sums<long long, cub::BLOCK_REDUCE_RAKING, cub::BLOCK_SCAN_RAKING>(in, totals, prefixes);
}

__global__ void block_by_warps(const double* in, double* totals, double* prefixes) {
  block_sums<double, cub::BLOCK_REDUCE_WARP_REDUCTIONS, cub::BLOCK_SCAN_WARP_SCANS>(in, totals,
                                                                                    prefixes);
}

/// Sorts each block's 512 keys, and gives their first positions.
__global__ void radix_sort(float* keys, int* positions) {
  using Sort = cub::BlockRadixSort<float, 128, 4, int>;
  __shared__ Sort::TempStorage storage;
  float own_keys[4];
  int own_positions[4];
  for (int i = 0; i < 4; ++i) {
    own_positions[i] = item() * 4 + i;
    own_keys[i] = keys[item() * 4 + i];
  }
  Sort(storage).Sort(own_keys, own_positions);
  for (int i = 0; i < 4; ++i) {
    positions[item() * 4 + i] = own_positions[i];
    keys[item() * 4 + i] = own_keys[i];
  }
}
}
