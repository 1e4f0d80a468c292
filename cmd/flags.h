#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/driver.h"

// From the text of flags that several subcommands have, to the library's options.
namespace detc::cli {

std::vector<std::string_view> split_at_commas(std::string_view text);

/// Takes the `--dim NAME=LOW..HIGH` flags out of `flags`.
DimRanges take_dim_ranges(std::vector<std::string>& flags);
/// Of `--dim NAME=N` flags.
DimValues parse_dims(const std::vector<std::string>& flags);
/// Of `--dim NAME=N,N` flags.
driver::DimLists parse_dim_lists(const std::vector<std::string>& flags);
/// Of `--variant NAME=N,NAME=N` flags.
std::vector<DimValues> parse_variants(const std::vector<std::string>& flags);

struct InputFlags {
  std::vector<std::string> files;
  std::optional<uint64_t> seed;
  std::vector<std::string> dims;
};
/// Names and paths may both hold a "=", so `names` decide where `-i NAME=FILE` splits.
runner::InputOptions parse_inputs(const InputFlags& flags, const runner::InputNames& names);

struct DeviceFlags {
  std::string device = "auto";
  int threads = 0;
  std::string cpu_isa;
  bool no_cuda_graph = false;
  std::optional<int64_t> max_turns;
};
runtime::ContextOptions parse_device(const DeviceFlags& flags);

}  // namespace detc::cli
