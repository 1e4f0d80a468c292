#include "runner/inputs.h"

#include <strings.h>

#include <algorithm>

#include "frontend/json/fields.h"
#include "messages/format.h"
#include "support/constant_inputs.h"
#include "support/error.h"
#include "tensor/element.h"
#include "tensor/npy.h"
#include "tensor/random_inputs.h"
#include "tensor/safetensors.h"

namespace detc::runner {
namespace {

namespace fs = std::filesystem;

void add_input(Inputs& inputs, const std::string& name, const Input& input) {
  const auto [earlier, added] = inputs.emplace(name, input);
  if (added) return;
  const fs::path& first = earlier->second.file;
  fail("input ", quote(name), " is given twice: by ", first.empty() ? "a tensor" : first.string(),
       " and by ", input.file.string());
}

void add_all_inputs(Inputs& inputs, const fs::path& path, const InputNames& names,
                    MessageSink& sink) {
  const SafetensorsFile file(path);
  std::vector<std::string> unused;
  for (const std::string& name : file.names()) {
    if (names.inputs.contains(name)) {
      add_input(inputs, name, {file.get(name), path});
    } else {
      placed([&] { return path.string(); }, [&] { refuse_constant_input(name, names.constants); });
      unused.push_back(name);
    }
  }
  if (!unused.empty()) {
    sink.warn(path.string(), " has tensors that are no input of the graph: ", names_text(unused));
  }
}

[[noreturn]] void refuse_type(const Input& input, const InputSpec& spec) {
  const TensorType& type = input.tensor.type();
  throw Error(Error::Kind::BadInput,
              cat("input ", quote(spec.name), " has the wrong ",
                  type.dtype != spec.type.dtype ? "dtype" : "shape", "\n  expected  ",
                  type_text(spec.type, spec.sizes), "\n  given     ", type),
              input.file.string());
}

void check_input(const Input& input, const InputSpec& spec) try {
  const TensorType& type = input.tensor.type();
  if (type != spec.type) refuse_type(input, spec);
  if (!spec.range) return;
  for (int64_t i = 0, count = type.elements(); i < count; ++i) {
    const long double value = value_at(input.tensor, i);
    if (value >= spec.range->low && value < spec.range->high) continue;
    fail("input ", quote(spec.name), " has ", text_at(input.tensor, i), " at ",
         position_text(type.shape, i), ", outside its range [", number_text(spec.range->low), ", ",
         number_text(spec.range->high), ')');
  }
} catch (const Error& error) {
  throw error.at(input.file.string());
}

void check_none_missing(const Inputs& given, const std::vector<InputSpec>& specs) {
  std::string missing;
  for (const InputSpec& spec : specs) {
    if (given.contains(spec.name)) continue;
    missing += cat("\n  ", quote(spec.name), "  ", type_text(spec.type, spec.sizes));
  }
  if (missing.empty()) return;
  fail("these inputs are missing:", missing,
       "\n  hint: give -i FILE.safetensors, -i NAME=FILE.npy or --random-inputs SEED");
}

InputShapes shapes_of(const Inputs& inputs) {
  InputShapes shapes;
  for (const auto& [name, input] : inputs) shapes[name] = input.tensor.type().shape;
  return shapes;
}

/// Whether it has the rank, and the size of each axis that is fixed.
bool could_have(const InputSpec& spec, const Dims& shape) {
  if (spec.sizes.empty() || shape.size() != spec.sizes.size()) return shape == spec.type.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (spec.sizes[axis].names().empty() && shape[axis] != spec.type.shape[axis]) return false;
  }
  return true;
}

/// The first input whose shape `variant` has at no size, or null.
const InputSpec* misfit(const Variant& variant, const InputShapes& shapes) {
  const auto found = std::ranges::find_if(variant.inputs, [&](const InputSpec& spec) {
    return shapes.contains(spec.name) && !could_have(spec, shapes.at(spec.name));
  });
  return found != variant.inputs.end() ? &*found : nullptr;
}

bool contradicts(const Variant& variant, const DimValues& dims, const InputShapes& shapes) try {
  known_sizes(variant, dims, shapes);
  return false;
} catch (const Error&) {
  return true;
}

/// A line per variant, with its types for the inputs in `given`.
std::string variants_text(const Manifest& manifest, const std::vector<size_t>& places,
                          const Inputs& given) {
  std::string text;
  for (const size_t place : places) {
    const Variant& variant = manifest.variants[place];
    text += cat("\n  ", dims_text(variant.dims, variant.ranges));
    for (const InputSpec& spec : variant.inputs) {
      if (given.contains(spec.name))
        text += cat("  ", quote(spec.name), ' ', type_text(spec.type, spec.sizes));
    }
  }
  return text;
}

size_t pick_variant(const Manifest& manifest, const DimValues& dims, const Inputs& given) {
  const std::vector<size_t> candidates = variants_with(manifest, dims);
  if (candidates.size() == 1) return candidates[0];
  std::vector<size_t> fitting = candidates;
  const InputShapes shapes = shapes_of(given);
  std::erase_if(fitting, [&](size_t i) { return misfit(manifest.variants[i], shapes) != nullptr; });
  // Where one is left, its own error says more.
  if (fitting.size() > 1) {
    std::erase_if(fitting,
                  [&](size_t i) { return contradicts(manifest.variants[i], dims, shapes); });
  }
  if (fitting.empty()) {
    std::string types;
    for (const auto& [name, input] : given)
      types += cat("  ", quote(name), ' ', input.tensor.type());
    fail("no variant of the bundle has the inputs' shapes\n  given", types,
         variants_text(manifest, candidates, given));
  }
  if (fitting.size() > 1) {
    fail("several variants of the bundle fit; choose one with --dim NAME=N",
         variants_text(manifest, fitting, {}));
  }
  return fitting[0];
}

}  // namespace

