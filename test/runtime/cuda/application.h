#pragma once

#include <dlfcn.h>

#include "ranged_fixture.h"
#include "runtime/cuda/gpu.h"

namespace detc::test {

inline Context on_gpu(const Bundle& bundle, int direct = 0) {
  return Context(bundle, {.device = DETC_DEVICE_CUDA, .no_cuda_graph = direct});
}

/// An application that has the GPU's context current, and a stream and memory of its own.
struct Application {
  static constexpr size_t kBytes = kSizes[0] * 4;

  cuda::DevicePointer reserve(size_t bytes = kBytes) {
    return memory.emplace_back(allocate(gpu, bytes, "a test")).get();
  }

  cuda::DevicePointer upload(const std::vector<float>& values) {
    const size_t bytes = values.size() * 4;
    const cuda::DevicePointer to = reserve(bytes);
    if (to != 0)
      cuda::check(cuda::driver().cuMemcpyHtoDAsync(to, values.data(), bytes, stream.get()),
                  "upload");
    return to;
  }

  std::vector<float> download(cuda::DevicePointer from, size_t count = kSizes[0]) const {
    std::vector<float> values(count);
    cuda::check(cuda::driver().cuMemcpyDtoHAsync(values.data(), from, count * 4, stream.get()),
                "download");
    cuda::check(cuda::driver().cuStreamSynchronize(stream.get()), "download");
    return values;
  }

  static void* at(cuda::DevicePointer address) { return reinterpret_cast<void*>(address); }

  /// Sets the sizes of `host`, and binds memory of just those sizes. It returns that of "all".
  cuda::DevicePointer bind(Context& context, const RangedBuffers& host) {
    const size_t past = host.cache.size() * 4, seq = host.x.size() * 4;
    const cuda::DevicePointer cache = upload(host.cache), all = reserve(past + seq);
    host.set_dims(context);
    context.bind_input("cache", DETC_F32, at(cache), past, DETC_MEMORY_DEVICE);
    context.bind_input("x", DETC_F32, at(upload(host.x)), seq, DETC_MEMORY_DEVICE);
    context.bind_output("all", DETC_F32, at(all), past + seq, DETC_MEMORY_DEVICE);
    context.bind_output("next", DETC_F32, at(reserve(past)), past, DETC_MEMORY_DEVICE);
    context.bind_output("seen", DETC_F32, at(reserve(seq)), seq, DETC_MEMORY_DEVICE);
    return all;
  }

  /// Binds new memory for y, which it returns, and updates `state` in place.
  cuda::DevicePointer bind(Context& context, cuda::DevicePointer x, cuda::DevicePointer state) {
    const cuda::DevicePointer y = reserve();
    context.bind_input("x", DETC_F32, at(x), kBytes, DETC_MEMORY_DEVICE);
    context.bind_input("state", DETC_F32, at(state), kBytes, DETC_MEMORY_DEVICE);
    context.bind_output("y", DETC_F32, at(y), kBytes, DETC_MEMORY_DEVICE);
    context.bind_output("next", DETC_F32, at(state), kBytes, DETC_MEMORY_DEVICE);
    return y;
  }

  /// Makes a graph of what `body` puts on the stream.
  cuda::Owned<CUgraphExec_st*, &cuda::Driver::cuGraphExecDestroy> capture(
      const std::function<void()>& body) const {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    auto* begin = reinterpret_cast<cuda::Result (*)(CUstream_st*, int)>(
        dlsym(library, "cuStreamBeginCapture_v2"));
    auto* end = reinterpret_cast<cuda::Result (*)(CUstream_st*, CUgraph_st**)>(
        dlsym(library, "cuStreamEndCapture"));
    CUgraph_st* graph = nullptr;
    cuda::check(begin(stream.get(), 0), "capture");
    body();
    cuda::check(end(stream.get(), &graph), "capture");
    CUgraphExec_st* executable = nullptr;
    cuda::check(cuda::driver().cuGraphInstantiateWithFlags(&executable, graph, 0), "instantiate");
    cuda::driver().cuGraphDestroy(graph);
    return {gpu, executable};
  }

  cuda::Gpu gpu{cuda::GpuInfo(0)};
  cuda::Current current{gpu};
  cuda::Stream stream = make_stream(gpu, cuda::kStreamNonBlocking);
  std::vector<cuda::DeviceMemory> memory;
};

}  // namespace detc::test
