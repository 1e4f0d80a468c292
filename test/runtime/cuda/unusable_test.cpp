// A process loads the driver once, so each of these runs in a process and an environment of its
// own.

#include <dlfcn.h>
#include <doctest/doctest.h>

#include "fixture.h"

namespace detc::test {
namespace {

void check_gpu_is_unusable(const std::string& part, bool is_there = true) {
  const Bundle bundle = TestBundle().load();
  check_refusal([&] { Context(bundle, {.device = DETC_DEVICE_CUDA}); }, part, DETC_SYSTEM_ERROR);
  check_fallback(bundle, is_there ? part : "");
}

TEST_CASE("no_driver" * doctest::skip()) {
  if (dlopen("libcuda.so.1", RTLD_NOW) != nullptr) {
    MESSAGE("SKIPPED: this machine has a driver");
    return;
  }
  check_gpu_is_unusable("no NVIDIA driver was found", false);
}

TEST_CASE("old_driver" * doctest::skip()) {
  check_gpu_is_unusable("it supports CUDA 11.4, and detc needs 12.0");
}

TEST_CASE("old_gpu" * doctest::skip()) { check_gpu_is_unusable("the GPU is too old"); }

TEST_CASE("no_gpu" * doctest::skip()) { check_gpu_is_unusable("found no GPU", false); }

}  // namespace
}  // namespace detc::test