void InputNames::require(const std::string& name) const {
  if (inputs.contains(name)) return;
  refuse_constant_input(name, constants);
  fail("the graph has no input ", quote(name), "\n  its inputs are ",
       names_text({inputs.begin(), inputs.end()}));
}

InputNames input_names(const Manifest& manifest) {
  InputNames names{.constants = manifest.constant_inputs};
  for (const InputSpec& spec : manifest.variants.front().inputs) names.inputs.insert(spec.name);
  return names;
}

bool is_npy(const fs::path& file) { return strcasecmp(file.extension().c_str(), ".npy") == 0; }

Input read_input(const std::string& name, const fs::path& file) {
  return {is_npy(file) ? read_npy(file) : SafetensorsFile(file).get(name), file};
}

Inputs given_inputs(const InputOptions& options, const InputNames& names, MessageSink& sink) {
  Inputs inputs;
  for (const auto& [name, tensor] : options.tensors) {
    names.require(name);
    inputs[name].tensor = tensor;
  }
  for (const auto& [path, name] : options.files) {
    if (name) {
      names.require(*name);
      add_input(inputs, *name, read_input(*name, path));
    } else {
      add_all_inputs(inputs, path, names, sink);
    }
  }
  return inputs;
}

Inputs complete_inputs(Inputs given, const std::vector<InputSpec>& specs,
                       std::optional<uint64_t> seed) {
  if (!seed) check_none_missing(given, specs);
  Inputs inputs;
  for (const InputSpec& spec : specs) {
    if (auto entry = given.extract(spec.name)) {
      check_input(entry.mapped(), spec);
      inputs.insert(std::move(entry));
    } else {
      inputs[spec.name] = {.tensor = random_input(spec, *seed), .drawn = true};
    }
  }
  return inputs;
}

void blaming_draws(const Inputs& inputs, const FoundDims& found,
                   const std::function<void()>& run) try {
  run();
} catch (const Error& error) {
  std::vector<std::string> integers;
  std::vector<std::string> all;
  for (const auto& [name, input] : inputs) {
    if (!input.drawn) continue;
    all.push_back(name);
    if (!is_float(input.tensor.type().dtype)) integers.push_back(name);
  }
  // Checks are of integers, but any input may steer a loop or a size.
  const std::vector<std::string>& suspects = integers.empty() || !found.empty() ? all : integers;
  if (error.kind() != Error::Kind::BadInput || suspects.empty()) throw;
  throw Error(error.kind(),
              cat(error.what(), "\n  hint: --random-inputs drew ", names_text(suspects),
                  "; give a file, or give --range INPUT=LOW,HIGH to `compile`, `eval` or `golden "
                  "record`"),
              error.origin());
}

void guard_inputs(OutputGuard& guard, const InputOptions& options) {
  for (const InputFile& file : options.files) guard.reads(file.path, "an input file");
}

std::vector<size_t> variants_with(const Manifest& manifest, const DimValues& dims) {
  std::vector<size_t> found;
  std::string listing;
  for (size_t i = 0; i < manifest.variants.size(); ++i) {
    const Variant& variant = manifest.variants[i];
    if (allows(variant, dims)) found.push_back(i);
    listing += cat("\n  it has  ", dims_text(variant.dims, variant.ranges));
  }
  if (!found.empty()) return found;
  for (const auto& [name, range] : manifest.variants.front().ranges) {
    if (dims.contains(name)) check_in_range(name, dims.at(name), range);
  }
  for (const auto& [name, dim] : manifest.variants.front().found) {
    if (!dims.contains(name) || manifest.variants.front().dims.contains(name)) continue;
    fail("--dim cannot set ", quote(name), ": it is ", dim.subject, ", which each run finds");
  }
  fail("the bundle has no variant with ", dims_text(dims), listing);
}

ChosenVariant choose_variant(const Manifest& manifest, const DimValues& dims, const Inputs& given,
                             std::optional<uint64_t> seed) {
  // Without this, a missing input would be reported as a choice between variants.
  if (!seed) check_none_missing(given, manifest.variants[variants_with(manifest, dims)[0]].inputs);
  const size_t place = pick_variant(manifest, dims, given);
  const Variant& variant = manifest.variants[place];
  const InputShapes shapes = shapes_of(given);
  if (const InputSpec* spec = misfit(variant, shapes)) refuse_type(given.at(spec->name), *spec);
  return {place, known_sizes(variant, dims, shapes)};
}

VariantInputs prepare_inputs(const Manifest& manifest, const ChosenVariant& chosen, Inputs given,
                             std::optional<uint64_t> seed) {
  const Variant& variant = manifest.variants[chosen.variant];
  require_sizes(variant.ranges, chosen.dims);
  check_requirements(variant, chosen.dims);
  VariantInputs prepared{chosen.variant, chosen.dims};
  for (const InputSpec& spec : variant.inputs) prepared.input_specs.push_back(spec.at(chosen.dims));
  for (const OutputSpec& spec : variant.outputs)
    prepared.output_specs.push_back(spec.at(chosen.dims));
  prepared.inputs = complete_inputs(std::move(given), prepared.input_specs, seed);
  return prepared;
}

VariantInputs prepare_inputs(const Manifest& manifest, const InputOptions& options,
                             MessageSink& sink) {
  Inputs given = given_inputs(options, input_names(manifest), sink);
  const ChosenVariant chosen = choose_variant(manifest, options.dims, given, options.seed);
  return prepare_inputs(manifest, chosen, std::move(given), options.seed);
}

}  // namespace detc::runner
