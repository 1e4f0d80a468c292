#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "runtime/bundle.h"
#include "runtime/cuda/driver.h"

namespace detc::cuda {

/// What is known of a GPU without a context on it.
struct GpuInfo {
  explicit GpuInfo(int ordinal);

  int device = 0;
  std::string name;
  int capability = 0;  ///< 90 for 9.0.
  int shared_bytes_per_block = 0;
};

/// A GPU, and a reference to its primary context.
class Gpu {
 public:
  explicit Gpu(GpuInfo info);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() { driver().cuDevicePrimaryCtxRelease(info_.device); }

  const GpuInfo& info() const { return info_; }
  CUctx_st* context() const { return context_; }

 private:
  GpuInfo info_;
  CUctx_st* context_ = nullptr;
};

/// While it lives, a GPU's context is current on this thread. If the driver refuses, the next call
/// that needs a context reports that.
class Current {
 public:
  explicit Current(const Gpu& gpu)
      : pushed_(driver().cuCtxPushCurrent(gpu.context()) == kSuccess) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    CUctx_st* popped = nullptr;
    if (pushed_) driver().cuCtxPopCurrent(&popped);
  }

 private:
  bool pushed_;
};

/// Owns a handle of the driver's. The `Gpu` must outlive it.
template <class Handle, Result (*Driver::*destroy)(Handle)>
class Owned {
 public:
  Owned() = default;
  Owned(const Gpu& gpu, Handle handle) : gpu_(&gpu), handle_(handle) {}
  Owned(Owned&& other) noexcept : gpu_(other.gpu_), handle_(std::exchange(other.handle_, {})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(gpu_, other.gpu_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (!handle_) return;
    const Current current(*gpu_);
    (driver().*destroy)(handle_);
  }

  Handle get() const { return handle_; }

 private:
  const Gpu* gpu_ = nullptr;
  Handle handle_{};
};

using DeviceMemory = Owned<DevicePointer, &Driver::cuMemFree>;
using MappedMemory = Owned<void*, &Driver::cuMemFreeHost>;
using Stream = Owned<CUstream_st*, &Driver::cuStreamDestroy>;
using Event = Owned<CUevent_st*, &Driver::cuEventDestroy>;

// These need the GPU's context to be current.

/// Null for 0 bytes. `purpose` completes "N bytes for ".
DeviceMemory allocate(const Gpu& gpu, size_t bytes, const char* purpose);
/// Page-locked host memory that kernels reach at `device_address`. Both give null for 0 bytes.
MappedMemory allocate_mapped(const Gpu& gpu, size_t bytes);
DevicePointer device_address(const MappedMemory& memory);
Stream make_stream(const Gpu& gpu, unsigned flags);
Event make_event(const Gpu& gpu, unsigned flags = kEventDisableTiming);
/// Allocates as `allocate` does, and returns when the bytes have arrived.
DeviceMemory upload(const Gpu& gpu, std::span<const std::byte> bytes, const char* purpose);

/// The driver cannot compile a target's PTX, and may yet compile an older target's.
struct PtxTooNew : Error {
  using Error::Error;
};

/// A target's kernels, on one GPU: from a cubin if one fits, or else from the PTX.
class Module {
 public:
  Module(const Gpu& gpu, const runtime::Bundle& bundle, const std::string& target);

  CUfunc_st* function(const std::string& kernel) const { return functions_.at(kernel); }

 private:
  bool load_cubin(const Gpu& gpu, const runtime::Bundle& bundle, const std::string& target);
  void load_ptx(const Gpu& gpu, const runtime::Bundle& bundle, const std::string& target);
  void add_function(const Gpu& gpu, const std::string& kernel, int64_t shared_bytes);

  Owned<CUmod_st*, &Driver::cuModuleUnload> module_;
  std::map<std::string, CUfunc_st*> functions_;
};

}  // namespace detc::cuda
