#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// The formats that detc writes, and how a file of each is known.
namespace detc {

enum class OutputFormat : uint8_t {
  Results,
  Graph,
  GraphWeights,
  Golden,
  GoldenTensors,
  Junit,
  Markdown,
  Depfile,
  Dump,
};

inline constexpr std::string_view kGraphWeightsEnding = ".weights.safetensors";
inline constexpr std::string_view kGoldenTensorsEnding = ".outputs.safetensors";

/// "golden file".
std::string to_string(OutputFormat format);

/// Whether a regular file is of that format. Tensor files are those that detc wrote, and those
/// that hold only tensors with the `result_names`.
bool has_format(const std::filesystem::path& file, OutputFormat format,
                const std::set<std::string>& result_names);

/// How the names of the tensor files beside a graph or a golden file start: its name, less ".json".
std::string companion_stem(const std::filesystem::path& owner);

/// False for a device or a descriptor, whose folder is no place for files.
bool can_have_companions(const std::filesystem::path& owner);

/// The graphs and golden files that name `file` as their weights, input or tensors. They are looked
/// for beside it, beside what it links to, and in the current folder.
std::vector<std::filesystem::path> owners_of(const std::filesystem::path& file);

/// Whether the folder has a manifest, even a damaged one or one of another format.
bool is_bundle(const std::filesystem::path& folder);
/// Whether the folder of `file`, which need not exist, is a bundle that lists it.
bool is_file_of_bundle(const std::filesystem::path& file);

/// Whether a compile's dump may have a file of that name.
bool is_dump_name(const std::string& name);

}  // namespace detc
