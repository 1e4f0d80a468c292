#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <detc.hpp>
#include <list>

#include "e2e/pose.h"
#include "e2e/same_bits.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/json/reader.h"
#include "runtime/cuda/gpu.h"
#include "runtime/verify/verify.h"
#include "support/error.h"

namespace detc::test {
namespace {

/// A copy of a tensor, past whose last byte any access faults: by a guard page on the host, and by
/// the stand-in driver's own checks on the device.
class GuardedBuffer {
 public:
  GuardedBuffer(const Tensor& tensor, const cuda::Gpu* gpu) : type_(tensor.type()), gpu_(gpu) {
    if (bytes() == 0) return;
    if (gpu != nullptr) {
      const cuda::Current current(*gpu);
      on_device_ = cuda::allocate(*gpu, bytes(), "a test");
      data_ = reinterpret_cast<std::byte*>(on_device_.get());
      cuda::driver().cuMemcpyHtoDAsync(on_device_.get(), tensor.bytes().data(), bytes(), nullptr);
      cuda::driver().cuStreamSynchronize(nullptr);
      return;
    }
    const auto page = sysconf(_SC_PAGESIZE);
    const size_t usable = round_up(type_.bytes(), page), length = usable + 2 * page;
    void* start = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    DETC_ASSERT(start != MAP_FAILED);
    mapping_.reset(start, [=](void* address) { munmap(address, length); });
    std::byte* first = static_cast<std::byte*>(start) + page;
    DETC_ASSERT(mprotect(first, usable, PROT_READ | PROT_WRITE) == 0);
    data_ = first + usable - bytes();
    std::ranges::copy(tensor.bytes(), data_);
  }

  void* data() const { return data_; }
  size_t bytes() const { return type_.bytes(); }

  Tensor read() const {
    Tensor tensor(type_);
    if (bytes() == 0) return tensor;
    if (gpu_ == nullptr) {
      std::memcpy(tensor.mutable_data(), data_, bytes());
      return tensor;
    }
    const cuda::Current current(*gpu_);
    cuda::driver().cuMemcpyDtoHAsync(tensor.mutable_data(), on_device_.get(), bytes(), nullptr);
    cuda::driver().cuStreamSynchronize(nullptr);
    return tensor;
  }

 private:
  TensorType type_;
  const cuda::Gpu* gpu_;
  std::shared_ptr<void> mapping_;
  cuda::DeviceMemory on_device_;
  std::byte* data_ = nullptr;
};

/// One target of a bundle, run at one size after another.
class RangedRunner {
 public:
  RangedRunner(const Bundle& bundle, const std::string& target, int64_t max_turns = 0)
      : target_(target),
        context_(bundle, {.device = is_gpu_target(target) ? DETC_DEVICE_CUDA : DETC_DEVICE_CPU,
                          .threads = 3,
                          .target = target.c_str(),
                          .max_turns = max_turns}) {
    if (is_gpu_target(target)) gpu_.emplace(cuda::GpuInfo(0));
  }

  const std::string& target() const { return target_; }

  std::vector<Tensor> run(const DimValues& sizes, const Variant& variant,
                          const std::vector<Tensor>& inputs, bool share_aliases = false) {
    const cuda::Gpu* gpu = gpu_ ? &*gpu_ : nullptr;
    const detc_memory memory = gpu_ ? DETC_MEMORY_DEVICE : DETC_MEMORY_HOST;
    for (const auto& [name, size] : sizes) context_.set_dim(name.c_str(), size);
    std::list<GuardedBuffer> buffers;
    std::map<std::string, const GuardedBuffer*> kept;
    std::vector<const GuardedBuffer*> written;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const GuardedBuffer& buffer = buffers.emplace_back(inputs[i], gpu);
      kept[variant.inputs[i].name] = &buffer;
      context_.bind_input(variant.inputs[i].name.c_str(), detc_dtype(inputs[i].type().dtype),
                          buffer.data(), buffer.bytes(), memory);
    }
    for (const OutputSpec& ranged : variant.outputs) {
      const OutputSpec spec = ranged.at(sizes);
      // So that an element that is never written shows.
      Tensor marked(spec.type);
      std::fill_n(marked.mutable_data(), spec.type.bytes(), std::byte{0xA5});
      const GuardedBuffer& buffer = spec.alias && share_aliases
                                        ? *kept.extract(*spec.alias).mapped()
                                        : buffers.emplace_back(marked, gpu);
      written.push_back(&buffer);
      context_.bind_output(spec.name.c_str(), detc_dtype(spec.type.dtype), buffer.data(),
                           buffer.bytes(), memory);
    }
    context_.run();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto buffer = kept.find(variant.inputs[i].name);
      DETC_ASSERT(buffer == kept.end() || buffer->second->read() == inputs[i]);
    }
    std::vector<Tensor> outputs;
    outputs.reserve(written.size());
    for (const GuardedBuffer* buffer : written) {
      outputs.push_back(start_of(
          buffer->read(), context_.output_shape(variant.outputs[outputs.size()].name.c_str())));
    }
    return outputs;
  }

