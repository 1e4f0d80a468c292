// run_bundle BUNDLE SEED OUT.safetensors [NAME SIZE]...: `detc run --random-inputs` with the
// runtime alone, called from a thread whose floating-point mode would give other bits.

#include <algorithm>
#include <cfenv>
#include <cstdio>
#include <detc.hpp>

#include "runtime/bundle.h"
#include "tensor/random_inputs.h"
#include "tensor/safetensors.h"

namespace {

void run_in_hostile_mode(detc::Context& context) {
  std::fesetround(FE_UPWARD);
#if defined(__aarch64__)
  std::fenv_t mode;
  std::fegetenv(&mode);
  mode.__fpcr |= 3 << 24;  // Flush subnormals, and replace NaNs.
  std::fesetenv(&mode);
#endif
  context.run();
  std::fesetenv(FE_DFL_ENV);
}

void run_bundle(const char* path, uint64_t seed, const char* result, const detc::DimValues& dims) {
  detc::Context context(detc::Bundle(path), {.threads = 3});
  for (const auto& [name, size] : dims) context.set_dim(name.c_str(), size);
  const detc::Variant variant = detc::runtime::read_manifest(path).variants[0];
  std::vector<detc::Tensor> inputs;
  for (const detc::InputSpec& spec : variant.inputs) {
    const auto bytes = inputs.emplace_back(detc::random_input(spec.at(dims), seed)).bytes();
    context.bind_input(spec.name.c_str(), detc_dtype(spec.type.dtype), bytes.data(), bytes.size());
  }
  std::vector<detc::NamedTensor> outputs;
  for (const detc::OutputSpec& spec : variant.outputs) {
    const detc::TensorType type = spec.at(dims).type;
    outputs.push_back({spec.name, detc::Tensor(type)});
    context.bind_output(spec.name.c_str(), detc_dtype(spec.type.dtype),
                        outputs.back().tensor.mutable_data(), type.bytes());
  }
  run_in_hostile_mode(context);
  for (auto& [name, room] : outputs) {
    detc::Tensor found(detc::TensorType{room.type().dtype, context.output_shape(name.c_str())});
    std::copy_n(room.bytes().data(), found.type().bytes(), found.mutable_data());
    room = found;
  }
  detc::write_safetensors(result, outputs);
  std::printf("%s ran on %s%s%s\n", path, context.target(), *context.extension() != 0 ? "+" : "",
              context.extension());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4 || argc % 2 != 0) return 2;
  detc::DimValues dims;
  for (int i = 4; i < argc; i += 2) dims[argv[i]] = std::stoll(argv[i + 1]);
  run_bundle(argv[1], std::stoull(argv[2]), argv[3], dims);
}
