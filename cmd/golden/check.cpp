#include "golden/check.h"

#include <algorithm>

#include "common/compare.h"
#include "common/dims.h"
#include "common/format.h"
#include "common/log.h"
#include "support/error.h"
#include "support/safetensors.h"
#include "support/sha256.h"

namespace detc::cli {
namespace {

/// The keys that only one map has, or whose values are not the `same`.
template <class Value, class Same>
std::vector<std::string> differing(const std::map<std::string, Value>& now,
                                   const std::map<std::string, Value>& then, Same same) {
  std::vector<std::string> names;
  for (const auto& [name, value] : then) {
    if (!now.contains(name) || !same(now.at(name), value)) names.push_back(name);
  }
  for (const auto& [name, value] : now) {
    if (!then.contains(name)) names.push_back(name);
  }
  return names;
}

constexpr auto kSameTensor = [](const auto& a, const auto& b) {
  return a.type == b.type && a.hash == b.hash;
};

std::vector<std::string> source_changes(const Manifest& manifest, const GoldenCase& recorded) {
  std::vector<std::string> changes;
  if (manifest.graph_hash != recorded.graph_hash) changes.emplace_back("the graph file");
  const auto weights = differing(manifest.weight_hashes, recorded.weight_hashes, std::equal_to());
  if (!weights.empty()) changes.push_back(cat("the weights ", names_text(weights)));
  return changes;
}

/// Of the inputs that the graph still has.
Inputs read_recorded_inputs(const Recorder& recorder, const GoldenCase& recorded) {
  Inputs inputs;
  for (const InputSpec& spec : recorder.manifest().variants.front().inputs) {
    const auto input = recorded.inputs.find(spec.name);
    if (input == recorded.inputs.end() || input->second.file.empty()) continue;
    inputs[spec.name] = read_input(spec.name, recorder.resolve(input->second.file));
  }
  return inputs;
}

/// Of the dimensions that the graph still has.
DimValues recorded_dims(const Manifest& manifest, const GoldenCase& recorded) {
  DimValues dims = recorded.dims;
  std::erase_if(dims,
                [&](const auto& dim) { return !manifest.variants[0].dims.contains(dim.first); });
  return dims;
}

/// The kept tensors only add detail, so a check goes on without them.
std::optional<Tensor> kept_tensor(const Recorder& recorder, const GoldenCase& recorded,
                                  const std::string& name) {
  if (recorded.tensors.empty()) return std::nullopt;
  const std::filesystem::path path = recorder.resolve(recorded.tensors);
  try {
    Tensor tensor = SafetensorsFile(path).get(name);
    if (sha256_hex(tensor.bytes()) == recorded.outputs.at(name).hash) return tensor;
    warn(path.string(), ": ", quote(name), " is not the tensor that the golden file records");
  } catch (const Error& error) {
    warn(path.string(), ": ", error.what());
  }
  return std::nullopt;
}

std::string sample_difference(const GoldenOutput& now, const GoldenOutput& then) {
  const std::map<std::string, std::string> values(now.samples.begin(), now.samples.end());
  for (const auto& [position, expected] : then.samples) {
    const auto value = values.find(position);
    if (value == values.end() || value->second == expected) continue;
    return cat("differs; the sample at ", position, " is ", value->second, ", expected ", expected);
  }
  return "has another hash, although its samples are the same";
}

std::string output_difference(const Recorder& recorder, const Recording& recording,
                              const GoldenCase& recorded, const std::string& name) {
  if (!recording.summary.outputs.contains(name)) return "is recorded, but the graph lacks it";
  if (!recorded.outputs.contains(name)) return "is not recorded";
  const GoldenOutput& now = recording.summary.outputs.at(name);
  const GoldenOutput& then = recorded.outputs.at(name);
  if (now.type != then.type) return cat("is ", now.type, ", expected ", then.type);
  const std::optional<Tensor> expected = kept_tensor(recorder, recorded, name);
  if (!expected) return sample_difference(now, then);
  const auto output = std::ranges::find(recording.outputs, name, &NamedTensor::name);
  return compare(output->tensor, *expected).description;
}

void judge_run(const Recorder& recorder, const GoldenCase& recorded, Verdict& verdict) {
  const Recording& recording = *verdict.recording;
  const GoldenCase& now = recording.summary;
  if (now.dims != recorded.dims) {
    verdict.changes.push_back(
        cat("the dims, from ", dims_text(recorded.dims), " to ", dims_text(now.dims)));
  }
  if (const auto inputs = differing(now.inputs, recorded.inputs, kSameTensor); !inputs.empty()) {
    verdict.changes.push_back(cat("the inputs ", names_text(inputs)));
  }
  for (const std::string& name : differing(now.outputs, recorded.outputs, kSameTensor)) {
    verdict.failures.push_back(
        cat("output ", quote(name), ": ", output_difference(recorder, recording, recorded, name)));
  }
  if (!verdict.passed() && verdict.changes.empty()) {
    verdict.changes.push_back(cat("nothing that is recorded, so suspect the device, ",
                                  placement_text(recorder.placement()), ", or the compiler, ",
                                  recorder.manifest().compiler, ", or an edit to the golden file"));
  }
}

}  // namespace

std::optional<std::string> numerics_change(const Golden& golden, const Manifest& manifest) {
  if (golden.numerics == manifest.numerics && golden.profile == manifest.profile) return {};
  return cat("the golden file has numerics ", golden.numerics, " with profile ",
             quote(golden.profile), ", and the bundle has numerics ", manifest.numerics,
             " with profile ", quote(manifest.profile));
}

Verdict check_case(Recorder& recorder, const Golden& golden, const GoldenCase& recorded) {
  const Manifest& manifest = recorder.manifest();
  Verdict verdict{.name = recorded.name, .changes = source_changes(manifest, recorded)};
  if (const std::optional<std::string> change = numerics_change(golden, manifest)) {
    verdict.failures.push_back(*change);
    verdict.changes.emplace_back("the numerics");
  }

  Inputs given = read_recorded_inputs(recorder, recorded);
  Request request;
  try {
    request =
        make_request(manifest, recorded_dims(manifest, recorded), std::move(given), recorded.seed);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::System) throw;
    verdict.failures.push_back(cat("cannot run: ", error.what()));
    return verdict;
  }
  verdict.recording = recorder.record(recorded.name, request, recorded.seed);
  judge_run(recorder, recorded, verdict);
  return verdict;
}

}  // namespace detc::cli
