#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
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

struct GoldenTap {
  std::string name;
  std::string type;
  std::string hash;
};

struct GoldenCase {
  std::string name;
  DimValues dims;
  std::string graph_hash;
  std::map<std::string, std::string> weight_hashes;
  std::optional<uint64_t> seed;
  std::map<std::string, GoldenInput> inputs;
  std::map<std::string, GoldenOutput> outputs;
  std::vector<GoldenTap> taps;  ///< In order of computation.
  std::string tensors;          ///< The file with the whole outputs and taps, if they are kept.
};

/// What decides the bits besides the graph and its inputs.
struct GoldenNumerics {
  int64_t version = 0;
  std::string profile;
  std::string half;  ///< The dtype of `--half`, or empty.
  bool operator==(const GoldenNumerics&) const = default;
};

struct Golden {
  GoldenNumerics numerics;
  std::vector<GoldenCase> cases;  ///< At least one, with distinct names.
};

/// `origin` names the text in errors.
Golden parse_golden(std::string_view text, const std::string& origin);
Golden read_golden(const std::filesystem::path& path);
/// Atomically, with the cases in order of name.
void write_golden(const std::filesystem::path& path, Golden golden);

}  // namespace detc::cli