 private:
  std::string target_;
  Context context_;
  std::optional<cuda::Gpu> gpu_;
};

std::string sizes_text(const DimValues& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes) text += cat(' ', name, '=', size);
  return text;
}

std::string shape_difference(const Variant& variant, const DimValues& sizes, const Graph& graph) {
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const OutputSpec output = variant.outputs[i].at(sizes);
    // A shape that the run finds is compared after it.
    if (output.type == graph.outputs[i].type || !output.sizes.empty()) continue;
    return cat("output ", i, " is ", output.type, ", not ", graph.outputs[i].type);
  }
  return {};
}

}  // namespace

std::string ranged_disagreement(const Graph& ranged,
                                const std::function<Graph(const DimValues&)>& at,
                                const std::vector<DimValues>& sizes,
                                const CompileOptions& options) {
  const CompiledGraph compiled(ranged, options);
  const Pose pose(ranged.precision.profile);
  const Bundle bundle(compiled.folder());
  std::list<RangedRunner> runners;
  for (const std::string& target : compiled.ways_to_run()) runners.emplace_back(bundle, target);
  for (const DimValues& each : sizes) {
    const Graph graph = at(each);
    std::string difference = shape_difference(compiled.variant(), each, graph);
    if (!difference.empty()) return cat("at", sizes_text(each), ": ", difference);
    for (const Values values : {Values::Ordinary, Values::Special}) {
      const std::vector<Tensor> inputs = seeded_inputs(graph, 1 + int(values), values);
      const std::vector<Tensor> wanted = evaluate(graph, inputs);
      for (RangedRunner& runner : runners) {
        try {
          difference = first_difference(runner.run(each, compiled.variant(), inputs), wanted);
        } catch (const RuntimeError& error) {
          difference = error.what();
        }
        if (difference.empty()) continue;
        return cat(runner.target(), " at", sizes_text(each), ": ", difference);
      }
    }
  }
  return {};
}

std::string ranged_disagreement(std::string_view graph_text, const DimRanges& ranges,
                                const std::vector<DimValues>& sizes, const CompileOptions& options,
                                Precision precision) {
  std::string json(graph_text);
  std::ranges::replace(json, '\'', '"');
  const auto read = [&](const DimChoices& dims) {
    return parse_graph(json, dims, "graph.json", precision).graph;
  };
  return ranged_disagreement(
      read({.ranges = ranges}), [&](const DimValues& each) { return read({.fixed = each}); }, sizes,
      options);
}

std::string trial_disagreement(const Graph& graph, const std::vector<Trial>& trials,
                               const CompileOptions& options, int64_t max_turns) {
  const CompiledGraph compiled(graph, options);
  if (const auto findings = verify_bundle(compiled.folder()); !findings.empty()) {
    return to_string(findings[0]);
  }
  const Pose pose(graph.precision.profile);
  const Bundle bundle(compiled.folder());
  const Variant& variant = compiled.variant();
  const bool has_alias = std::ranges::any_of(
      variant.outputs, [](const OutputSpec& output) { return output.alias.has_value(); });
  std::vector<std::string> messages(trials.size());
  for (const std::string& target : compiled.ways_to_run()) {
    RangedRunner runner(bundle, target, max_turns);
    for (int shared = 0; shared <= int(has_alias); ++shared) {
      for (size_t i = 0; i < trials.size(); ++i) {
        const auto& [sizes, inputs, wanted] = trials[i];
        std::string difference;
        try {
          const std::vector<Tensor> got = runner.run(sizes, variant, inputs, shared != 0);
          difference = wanted ? first_difference(got, *wanted) : "it does not fail";
        } catch (const RuntimeError& error) {
          if (!wanted && messages[i].empty()) messages[i] = error.what();
          if (messages[i] != error.what()) difference = cat(error.what(), " | ", messages[i]);
        }
        if (difference.empty()) continue;
        return cat(target, ", trial ", i, sizes_text(sizes), shared != 0 ? ", in place: " : ": ",
                   difference);
      }
    }
  }
  return {};
}

}  // namespace detc::test
