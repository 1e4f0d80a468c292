#include "common/inputs.h"

#include <strings.h>

#include <algorithm>
#include <set>

#include "common/dims.h"
#include "common/format.h"
#include "common/log.h"
#include "frontend/json/fields.h"
#include "support/constant_inputs.h"
#include "support/error.h"
#include "tensor/element.h"
#include "tensor/npy.h"
#include "tensor/random_inputs.h"
#include "tensor/safetensors.h"

namespace detc::cli {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

bool is_npy(const fs::path& file) { return strcasecmp(file.extension().c_str(), ".npy") == 0; }

/// The NAME of `-i NAME=FILE`, or nothing for `-i FILE`. Names and paths may both hold a "=".
std::optional<std::string> named_input(const std::string& flag, const Names& names,
                                       const std::vector<std::string>& constants) {
  std::error_code unreadable;
  if (!is_npy(flag) && fs::exists(flag, unreadable)) return std::nullopt;
  for (size_t end = flag.rfind('='); end != flag.npos && end > 0; end = flag.rfind('=', end - 1)) {
    if (names.contains(flag.substr(0, end))) return flag.substr(0, end);
    refuse_constant_input(flag.substr(0, end), constants);
  }
  if (!is_npy(flag)) return std::nullopt;
  const size_t equals = flag.find('=');
  fail(equals == flag.npos ? cat("say which input ", quote(flag), " is, as in -i NAME=FILE.npy")
                           : cat("the graph has no input ", quote(flag.substr(0, equals))),
       "\n  its inputs are ", names_text({names.begin(), names.end()}));
}

void add_input(Inputs& inputs, const std::string& name, const Input& input) {
  const auto [earlier, added] = inputs.emplace(name, input);
  if (!added) {
    fail("input ", quote(name), " is given twice: by ", earlier->second.file.string(), " and by ",
         input.file.string());
  }
}

void add_all_inputs(Inputs& inputs, const fs::path& path, const Names& names,
                    const std::vector<std::string>& constants) {
  const SafetensorsFile file(path);
  std::vector<std::string> unused;
  for (const std::string& name : file.names()) {
    if (names.contains(name)) {
      add_input(inputs, name, {file.get(name), path});
    } else {
      placed([&] { return path.string(); }, [&] { refuse_constant_input(name, constants); });
      unused.push_back(name);
    }
  }
  if (!unused.empty()) {
    warn(path.string(), " has tensors that are no input of the graph: ", names_text(unused));
  }
}

void check_input(const Input& input, const InputSpec& spec) try {
  const TensorType& type = input.tensor.type();
  if (type != spec.type) {
    fail("input ", quote(spec.name), " has the wrong ",
         type.dtype != spec.type.dtype ? "dtype" : "shape", "\n  expected  ", spec.type,
         "\n  given     ", type);
  }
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
    if (!given.contains(spec.name)) missing += cat("\n  ", quote(spec.name), "  ", spec.type);
  }
  if (missing.empty()) return;
  fail("these inputs are missing:", missing,
       "\n  hint: give -i FILE.safetensors, -i NAME=FILE.npy or --random-inputs SEED");
}

bool has_shapes_of(const Inputs& given, const Variant& variant) {
  return std::ranges::all_of(variant.inputs, [&](const InputSpec& spec) {
    const auto input = given.find(spec.name);
    return input == given.end() || input->second.tensor.type().shape == spec.type.shape;
  });
}

/// A line per variant, with its types for the inputs in `given`.
std::string variants_text(const Manifest& manifest, const std::vector<size_t>& places,
                          const Inputs& given) {
  std::string text;
  for (const size_t place : places) {
    const Variant& variant = manifest.variants[place];
    text += cat("\n  ", dims_text(variant.dims));
    for (const InputSpec& spec : variant.inputs) {
      if (given.contains(spec.name)) text += cat("  ", quote(spec.name), ' ', spec.type);
    }
  }
  return text;
}

size_t pick_variant(const Manifest& manifest, const DimValues& dims, const Inputs& given) {
  const std::vector<size_t> candidates = variants_with(manifest, dims);
  if (candidates.size() == 1) return candidates[0];
  std::vector<size_t> fitting = candidates;
  std::erase_if(fitting, [&](size_t i) { return !has_shapes_of(given, manifest.variants[i]); });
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

Input read_input(const std::string& name, const fs::path& file) {
  return {is_npy(file) ? read_npy(file) : SafetensorsFile(file).get(name), file};
}

Inputs read_inputs(const std::vector<std::string>& flags, const std::vector<InputSpec>& specs,
                   const std::vector<std::string>& constants) {
  Names names;
  for (const InputSpec& spec : specs) names.insert(spec.name);
  Inputs inputs;
  for (const std::string& flag : flags) {
    if (const std::optional<std::string> name = named_input(flag, names, constants)) {
      add_input(inputs, *name, read_input(*name, flag.substr(name->size() + 1)));
    } else {
      add_all_inputs(inputs, flag, names, constants);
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
      inputs[spec.name].tensor = random_input(spec, *seed);
    }
  }
  return inputs;
}

Request make_request(const Manifest& manifest, const DimValues& dims, Inputs given,
                     std::optional<uint64_t> seed) {
  // Without this, a missing input would be reported as a choice between variants.
  if (!seed) check_none_missing(given, manifest.variants[variants_with(manifest, dims)[0]].inputs);
  const size_t variant = pick_variant(manifest, dims, given);
  return {variant, complete_inputs(std::move(given), manifest.variants[variant].inputs, seed)};
}

Request make_request(const Manifest& manifest, const InputFlags& flags) {
  return make_request(
      manifest, parse_dims(flags.dims),
      read_inputs(flags.files, manifest.variants.front().inputs, manifest.constant_inputs),
      flags.seed);
}

}  // namespace detc::cli
