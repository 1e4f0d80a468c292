#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "bundle/steps.h"
#include "tensor/checks.h"
#include "tensor/signature.h"

// What `manifest.json` holds: see docs/bundle.md.
namespace detc {

inline constexpr int kBundleFormat = 1;
/// The format of a bundle whose profile is not portable. Readers of format 1 ignore the profile,
/// and would run it on a GPU that gives other bits.
inline constexpr int kProfileBundleFormat = 2;
/// The format of a bundle that lists `features`. A runtime refuses by name those that it lacks, so
/// a new feature needs no new format.
inline constexpr int kFeatureBundleFormat = 3;
/// Some variant has `checks`.
inline constexpr const char* kChecksFeature = "checks";
/// Some variant has `ranges`.
inline constexpr const char* kRangesFeature = "ranges";
/// Some plan has `steps`.
inline constexpr const char* kControlFeature = "control";
inline constexpr std::string_view kFeatures[] = {kChecksFeature, kControlFeature, kRangesFeature};
inline constexpr int kNumericsVersion = 1;
inline constexpr const char* kManifestFile = "manifest.json";
inline constexpr const char* kConstantsFile = "constants.bin";
/// Of every offset in the arena and the constants, and of those blocks and scratch memory.
inline constexpr int64_t kBufferAlignment = 256;
/// What PTX kernels assume of the caller's buffers. CPU kernels assume the element's size.
inline constexpr int64_t kDeviceAlignment = 16;

/// A CPU kernel runs tasks [first, last). Tasks are independent, so any split among threads gives
/// the same bits. `arguments` has one pointer per launch argument, and `scratch` is the calling
/// thread's own. After the pointers, each of the launch's `sizes` takes a slot, as an `i64`. A PTX
/// kernel takes the same as its parameters, and a task is a block.
using CpuKernel = void (*)(void* const* arguments, int64_t first, int64_t last, void* scratch);

/// `Checks` is a `u64` for each check of the variant: 0 at first, and then the largest distance
/// that any run has seen. An offset in it is a multiple of `kDeviceAlignment`.
enum class Space : uint8_t { Input, Output, Constant, Arena, Checks };

struct Buffer {
  Space space = Space::Arena;
  int64_t index = 0;   ///< Which input or output.
  int64_t offset = 0;  ///< Where in the constants, the arena or the checks.
  int64_t bytes = 0;   ///< The most at any sizes.
};

struct Argument {
  int64_t buffer = 0;
  bool writes = false;
};

struct Launch {
  std::string kernel;
  std::vector<std::string> nodes;
  std::vector<Argument> arguments;
  int stream = 0;
  /// Earlier launches, on other streams, that must finish before this one starts.
  std::vector<int64_t> waits;
  int index_bits = 32;
  int64_t tasks = 1;  ///< At least 1. On a GPU, the blocks of a one-dimensional grid.
  int threads = 1;    ///< Per block, in one dimension. 1 on a CPU.
  /// Per thread on a CPU. On a GPU, dynamic shared memory per block, which may pass 48 KiB.
  int64_t scratch_bytes = 0;
  int64_t flops = 0;
  /// It copies an input to the output that may share its buffer, and is skipped if they do.
  bool alias_copy = false;
  /// The ranged and found dimensions whose sizes the kernel is given.
  std::vector<std::string> sizes;
  /// Set if the number of tasks depends on sizes: `tasks` and `flops` are then upper bounds. Where
  /// it is 0 or less the launch is skipped, which is also how one kernel is chosen among several.
  std::optional<Formula> task_formula;
  /// Unless empty, the kernel has a copy for this extension of its CPU target, with the same bits.
  std::string extension;
};

/// How one target runs one variant. The order of `launches` is always a valid serial order.
struct Plan {
  int64_t arena_bytes = 0;
  /// The most bytes of the arena that are in use at once, in the listed order.
  int64_t arena_lower_bound = 0;
  int streams = 1;
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;
  /// Unless empty, what to run. Each launch is then in one stage, and they appear in its order.
  Steps steps;
};

/// The first node that mixes the slices along a dimension, or that the compiler cannot see through.
struct Mixing {
  std::string node;
  std::string reason;
  bool operator==(const Mixing&) const = default;
};

struct Variant {
  DimValues dims;
  std::vector<InputSpec> inputs;
  std::vector<OutputSpec> outputs;
  std::map<std::string, Plan> targets;
  std::vector<CheckSpec> checks;
  /// The dimensions whose sizes are chosen at run time, which are not in `dims`.
  DimRanges ranges;
  std::vector<Requirement> requirements;
  /// For each named dimension: nothing if it is independent, or else why it may not be.
  std::map<std::string, std::optional<Mixing>> independence;
  /// The dimensions that the plans' steps set.
  FoundDims found;
};

/// A target's PTX, assembled for one GPU architecture.
struct Cubin {
  std::string target;
  std::string file;
};

/// A weight tensor's type, and the SHA-256 of its row-major bytes.
struct WeightDigest {
  std::string type;
  std::string sha256;
  bool operator==(const WeightDigest&) const = default;
};

struct Manifest {
  int format = kBundleFormat;
  /// What a runtime must know to run it right.
  std::set<std::string> features;
  int numerics = kNumericsVersion;
  std::string profile = "portable";
  std::string half;      ///< The dtype of `--half`, or empty.
  std::string quantize;  ///< The format of `--quantize`, or empty.
  bool weights_only = false;
  std::string compiler;  ///< "detc 0.1.0".
  std::string name;
  /// SHA-256, in hex, of the source graph, and of each weights file by its name in the graph.
  std::string graph_hash;
  std::map<std::string, std::string> weight_hashes;
  /// By their names in the graph.
  std::map<std::string, WeightDigest> weights;
  /// The source's inputs that were compiled in as constants.
  std::vector<std::string> constant_inputs;
  /// Each target's code: "sm_80" to "sm_80.ptx", "x86-64-v3" to "x86-64-v3.so".
  std::map<std::string, std::string> code;
  /// By architecture, such as "sm_90".
  std::map<std::string, Cubin> cubins;
  /// SHA-256 of every other file of the bundle.
  std::map<std::string, std::string> file_hashes;
  std::vector<Variant> variants;
};

/// The extension that some of the target's kernels have copies for, or else nothing.
std::string extension_in(const Manifest& manifest, const std::string& target);

/// The oldest format whose readers run the bundle right.
int format_needed(const Manifest& manifest);

/// The text of `manifest.json`, which carries a hash of itself.
std::string serialize(const Manifest& manifest);

/// Checks the syntax and the versions alone: manifest_checks.h has the rest. An error's origin is a
/// JSON path.
Manifest parse_manifest(std::string_view text);

/// Throws unless `text` carries its own hash.
void check_manifest_hash(std::string_view text);

/// "input", "output", "constant", "arena" or "checks".
std::string to_string(Space space);

inline bool is_gpu_target(std::string_view target) { return target.starts_with("sm_"); }

/// 90 for "sm_90" and "sm_90a", and 0 for a name that is not a GPU's.
int capability_of(std::string_view architecture);

}  // namespace detc
