#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bundle/manifest.h"

namespace detc::cli {

struct InputFlags {
  std::vector<std::string> files;
  std::optional<uint64_t> seed;
  std::vector<std::string> dims;
};

struct Input {
  Tensor tensor;
  std::filesystem::path file;  ///< Empty if the tensor was drawn from the seed.
};
using Inputs = std::map<std::string, Input>;

/// The array of an `.npy` file, or the tensor `name` of a safetensors file.
Input read_input(const std::string& name, const std::filesystem::path& file);

/// What the `-i` flags give. Only the names of `specs` matter. Refuses a value for one of
/// `constants`.
Inputs read_inputs(const std::vector<std::string>& flags, const std::vector<InputSpec>& specs,
                   const std::vector<std::string>& constants);

/// Checks `given` against `specs`, and draws the rest from `seed`.
Inputs complete_inputs(Inputs given, const std::vector<InputSpec>& specs,
                       std::optional<uint64_t> seed);

/// A variant, and all its inputs.
struct Request {
  size_t variant = 0;
  Inputs inputs;
};

/// Completes the inputs of the one variant that has `dims` and the shapes of `given`.
Request make_request(const Manifest& manifest, const DimValues& dims, Inputs given,
                     std::optional<uint64_t> seed);
Request make_request(const Manifest& manifest, const InputFlags& flags);

}  // namespace detc::cli
