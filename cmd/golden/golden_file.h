#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/signature.h"

// What a golden file holds: see docs/goldens.md. Paths in it are relative to its folder.
namespace detc::cli {

inline constexpr int kGoldenFormat = 1;

struct GoldenInput {
  std::string type;
  std::string hash;
  std::string file;  ///< Empty if the input is drawn from the case's seed.
};

struct GoldenOutput {
  std::string type;
  std::string hash;
  /// The text of some elements, after that of their positions, in row-major order.
  std::vector<std::pair<std::string, std::string>> samples;
};

struct GoldenCase {
  std::string name;
  DimValues dims;
  std::string graph_hash;
  std::map<std::string, std::string> weight_hashes;
  std::optional<uint64_t> seed;
  std::map<std::string, GoldenInput> inputs;
  std::map<std::string, GoldenOutput> outputs;
  std::string tensors;  ///< The file with the whole outputs, if they are kept.
};

struct Golden {
  int64_t numerics = 0;
  std::string profile;
  std::vector<GoldenCase> cases;  ///< At least one, with distinct names.
};

Golden read_golden(const std::filesystem::path& path);
/// Atomically, with the cases in order of name.
void write_golden(const std::filesystem::path& path, Golden golden);

}  // namespace detc::cli
