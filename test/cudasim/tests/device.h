#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "runtime/cuda/driver.h"

// The tests call the library through the runtime's declarations, which are checked against cuda.h.
extern "C" {
using detc::cuda::DevicePointer;
using detc::cuda::KernelNodeParams;
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CUDASIM_DECLARE(name, symbol, parameters) int symbol parameters;
DETC_CUDA_CALLS(CUDASIM_DECLARE)
#undef CUDASIM_DECLARE
int cuCtxSynchronize();
int cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t bytes);
int cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t bytes);
int cuStreamBeginCapture_v2(CUstream_st* stream, int mode);
int cuStreamEndCapture(CUstream_st* stream, CUgraph_st** graph);
}

namespace cudasim {

// From cuda.h.
inline constexpr int kInvalidValue = 1, kOutOfMemory = 2, kInvalidContext = 201, kInvalidPtx = 218,
                     kInvalidHandle = 400, kIllegalAddress = 700, kLaunchTimeout = 702,
                     kIllegalInstruction = 715, kMisaligned = 716, kLaunchFailed = 719;

#ifdef CUDASIM_PTX_FOLDER
inline constexpr bool kNoNvcc = false;
#else
inline constexpr bool kNoNvcc = true;
#endif

/// The PTX that nvcc made of NAME.cu.
std::string compiled(const std::string& name);
std::string read_file(const std::string& path);
/// A module with the kernel `k(p)`. Its body has the registers %p, %h, %r and %d, numbered 0 to 9,
/// with `p` in %d0, the thread's index in %r0 and the block's in %r1. The body starts on line 5.
std::string kernel_with(const std::string& body, const std::string& declarations = "");

struct Shape {
  unsigned blocks = 1, threads = 1, shared_bytes = 0;
  CUstream_st* stream = nullptr;
};

/// A fresh context, with standard error captured. Settings are `CUDASIM_` names and values.
class Device {
 public:
  using Settings = std::initializer_list<std::pair<std::string, std::string>>;
  explicit Device(int seed = 0, Settings settings = {});
  Device(const Device&) = delete;
  ~Device();

  int try_load(const std::string& ptx);
  void load(const std::string& ptx) { REQUIRE_MESSAGE(try_load(ptx) == 0, messages()); }
  CUfunc_st* function(const char* name) const;

  DevicePointer allocate(size_t bytes) const;
  template <class T>
  DevicePointer upload(const std::vector<T>& values) const {
    return upload_bytes(values.data(), values.size() * sizeof(T));
  }
  DevicePointer zeros(size_t bytes) const { return upload(std::vector<char>(bytes)); }
  template <class T = int>
  std::vector<T> download(DevicePointer from, size_t count) const {
    std::vector<T> values(count);
    download_bytes(values.data(), from, count * sizeof(T));
    return values;
  }

  template <class... Arguments>
  int launch(const char* name, Shape shape, Arguments... arguments) const {
    void* parameters[] = {&arguments...};
    return cuLaunchKernel(function(name), shape.blocks, 1, 1, shape.threads, 1, 1,
                          shape.shared_bytes, shape.stream, parameters, nullptr);
  }
  /// Launches and waits.
  template <class... Arguments>
  int run(const char* name, Shape shape, Arguments... arguments) const {
    const int result = launch(name, shape, arguments...);
    return result != 0 ? result : cuCtxSynchronize();
  }

  std::string messages() const;
  void check_said(std::initializer_list<const char*> phrases) const;

 private:
  DevicePointer upload_bytes(const void* data, size_t bytes) const;
  void download_bytes(void* to, DevicePointer from, size_t bytes) const;

  std::vector<std::string> variables_;
  CUmod_st* module_ = nullptr;
  int log_, real_stderr_;
};

}  // namespace cudasim
