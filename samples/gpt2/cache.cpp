#include "cache.h"

#include <dlfcn.h>

#include <new>
#include <string>

namespace gpt2 {
namespace {

/// Calls the CUDA driver, which the runtime has loaded. A program that links CUDA would call
/// cudaMalloc and cudaFree.
template <class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...);
}

std::shared_ptr<void> allocate_on_gpu(size_t bytes) {
  int device = 0;
  void* primary = nullptr;
  void* data = nullptr;
  if (call_driver("cuDeviceGet", &device, 0) != 0 ||
      call_driver("cuDevicePrimaryCtxRetain", &primary, device) != 0 ||
      call_driver("cuCtxSetCurrent", primary) != 0 ||
      call_driver("cuMemAlloc_v2", &data, bytes) != 0 ||
      call_driver("cuMemsetD8Async", data, uint8_t{0}, bytes, nullptr) != 0 ||
      call_driver("cuCtxSynchronize") != 0) {
    throw detc::RuntimeError(DETC_SYSTEM_ERROR, "cannot allocate the cache on the GPU");
  }
  return {data, [device](void* held) {
            call_driver("cuMemFree_v2", held);
            call_driver("cuDevicePrimaryCtxRelease_v2", device);
          }};
}

std::shared_ptr<void> allocate_on_host(size_t bytes) {
  static constexpr std::align_val_t kLine{64};
  return {operator new(bytes, kLine), [](void* held) { operator delete(held, kLine); }};
}

}  // namespace

Cache::Cache(const detc::Context& context, const detc_tensor_info& output)
    : output_(output),
      memory_(context.device() == DETC_DEVICE_CUDA ? DETC_MEMORY_DEVICE : DETC_MEMORY_HOST),
      data_(memory_ == DETC_MEMORY_DEVICE ? allocate_on_gpu(output.bytes)
                                          : allocate_on_host(output.bytes)) {}

void Cache::bind(detc::Context& context) const {
  context.bind_input(output_.alias, output_.dtype, data_.get(), output_.bytes, memory_);
  context.bind_output(output_.name, output_.dtype, data_.get(), output_.bytes, memory_);
}

}  // namespace gpt2
