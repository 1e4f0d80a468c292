#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bundle/manifest.h"
#include "frontend/json/json.h"

// What a golden file holds: see docs/goldens.md. Paths in it are relative to its folder.
namespace detc::golden {

inline constexpr int kGoldenFormat = 1;

using GoldenWeights = std::map<std::string, WeightDigest>;
/// By the name of the input.
using DrawRanges = std::map<std::string, ValueRange>;

struct GoldenInput {
  std::string type;
  std::string hash;
  std::string file;  ///< Empty if the input is drawn from the case's seed.
  /// What it is drawn from, if that is not what the graph says.
  std::optional<ValueRange> range;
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
  /// Inside a loop: a short hash of each of its first turns.
  std::vector<std::string> turns;
};

struct GoldenCase {
  std::string name;
  DimValues dims;
  std::string graph_hash;
  std::map<std::string, std::string> weight_hashes;
  /// Shared among cases. Null if the bundle had no hashes of tensors.
  std::shared_ptr<const GoldenWeights> weights;
  std::optional<uint64_t> seed;
  /// The limit that it ran with, unless that was the default.
  std::optional<int64_t> max_turns;
  std::map<std::string, GoldenInput> inputs;
  std::map<std::string, GoldenOutput> outputs;
  std::vector<GoldenTap> taps;  ///< In order of computation.
  std::string tensors;          ///< The file with the whole outputs and taps, if they are kept.
};

/// What decides the bits besides the graph and its inputs.
struct GoldenNumerics {
  int64_t version = 0;
  std::string profile;
  std::string half;      ///< The dtype of `--half`, or empty.
  std::string quantize;  ///< The format of `--quantize`, or empty.
  bool weights_only = false;
  bool operator==(const GoldenNumerics&) const = default;
};

struct Golden {
  GoldenNumerics numerics;
  std::vector<GoldenCase> cases;  ///< At least one, with distinct names.
  /// The file as it was read, or null.
  std::shared_ptr<const Json> source;
};

/// The outputs and the taps of a case, by name.
std::map<std::string, GoldenOutput> values_of(const GoldenCase& recorded);

/// Whether a member of an object whose keys are users' names is a person's `doc`, and not an entry.
bool is_note(const JsonMember& member);

/// `origin` names the text in errors.
Golden parse_golden(std::string_view text, const std::string& origin);
Golden read_golden(const std::filesystem::path& path);
/// Atomically, with the cases in order of name. Notes and unknown fields of the source are kept.
void write_golden(const std::filesystem::path& path, Golden golden);

}  // namespace detc::golden
