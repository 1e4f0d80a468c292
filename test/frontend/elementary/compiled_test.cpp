#include <dlfcn.h>
#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "backend/emit/elementary.h"
#include "backend/llvm/linker.h"
#include "backend/llvm/module.h"
#include "frontend/elementary/host.h"
#include "frontend/elementary/reference.h"
#include "frontend/elementary/samples.h"
#include "support/text.h"

namespace detc::math {
namespace {

using Kernel = void(void* const* arguments, int64_t first_task, int64_t last_task, void* scratch);

std::vector<Op> elementary_ops() {
  std::vector<Op> ops = {Op::Pow, Op::Rem};
  for (const Function& function : kUnaryFunctions) ops.push_back(function.op);
  return ops;
}

std::string kernel_name(Op op, int width) { return cat(to_string(op), "_", width); }

/// A kernel of (a, b, result) whose tasks each take `width` elements.
void define_kernel(Module& module, Op op, DType dtype, int width) {
  module.define({kernel_name(op, width), {false, false, true}}, [&](const Entry& entry) {
    const auto at = [&](int i) { return entry.arguments[i].as(dtype) + entry.task * width; };
    store(at(2), emit_elementary(op, load(at(0), width), load(at(1), width)));
  });
}

template <class F>
int count_differences(Kernel* kernel, Op op, int width) {
  std::vector<F> a;
  std::vector<F> b;
  for (const Arguments<F>& sample : samples<F>(op, 10000)) {
    a.push_back(sample.a);
    b.push_back(sample.b);
  }
  const size_t count = a.size() / width * width;
  std::vector<F> results(count);
  void* const arguments[] = {a.data(), b.data(), results.data()};
  kernel(arguments, 0, count / width, nullptr);
  int differences = 0;
  for (size_t i = 0; i < count; ++i) {
    differences += canonical_bits(results[i]) != canonical_bits(elementary(op, a[i], b[i]));
  }
  return differences;
}

TEST_CASE_TEMPLATE("compiled scalars and vectors have the host's bits", F, float, double) {
  const Target target = resolve_targets({"host"})[0];
  const int widths[] = {1, target.cpu().vector_bytes / static_cast<int>(sizeof(F))};
  Module module(target);
  for (const Op op : elementary_ops()) {
    for (const int width : widths) {
      define_kernel(module, op, sizeof(F) == 4 ? DType::F32 : DType::F64, width);
    }
  }
  module.optimize();
  const auto path = std::filesystem::temp_directory_path() /
                    cat("detc-elementary-", getpid(), "-", sizeof(F), ".so");
  link_shared_object(module.emit(), path);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  std::filesystem::remove(path);
  REQUIRE(library != nullptr);
  for (const Op op : elementary_ops()) {
    for (const int width : widths) {
      const std::string name = kernel_name(op, width);
      INFO(name);
      void* kernel = dlsym(library, name.c_str());
      REQUIRE(kernel != nullptr);
      CHECK(count_differences<F>(reinterpret_cast<Kernel*>(kernel), op, width) == 0);
    }
  }
  dlclose(library);
}

TEST_CASE("PTX has no approximate instruction, no local memory and no library call") {
  for (const DType dtype : {DType::F32, DType::F64}) {
    Module module(resolve_targets({"sm_80"})[0]);
    for (const Op op : elementary_ops()) define_kernel(module, op, dtype, 2);
    module.optimize();
    const std::string ptx = module.emit();
    CHECK(ptx.find("fma.rn") != std::string::npos);
    for (const std::string banned : {".approx", ".full", ".ftz", ".local", ".extern .func"}) {
      INFO(banned);
      CHECK(ptx.find(banned) == std::string::npos);
    }
  }
}

}  // namespace
}  // namespace detc::math
