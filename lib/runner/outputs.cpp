#include "runner/outputs.h"

#include <algorithm>

#include "messages/format.h"
#include "tensor/safetensors.h"

namespace detc::runner {
namespace {

template <class Bits>
int64_t count_beyond(const Tensor& tensor, Bits limit) {
  constexpr Bits kMagnitude = static_cast<Bits>(~Bits{0}) >> 1;
  const auto* first = reinterpret_cast<const Bits*>(tensor.bytes().data());
  return std::count_if(first, first + tensor.type().elements(),
                       [=](Bits bits) { return (bits & kMagnitude) > limit; });
}

/// The elements whose magnitude's bits are above those of infinity less `margin`.
int64_t count_beyond_infinity(const Tensor& tensor, unsigned margin) {
  switch (tensor.type().dtype) {
    case DType::F16: return count_beyond<uint16_t>(tensor, 0x7C00 - margin);
    case DType::BF16: return count_beyond<uint16_t>(tensor, 0x7F80 - margin);
    case DType::F32: return count_beyond<uint32_t>(tensor, 0x7F800000 - margin);
    case DType::F64: return count_beyond<uint64_t>(tensor, 0x7FF0000000000000 - margin);
    default: return 0;
  }
}

}  // namespace

void write_outputs(const std::filesystem::path& path, const std::vector<NamedTensor>& outputs,
                   MessageSink& sink) {
  write_safetensors(path, outputs);
  if (path.extension() == ".npy" || path.extension() == ".npz") {
    sink.warn(quote(path.string()),
              " is a safetensors file despite its name, so numpy.load cannot read it");
  }
}

void tell_found_shapes(const std::vector<OutputSpec>& specs,
                       const std::vector<NamedTensor>& outputs, MessageSink& sink) {
  for (size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].sizes.empty() || specs[i].tap) continue;
    sink.detail(cat("output ", quote(specs[i].name), " is ", outputs[i].tensor.type(),
                    ", of at most ", specs[i].type));
  }
}

int64_t count_nans(const Tensor& tensor) { return count_beyond_infinity(tensor, 0); }

int64_t count_non_finite(const Tensor& tensor) { return count_beyond_infinity(tensor, 1); }

void warn_of_new_nans(const Inputs& inputs, const std::vector<OutputSpec>& specs,
                      const std::vector<NamedTensor>& outputs, MessageSink& sink,
                      const std::string& prefix) {
  std::vector<std::string> names;
  int64_t nans = 0;
  int64_t elements = 0;
  for (size_t i = 0; i < specs.size(); ++i) {
    const int64_t count = specs[i].tap ? 0 : count_nans(outputs[i].tensor);
    if (count == 0) continue;
    names.push_back(specs[i].name);
    nans += count;
    elements += outputs[i].tensor.type().elements();
  }
  const auto has_nan = [](const auto& input) { return count_nans(input.second.tensor) > 0; };
  if (names.empty() || std::ranges::any_of(inputs, has_nan)) return;
  sink.warn(prefix, "the inputs have no NaN, but ", names_text(names),
            names.size() == 1 ? " has" : " have", " NaN in ", nans, " of ",
            counted(elements, "element"));
}

}  // namespace detc::runner
