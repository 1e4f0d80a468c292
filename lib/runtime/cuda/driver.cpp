#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include "support/error.h"

namespace detc::cuda {
namespace {

template <class Function>
void resolve(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (function == nullptr) {
    fail_system("the NVIDIA driver is too old or is damaged: libcuda.so.1 has no ", symbol);
  }
}

std::string describe(const Driver& calls, Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (calls.cuGetErrorName(result, &name) != kSuccess ||
      calls.cuGetErrorString(result, &text) != kSuccess) {
    return cat("CUDA error ", result);
  }
  return cat(text, " (", name, ')');
}

Driver load_driver() {
  // It is never closed: the driver starts threads, and others in the process may use it.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw NoGpu(
        cat("no NVIDIA driver was found (", dlerror(), "): install one, or run on the CPU"));
  }
  Driver calls;
  resolve(library, "cuInit", calls.cuInit);
  const Result result = calls.cuInit(0);
  if (result == kErrorNoDevice) throw NoGpu();
  if (result == kErrorStubLibrary) {
    throw NoGpu("no NVIDIA driver was found: libcuda.so.1 is the toolkit's stub");
  }
  resolve(library, "cuDriverGetVersion", calls.cuDriverGetVersion);
  if (calls.cuDriverGetVersion(&calls.version) == kSuccess && calls.version < kOldestDriver) {
    fail_system("the NVIDIA driver is too old: it supports CUDA ", version_name(calls.version),
                ", and detc needs ", version_name(kOldestDriver), " (driver 525) or later");
  }
#define DETC_RESOLVE(name, symbol, parameters) resolve(library, #symbol, calls.name);
  DETC_CUDA_CALLS(DETC_RESOLVE)
#undef DETC_RESOLVE
  if (result != kSuccess) fail_system("cannot start the NVIDIA driver: ", describe(calls, result));
  return calls;
}

}  // namespace

std::string version_name(int version) { return cat(version / 1000, '.', version % 1000 / 10); }

const Driver& driver() {
  static const Driver calls = load_driver();
  return calls;
}

void check(Result result, const char* action) {
  if (result != kSuccess) fail_system("cannot ", action, ": ", describe(driver(), result));
}

}  // namespace detc::cuda
