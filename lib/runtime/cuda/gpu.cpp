#include "runtime/cuda/gpu.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace detc::cuda {

GpuInfo::GpuInfo(int ordinal) {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) throw NoGpu();
  if (ordinal < 0 || ordinal >= count) {
    fail("there is no CUDA device ", ordinal, ": the driver found ", count, ", numbered from 0");
  }
  check(driver().cuDeviceGet(&device, ordinal), "open the GPU");
  std::array<char, 256> text{};
  check(driver().cuDeviceGetName(text.data(), text.size() - 1, device), "query the GPU");
  name = text.data();
  const auto attribute = [&](int which) {
    int value = 0;
    check(driver().cuDeviceGetAttribute(&value, which, device), "query the GPU");
    return value;
  };
  capability = attribute(kComputeCapabilityMajor) * 10 + attribute(kComputeCapabilityMinor);
  shared_bytes_per_block = attribute(kMaxSharedMemoryOptIn);
}

Gpu::Gpu(GpuInfo info) : info_(std::move(info)) {
  check(driver().cuDevicePrimaryCtxRetain(&context_, info_.device), "open the GPU's context");
}

DeviceMemory allocate(const Gpu& gpu, size_t bytes, const char* purpose) {
  if (bytes == 0) return {};
  DevicePointer pointer = 0;
  const Result result = driver().cuMemAlloc(&pointer, bytes);
  size_t free = 0;
  size_t total = 0;
  if (result == kErrorOutOfMemory && driver().cuMemGetInfo(&free, &total) == kSuccess) {
    fail_system("out of memory on ", gpu.info().name, ": cannot allocate ", bytes, " bytes for ",
                purpose, ", with ", free, " of ", total, " free");
  }
  check(result, "allocate GPU memory");
  return {gpu, pointer};
}

MappedMemory allocate_mapped(const Gpu& gpu, size_t bytes) {
  if (bytes == 0) return {};
  void* pointer = nullptr;
  check(driver().cuMemHostAlloc(&pointer, bytes, kHostAllocDeviceMap),
        "allocate page-locked memory");
  return {gpu, pointer};
}

DevicePointer device_address(const MappedMemory& memory) {
  if (memory.get() == nullptr) return 0;
  DevicePointer address = 0;
  check(driver().cuMemHostGetDevicePointer(&address, memory.get(), 0), "map memory for the GPU");
  return address;
}

Stream make_stream(const Gpu& gpu, unsigned flags) {
  CUstream_st* stream = nullptr;
  check(driver().cuStreamCreate(&stream, flags), "create a CUDA stream");
  return {gpu, stream};
}

Event make_event(const Gpu& gpu, unsigned flags) {
  CUevent_st* event = nullptr;
  check(driver().cuEventCreate(&event, flags), "create a CUDA event");
  return {gpu, event};
}

DeviceMemory upload(const Gpu& gpu, std::span<const std::byte> bytes, const char* purpose) {
  DeviceMemory memory = allocate(gpu, bytes.size(), purpose);
  if (bytes.empty()) return memory;
  const Stream stream = make_stream(gpu, kStreamNonBlocking);
  const std::string action = cat("copy ", purpose, " to the GPU");
  check(driver().cuMemcpyHtoDAsync(memory.get(), bytes.data(), bytes.size(), stream.get()),
        action.c_str());
  check(driver().cuStreamSynchronize(stream.get()), action.c_str());
  return memory;
}

Module::Module(const Gpu& gpu, const runtime::Bundle& bundle, const std::string& target) try {
  if (!load_cubin(gpu, bundle, target)) load_ptx(gpu, bundle, target);
  std::map<std::string, int64_t> shared_bytes;
  for (const Variant& variant : bundle.manifest().variants) {
    for (const Launch& launch : variant.targets.at(target).launches) {
      shared_bytes[launch.kernel] = std::max(shared_bytes[launch.kernel], launch.scratch_bytes);
    }
  }
  for (const auto& [kernel, bytes] : shared_bytes) add_function(gpu, kernel, bytes);
} catch (const PtxTooNew&) {
  throw;
} catch (const Error& error) {
  throw error.at(bundle.code_path(target));
}

// A cubin runs on the later GPUs of its major version too. A driver refuses one from a toolkit that
// is too new for it, and may still compile the PTX.
bool Module::load_cubin(const Gpu& gpu, const runtime::Bundle& bundle, const std::string& target) {
  const int capability = gpu.info().capability;
  for (int level = capability; level >= capability - capability % 10; --level) {
    const auto cubin = bundle.manifest().cubins.find(cat("sm_", level));
    if (cubin == bundle.manifest().cubins.end() || cubin->second.target != target) continue;
    const std::byte* image = bundle.file(cubin->second.file).bytes().data();
    CUmod_st* module = nullptr;
    if (driver().cuModuleLoadDataEx(&module, image, 0, nullptr, nullptr) != kSuccess) continue;
    module_ = {gpu, module};
    return true;
  }
  return false;
}

void Module::load_ptx(const Gpu& gpu, const runtime::Bundle& bundle, const std::string& target) {
  const std::string ptx(bundle.code(target).text());
  std::array<char, 4096> log{};
  int options[] = {kJitErrorLog, kJitErrorLogBytes};
  void* values[] = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmod_st* module = nullptr;
  const Result result = driver().cuModuleLoadDataEx(&module, ptx.c_str(), 2, options, values);
  const std::string details = log[0] == '\0' ? "" : cat(" (", log.data(), ')');
  if (result == kErrorUnsupportedPtxVersion) {
    throw PtxTooNew(Error::Kind::System,
                    cat("the NVIDIA driver is too old for this PTX: it supports CUDA ",
                        version_name(driver().version), "; update it", details),
                    bundle.code_path(target));
  }
  check(result, cat("compile the PTX for ", gpu.info().name, details).c_str());
  module_ = {gpu, module};
}

void Module::add_function(const Gpu& gpu, const std::string& kernel, int64_t shared_bytes) {
  CUfunc_st*& function = functions_[kernel];
  const Result result = driver().cuModuleGetFunction(&function, module_.get(), kernel.c_str());
  if (result == kErrorNotFound) fail("there is no kernel ", quote(kernel));
  check(result, "load a kernel");
  if (shared_bytes > gpu.info().shared_bytes_per_block) {
    fail_system("kernel ", quote(kernel), " needs ", shared_bytes, " bytes of shared memory, and ",
                gpu.info().name, " has ", gpu.info().shared_bytes_per_block, " per block");
  }
  // The default limit of 48 KiB counts static shared memory too, so any amount may pass it.
  if (shared_bytes > 0) {
    check(driver().cuFuncSetAttribute(function, kMaxDynamicSharedBytes,
                                      static_cast<int>(shared_bytes)),
          "reserve a kernel's shared memory");
  }
}

}  // namespace detc::cuda
