#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/kernel/default_gemm.h>
#include <cutlass/gemm/threadblock/threadblock_swizzle.h>

// CUTLASS's GEMM for sm_80, with a row-major f32 result. Blocks of 128 threads take 64×64 tiles.

using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <class T, class LayoutA, class LayoutB, int InstructionDepth>
__device__ void gemm(float* c, T* a, T* b, int m, int n, int k) {
  using Gemm = typename cutlass::gemm::kernel::DefaultGemm<
      T, LayoutA, 8, T, LayoutB, 8, float, RowMajor, float, cutlass::arch::OpClassTensorOp,
      cutlass::arch::Sm80, GemmShape<64, 64, 32>, GemmShape<32, 32, 32>,
      GemmShape<16, 8, InstructionDepth>,
      cutlass::epilogue::thread::LinearCombination<float, 4, float, float>,
      cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, /*Stages=*/3,
      /*SplitKSerial=*/false, cutlass::arch::OpMultiplyAdd,
      // Otherwise it multiplies unwritten shared memory into results that it then drops.
      cutlass::gemm::SharedMemoryClearOption::kZfill>::GemmKernel;
  __shared__ typename Gemm::SharedStorage storage;
  const typename Gemm::Params parameters({m, n, k}, {(m + 63) / 64, (n + 63) / 64, 1},
                                         {a, LayoutA::packed({m, k})}, {b, LayoutB::packed({k, n})},
                                         {c, RowMajor(n)}, {c, RowMajor(n)}, {1, 0});
  Gemm()(parameters, storage);
}

extern "C" {

__global__ void f16_rows_by_columns(float* c, cutlass::half_t* a, cutlass::half_t* b, int m, int n,
                                    int k) {
  gemm<cutlass::half_t, RowMajor, ColumnMajor, 16>(c, a, b, m, n, k);
}

__global__ void bf16_columns_by_rows(float* c, cutlass::bfloat16_t* a, cutlass::bfloat16_t* b,
                                     int m, int n, int k) {
  gemm<cutlass::bfloat16_t, ColumnMajor, RowMajor, 16>(c, a, b, m, n, k);
}

__global__ void f16_rows_by_rows_k8(float* c, cutlass::half_t* a, cutlass::half_t* b, int m, int n,
                                    int k) {
  gemm<cutlass::half_t, RowMajor, RowMajor, 8>(c, a, b, m, n, k);
}
}
