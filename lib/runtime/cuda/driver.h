#pragma once

#include <cstddef>
#include <string>

#include "support/error.h"

// The part of the CUDA driver API that the runtime calls, declared here so that building needs no
// toolkit. test/runtime/cuda/driver_check.cpp compares all of it with cuda.h.

// The driver's own tags, so that handles have the types that they have in cuda.h.
struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUkern_st;
struct CUstream_st;
struct CUevent_st;
struct CUgraph_st;
struct CUgraphNode_st;
struct CUgraphExec_st;

namespace detc::cuda {

using Result = int;
using DevicePointer = unsigned long long;

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNodeParams {
  CUfunc_st* func;
  unsigned gridDimX, gridDimY, gridDimZ;
  unsigned blockDimX, blockDimY, blockDimZ;
  unsigned sharedMemBytes;
  void** kernelParams;
  void** extra;
  CUkern_st* kern;
  CUctx_st* ctx;
};

// clang-format off

/// X(our name, the name in cuda.h, value)
#define DETC_CUDA_CONSTANTS(X)                                                                   \
  X(kSuccess, CUDA_SUCCESS, 0)                                                                   \
  X(kErrorOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                              \
  X(kErrorStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                                              \
  X(kErrorNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                                   \
  X(kErrorUnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                        \
  X(kErrorNotFound, CUDA_ERROR_NOT_FOUND, 500)                                                   \
  X(kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                   \
  X(kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                   \
  X(kMaxSharedMemoryOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)            \
  X(kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                  \
  X(kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                                                    \
  X(kJitErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                    \
  X(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP, 2)                                           \
  X(kStreamDefault, CU_STREAM_DEFAULT, 0)                                                        \
  X(kStreamNonBlocking, CU_STREAM_NON_BLOCKING, 1)                                               \
  X(kEventDefault, CU_EVENT_DEFAULT, 0)                                                          \
  X(kEventDisableTiming, CU_EVENT_DISABLE_TIMING, 2)                                             \
  X(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE, 0)

/// X(name, the symbol in libcuda.so.1, parameters). Each returns a `Result`. An enum is an `int`.
#define DETC_CUDA_CALLS(X)                                                                       \
  X(cuDriverGetVersion, cuDriverGetVersion, (int* version))                                      \
  X(cuInit, cuInit, (unsigned flags))                                                            \
  X(cuGetErrorName, cuGetErrorName, (int error, const char** name))                              \
  X(cuGetErrorString, cuGetErrorString, (int error, const char** text))                          \
  X(cuDeviceGetCount, cuDeviceGetCount, (int* count))                                            \
  X(cuDeviceGet, cuDeviceGet, (int* device, int ordinal))                                        \
  X(cuDeviceGetName, cuDeviceGetName, (char* name, int size, int device))                        \
  X(cuDeviceGetAttribute, cuDeviceGetAttribute, (int* value, int attribute, int device))         \
  X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, (CUctx_st** context, int device))        \
  X(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2, (int device))                       \
  X(cuCtxPushCurrent, cuCtxPushCurrent_v2, (CUctx_st* context))                                  \
  X(cuCtxPopCurrent, cuCtxPopCurrent_v2, (CUctx_st** context))                                   \
  X(cuModuleLoadDataEx, cuModuleLoadDataEx,                                                      \
    (CUmod_st** module, const void* image, unsigned count, int* options, void** values))         \
  X(cuModuleUnload, cuModuleUnload, (CUmod_st* module))                                          \
  X(cuModuleGetFunction, cuModuleGetFunction,                                                    \
    (CUfunc_st** function, CUmod_st* module, const char* name))                                  \
  X(cuFuncSetAttribute, cuFuncSetAttribute, (CUfunc_st* function, int attribute, int value))     \
  X(cuMemAlloc, cuMemAlloc_v2, (DevicePointer* pointer, size_t bytes))                           \
  X(cuMemFree, cuMemFree_v2, (DevicePointer pointer))                                            \
  X(cuMemHostAlloc, cuMemHostAlloc, (void** pointer, size_t bytes, unsigned flags))              \
  X(cuMemHostGetDevicePointer, cuMemHostGetDevicePointer_v2,                                     \
    (DevicePointer* on_device, void* on_host, unsigned flags))                                   \
  X(cuMemFreeHost, cuMemFreeHost, (void* pointer))                                               \
  X(cuMemGetInfo, cuMemGetInfo_v2, (size_t* free, size_t* total))                                \
  X(cuMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2,                                                     \
    (DevicePointer to, const void* from, size_t bytes, CUstream_st* stream))                     \
  X(cuMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2,                                                     \
    (void* to, DevicePointer from, size_t bytes, CUstream_st* stream))                           \
  X(cuStreamCreate, cuStreamCreate, (CUstream_st** stream, unsigned flags))                      \
  X(cuStreamDestroy, cuStreamDestroy_v2, (CUstream_st* stream))                                  \
  X(cuStreamSynchronize, cuStreamSynchronize, (CUstream_st* stream))                             \
  X(cuStreamWaitEvent, cuStreamWaitEvent,                                                        \
    (CUstream_st* stream, CUevent_st* event, unsigned flags))                                    \
  X(cuStreamIsCapturing, cuStreamIsCapturing, (CUstream_st* stream, int* status))                \
  X(cuEventCreate, cuEventCreate, (CUevent_st** event, unsigned flags))                          \
  X(cuEventDestroy, cuEventDestroy_v2, (CUevent_st* event))                                      \
  X(cuEventRecord, cuEventRecord, (CUevent_st* event, CUstream_st* stream))                      \
  X(cuEventSynchronize, cuEventSynchronize, (CUevent_st* event))                                 \
  X(cuEventElapsedTime, cuEventElapsedTime, (float* ms, CUevent_st* start, CUevent_st* end))     \
  X(cuLaunchKernel, cuLaunchKernel,                                                              \
    (CUfunc_st* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,   \
     unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream_st* stream,             \
     void** parameters, void** extra))                                                           \
  X(cuGraphCreate, cuGraphCreate, (CUgraph_st** graph, unsigned flags))                          \
  X(cuGraphDestroy, cuGraphDestroy, (CUgraph_st* graph))                                         \
  X(cuGraphAddKernelNode, cuGraphAddKernelNode_v2,                                               \
    (CUgraphNode_st** node, CUgraph_st* graph, CUgraphNode_st* const* dependencies,              \
     size_t count, const KernelNodeParams* parameters))                                          \
  X(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags,                                    \
    (CUgraphExec_st** executable, CUgraph_st* graph, unsigned long long flags))                  \
  X(cuGraphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams_v2,                           \
    (CUgraphExec_st* executable, CUgraphNode_st* node, const KernelNodeParams* parameters))      \
  X(cuGraphNodeSetEnabled, cuGraphNodeSetEnabled, \
    (CUgraphExec_st* executable, CUgraphNode_st* node, unsigned enabled)) \
  X(cuGraphExecDestroy, cuGraphExecDestroy, (CUgraphExec_st* executable))                        \
  X(cuGraphLaunch, cuGraphLaunch, (CUgraphExec_st* executable, CUstream_st* stream))

// clang-format on

#define DETC_DECLARE(name, official, value) inline constexpr int name = value;
DETC_CUDA_CONSTANTS(DETC_DECLARE)
#undef DETC_DECLARE

/// The oldest driver that has all of these calls: CUDA 12.0, which is release 525.
inline constexpr int kOldestDriver = 12000;

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define DETC_DECLARE(name, symbol, parameters) Result(*name) parameters = nullptr;
  DETC_CUDA_CALLS(DETC_DECLARE)
#undef DETC_DECLARE
  int version = 0;
};

/// The machine has no GPU, or no driver that could show one.
struct NoGpu : Error {
  explicit NoGpu(const std::string& message = "the NVIDIA driver found no GPU")
      : Error(Kind::System, message) {}
};

/// The driver, loaded from libcuda.so.1 and initialised on first use. Throws if it is missing or
/// too old, or has no GPU.
const Driver& driver();

/// "12.4" for 12040.
std::string version_name(int version);

/// Unless `result` is success, throws "cannot <action>: " and the driver's description.
void check(Result result, const char* action);

}  // namespace detc::cuda
