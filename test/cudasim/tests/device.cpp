#include "device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace cudasim {

std::string read_file(const std::string& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

std::string compiled([[maybe_unused]] const std::string& name) {
#ifdef CUDASIM_PTX_FOLDER
  return read_file(CUDASIM_PTX_FOLDER "/" + name + ".ptx");
#else
  return {};
#endif
}

std::string kernel_with(const std::string& body, const std::string& declarations) {
  return ".version 7.8 .target sm_80 .address_size 64 " + declarations + R"(
    .visible .entry k(.param .u64 p) {
    .reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<10>; .reg .b64 %d<10>;
    ld.param.u64 %d0, [p]; mov.u32 %r0, %tid.x; mov.u32 %r1, %ctaid.x;
    )" + body +
         "\n}";
}

Device::Device(int seed, Settings settings)
    : log_(memfd_create("stderr", 0)), real_stderr_(dup(STDERR_FILENO)) {
  dup2(log_, STDERR_FILENO);
  const auto set = [&](const std::string& name, const std::string& value) {
    setenv(variables_.emplace_back("CUDASIM_" + name).c_str(), value.c_str(), 1);
  };
  set("SEED", std::to_string(seed));
  for (const auto& [name, value] : settings) set(name, value);
  CUctx_st* context = nullptr;
  REQUIRE(cuInit(0) == 0);
  REQUIRE(cuDevicePrimaryCtxRetain(&context, 0) == 0);
  REQUIRE(cuCtxPushCurrent_v2(context) == 0);
}

Device::~Device() {
  cuCtxPopCurrent_v2(nullptr);
  cuDevicePrimaryCtxRelease_v2(0);
  for (const std::string& name : variables_) unsetenv(name.c_str());
  dup2(real_stderr_, STDERR_FILENO);
  close(real_stderr_);
  close(log_);
}

int Device::try_load(const std::string& ptx) {
  return cuModuleLoadDataEx(&module_, ptx.c_str(), 0, nullptr, nullptr);
}

CUfunc_st* Device::function(const char* name) const {
  CUfunc_st* function = nullptr;
  REQUIRE_MESSAGE(cuModuleGetFunction(&function, module_, name) == 0, messages());
  return function;
}

DevicePointer Device::allocate(size_t bytes) const {
  DevicePointer pointer = 0;
  REQUIRE_MESSAGE(cuMemAlloc_v2(&pointer, bytes) == 0, messages());
  return pointer;
}

DevicePointer Device::upload_bytes(const void* data, size_t bytes) const {
  const DevicePointer pointer = allocate(bytes);
  REQUIRE(cuMemcpyHtoD_v2(pointer, data, bytes) == 0);
  REQUIRE(cuStreamSynchronize(nullptr) == 0);
  return pointer;
}

void Device::download_bytes(void* to, DevicePointer from, size_t bytes) const {
  REQUIRE_MESSAGE(cuMemcpyDtoH_v2(to, from, bytes) == 0, messages());
}

std::string Device::messages() const { return read_file("/proc/self/fd/" + std::to_string(log_)); }

void Device::check_said(std::initializer_list<const char*> phrases) const {
  const std::string said = messages();
  for (const std::string phrase : phrases) {
    CHECK_MESSAGE(said.find(phrase) != std::string::npos, "no '", phrase, "' in: ", said);
  }
}

}  // namespace cudasim
