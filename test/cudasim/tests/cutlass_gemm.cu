#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/kernel/default_gemm.h>
#include <cutlass/gemm/threadblock/threadblock_swizzle.h>

// CUTLASS's GEMM for sm_80, with a row-major result. Blocks of 128 threads take 64×64 tiles.

using cutlass::arch::OpMultiplyAddSaturate;
using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <class LayoutA, class LayoutB, int InstructionDepth,
          class Operator = cutlass::arch::OpMultiplyAdd, class A, class B, class C>
__device__ void gemm(C* c, A* a, B* b, int m, int n, int k) {
  constexpr int kVector = 16 / sizeof(A), kDepth = 4 * kVector;
  using Gemm = typename cutlass::gemm::kernel::DefaultGemm<
      A, LayoutA, kVector, B, LayoutB, kVector, C, RowMajor, C, cutlass::arch::OpClassTensorOp,
      cutlass::arch::Sm80, GemmShape<64, 64, kDepth>, GemmShape<32, 32, kDepth>,
      GemmShape<16, 8, InstructionDepth>, cutlass::epilogue::thread::LinearCombination<C, 4, C, C>,
      cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, /*Stages=*/3,
      /*SplitKSerial=*/false, Operator,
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
  gemm<RowMajor, ColumnMajor, 16>(c, a, b, m, n, k);
}

__global__ void bf16_columns_by_rows(float* c, cutlass::bfloat16_t* a, cutlass::bfloat16_t* b,
                                     int m, int n, int k) {
  gemm<ColumnMajor, RowMajor, 16>(c, a, b, m, n, k);
}

__global__ void f16_rows_by_rows_k8(float* c, cutlass::half_t* a, cutlass::half_t* b, int m, int n,
                                    int k) {
  gemm<RowMajor, RowMajor, 8>(c, a, b, m, n, k);
}

__global__ void u8_by_s8(int* c, uint8_t* a, int8_t* b, int m, int n, int k) {
  gemm<RowMajor, ColumnMajor, 32, OpMultiplyAddSaturate>(c, a, b, m, n, k);
}

__global__ void s8_by_u8_k16(int* c, int8_t* a, uint8_t* b, int m, int n, int k) {
  gemm<RowMajor, ColumnMajor, 16, OpMultiplyAddSaturate>(c, a, b, m, n, k);
}
}
