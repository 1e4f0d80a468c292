#include "golden/recorder.h"

#include <algorithm>
#include <utility>

#include "golden/draws.h"
#include "messages/format.h"
#include "runner/outputs.h"
#include "runner/run.h"
#include "support/error.h"
#include "support/links.h"
#include "support/sha256.h"
#include "tensor/element.h"

namespace detc::golden {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSamples = 8;

/// With samples spread evenly from the first element to the last.
GoldenOutput summarize(const Tensor& tensor) {
  const TensorType& type = tensor.type();
  GoldenOutput output{to_string(type), sha256_hex(tensor.bytes())};
  const int64_t count = std::min(type.elements(), kSamples);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t element = i == 0 ? 0 : i * (type.elements() - 1) / (count - 1);
    output.samples.emplace_back(position_text(type.shape, element), text_at(tensor, element));
  }
  return output;
}

std::vector<std::string> order_of_computation(std::vector<OutputSpec> outputs) {
  std::erase_if(outputs, [](const OutputSpec& output) { return output.step == 0; });
  std::ranges::sort(outputs, {}, &OutputSpec::step);
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const OutputSpec& output : outputs) names.push_back(output.name);
  return names;
}

void note_blind_output(const OutputSpec& spec, const Tensor& tensor, Recording& recording) {
  const auto note = [&](const char* state) {
    recording.blind_spots.push_back(
        cat("the output ", quote(spec.name), " is ", state, ", so it would pass most changes"));
  };
  const int64_t elements = tensor.type().elements();
  if (elements == 0) {
    if (spec.type.elements() > 0) note("empty for these inputs");
  } else if (runner::count_non_finite(tensor) == elements) {
    runner::count_nans(tensor) > 0 ? recording.all_nan.push_back(spec.name) : note("all infinite");
  }
}

/// The real path of the folder that holds `file`, which may itself be a link to anywhere.
fs::path folder_of(const fs::path& file) {
  return fs::weakly_canonical(fs::absolute(file).parent_path());
}

}  // namespace

std::string all_nan_text(const std::vector<std::string>& names) {
  return cat(
      names.size() == 1 ? "the output " : "the outputs ", names_text(names),
      names.size() == 1 ? " is" : " are",
      " all NaN or infinite, which would pass whatever changes\n  hint: if that is meant, give "
      "--allow-nan");
}

Recorder::Recorder(runner::SharedBundle bundle, const runtime::ContextOptions& device,
                   fs::path golden, MessageSink& sink)
    : sink_(sink),
      bundle_(std::move(bundle)),
      device_(device),
      context_(runner::open_device(bundle_, device, sink)),
      golden_(std::move(golden)) {
  if (!manifest().weights.empty()) weights_ = {bundle_, &manifest().weights};
}

GoldenNumerics Recorder::numerics() const {
  return {manifest().numerics, manifest().profile, manifest().half, manifest().quantize,
          manifest().weights_only};
}

OutputGuard Recorder::guard() const {
  OutputGuard guard;
  guard.reads_bundle(bundle_->folder(), manifest());
  return guard;
}

std::vector<fs::path> Recorder::resolve(const std::string& path) const {
  std::vector<fs::path> files = files_named_by(golden_, path);
  std::ranges::reverse(files);
  return files;
}

std::string Recorder::relative(const fs::path& file) const {
  return (folder_of(file) / file.filename())
      .lexically_relative(folder_of(behind_link(golden_)))
      .string();
}

void Recorder::limit_turns(int64_t max_turns) {
  if (std::exchange(device_.max_turns, max_turns) == max_turns) return;
  witness_.reset();
  context_.emplace(bundle_, device_);
}

Recording Recorder::record(const std::string& name, const runner::VariantInputs& arguments,
                           std::optional<uint64_t> seed, const DrawRanges& ranges) {
  auto [outputs, faults, placement] = runner::run_and_compare(*context_, arguments, 1, sink_);

  GoldenCase summary{name, arguments.dims, manifest().graph_hash, manifest().weight_hashes,
                     weights_};
  if (device_.max_turns != kDefaultMaxTurns && device_.max_turns != 0) {
    summary.max_turns = device_.max_turns;
  }
  for (const auto& [input_name, input] : arguments.inputs) {
    if (input.file.empty()) summary.seed = seed;
    summary.inputs[input_name] = {to_string(input.tensor.type()), sha256_hex(input.tensor.bytes()),
                                  input.file.empty() ? "" : relative(input.file)};
    if (input.file.empty() && ranges.contains(input_name))
      summary.inputs[input_name].range = ranges.at(input_name);
  }
  const std::vector<OutputSpec>& specs = arguments.output_specs;
  Recording recording{.summary = std::move(summary),
                      .outputs = std::move(outputs),
                      .order = order_of_computation(specs),
                      .loop_taps = LoopTaps(context_->plan().steps),
                      .faults = std::move(faults),
                      .blind_spots = blind_masks(arguments, ranges),
                      .short_draws = short_draws(arguments, ranges)};
  for (size_t i = 0; i < specs.size(); ++i) {
    const auto& [value, tensor] = recording.outputs[i];
    const GoldenOutput output = summarize(tensor);
    if (specs[i].tap) {
      recording.summary.taps.push_back(
          {value, output.type, output.hash, recording.loop_taps.turn_hashes(value, tensor)});
    } else {
      recording.summary.outputs[value] = output;
      note_blind_output(specs[i], tensor, recording);
    }
  }
  return recording;
}

Recorder* Recorder::witness() {
  for (const auto& [target, file] : manifest().code) {
    if (witness_ != nullptr) break;
    // Beside the copies for an extension, the plain kernels of the same target are other code.
    const bool is_same = target == placement().target && placement().extension.empty();
    if (is_gpu_target(target) || is_same) continue;
    try {
      runtime::ContextOptions device = runner::named_device("cpu", target);
      device.max_turns = device_.max_turns;
      witness_ = std::make_unique<Recorder>(bundle_, device, golden_, sink_);
    } catch (const Error& error) {
      sink_.detail(cat("cannot compare with ", target, ": ", error.what()));
    }
  }
  return witness_.get();
}

}  // namespace detc::golden
