#include "bundle/manifest_checks.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "bundle/step_checks.h"
#include "support/text.h"
#include "tensor/tensor_file.h"

namespace detc {
namespace {

constexpr int64_t kMaxBlocks = INT32_MAX;
constexpr int kMaxBlockThreads = 1024;

/// More than `kMaxBytes` if the size overflows.
int64_t bytes_of(const TensorType& type) { return checked_bytes(type).value_or(INT64_MAX); }

template <class Map, class OtherMap>
bool same_keys(const Map& a, const OtherMap& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) { return x.first == y.first; });
}

/// The names of those that are fixed and those that are ranges.
std::set<std::string_view> dimensions_of(const Variant& variant) {
  std::set<std::string_view> names;
  for (const auto& [name, size] : variant.dims) names.insert(name);
  for (const auto& [name, range] : variant.ranges) names.insert(name);
  return names;
}

class Checker {
 public:
  Checker(const Manifest& manifest, int64_t constant_bytes)
      : manifest_(manifest), constant_bytes_(constant_bytes) {}

  std::vector<Finding> run() {
    check_files();
    path_ = "/variants";
    require(!manifest_.variants.empty(), "a bundle needs at least one variant");
    for (size_t index = 0; index < manifest_.variants.size(); ++index) check_variant(index);
    return std::move(findings_);
  }

 private:
  template <class... Parts>
  bool require(bool holds, const Parts&... parts) {
    if (!holds) findings_.push_back({path_, cat(parts...)});
    return holds;
  }

  void check_files() {
    path_ = "/file_hashes";
    for (const auto& [name, hash] : manifest_.file_hashes) {
      require(is_plain_file_name(name), quote(name), " is not a file in the bundle's own folder");
    }
    path_ = "/code";
    require(!manifest_.code.empty(), "a bundle needs at least one target");
    for (const auto& [target, name] : manifest_.code) {
      require(manifest_.file_hashes.contains(name), quote(name), " is not among the hashed files");
    }
    path_ = "/cubins";
    for (const auto& [architecture, cubin] : manifest_.cubins) {
      require(capability_of(architecture) > 0, quote(architecture), " is not a GPU architecture");
      require(is_gpu_target(cubin.target) && manifest_.code.contains(cubin.target),
              quote(cubin.target), " is not among the GPU targets");
      require(manifest_.file_hashes.contains(cubin.file), quote(cubin.file),
              " is not among the hashed files");
    }
  }

  void check_variant(size_t index) {
    const Variant& variant = manifest_.variants[index];
    path_ = cat("/variants/", index);
    require(dimensions_of(variant) == dimensions_of(manifest_.variants[0]),
            "its dimensions are not those of the first variant");
    require(same_keys(variant.targets, manifest_.code), "its targets are not those that have code");
    check_tensors(variant.inputs, "input");
    check_tensors(variant.outputs, "output");
    check_ranges(variant);
    check_found_dims(variant);
    check_aliases(variant);
    require(variant.checks.empty() || manifest_.features.contains(kChecksFeature),
            "it has checks, which are not among the features");
    for (const auto& [target, plan] : variant.targets) {
      check_plan(variant, plan, plan_path(index, target), is_gpu_target(target));
    }
  }

  void check_ranges(const Variant& variant) {
    require(variant.ranges.empty() || manifest_.features.contains(kRangesFeature),
            "it has ranges, which are not among the features");
    for (const auto& [name, range] : variant.ranges) {
      require(!variant.dims.contains(name), "dimension ", quote(name),
              " is both fixed and a range");
    }
    const auto check_given = [&](const Formula& formula) {
      for (const std::string& name : formula.names()) {
        require(variant.ranges.contains(name), quote(name), " is not among the variant's ranges");
      }
    };
    for (const Requirement& requirement : variant.requirements) check_given(requirement.holds);
    for (const InputSpec& input : variant.inputs) {
      std::ranges::for_each(input.sizes, check_given);
      if (input.index_extent) check_given(*input.index_extent);
      if (!input.range_formulas) continue;
      check_given(input.range_formulas->low);
      check_given(input.range_formulas->high);
    }
  }

  void check_found_dims(const Variant& variant) {
    require(variant.found.empty() || manifest_.features.contains(kControlFeature),
            "it has found dimensions, and \"control\" is not among the features");
    for (const auto& [name, dim] : variant.found) {
      require(!variant.ranges.contains(name), "dimension ", quote(name),
              " is both a range and found");
    }
    const auto check_known = [&](const Formula& formula) {
      for (const std::string& name : formula.names()) {
        require(variant.ranges.contains(name) || variant.found.contains(name), quote(name),
                " is not among the variant's ranges or found dimensions");
      }
    };
    for (const OutputSpec& output : variant.outputs)
      std::ranges::for_each(output.sizes, check_known);
    for (const CheckSpec& check : variant.checks) {
      if (!check.formulas) continue;
      check_known(check.formulas->low);
      check_known(check.formulas->high);
    }
  }

  template <class Spec>
  void check_tensors(const std::vector<Spec>& specs, const char* role) {
    std::set<std::string_view> names;
    for (const Spec& spec : specs) {
      require(names.insert(spec.name).second, "two ", role, "s are named ", quote(spec.name));
      require(bytes_of(spec.type) <= kMaxBytes, role, ' ', quote(spec.name), " is too large");
      require(spec.sizes.empty() || spec.sizes.size() == spec.type.shape.size(), role, ' ',
              quote(spec.name), " needs a size for each axis");
    }
  }

  void check_aliases(const Variant& variant) {
    std::map<std::string_view, const TensorType*> inputs;
    for (const InputSpec& input : variant.inputs) inputs[input.name] = &input.type;
    for (const OutputSpec& output : variant.outputs) {
      if (!output.alias) continue;
      const auto input = inputs.extract(*output.alias);
      require(input && bytes_of(*input.mapped()) == bytes_of(output.type), "the alias of ",
              quote(output.name), " must be an input of its size that no other output shares");
    }
  }

  void check_plan(const Variant& variant, const Plan& plan, const std::string& path, bool gpu) {
    path_ = path;
    require(plan.arena_bytes <= kMaxBytes, "an arena of ", plan.arena_bytes, " bytes is too large");
    require(plan.streams >= 1 && plan.streams <= kMaxStreams, "streams must be from 1 to ",
            kMaxStreams);
    require(plan.steps.empty() || manifest_.features.contains(kControlFeature),
            "it has steps, and \"control\" is not among the features");
    for (size_t index = 0; index < plan.buffers.size(); ++index) {
      path_ = cat(path, "/buffers/", index);
      check_buffer(variant, plan, plan.buffers[index]);
    }
    for (size_t index = 0; index < plan.launches.size(); ++index) {
      path_ = cat(path, "/launches/", index);
      check_launch(plan, static_cast<int64_t>(index), gpu);
    }
    std::ranges::move(check_steps(variant, plan, path), std::back_inserter(findings_));
  }

  void check_buffer(const Variant& variant, const Plan& plan, const Buffer& buffer) {
    switch (buffer.space) {
      case Space::Input: return check_in_tensor(buffer, variant.inputs);
      case Space::Output: return check_in_tensor(buffer, variant.outputs);
      case Space::Constant: return check_extent(buffer, constant_bytes_);
      case Space::Arena: return check_extent(buffer, plan.arena_bytes);
      case Space::Checks:
        return check_extent(buffer, std::ssize(variant.checks) * int64_t{sizeof(uint64_t)});
    }
  }

  template <class Spec>
  void check_in_tensor(const Buffer& buffer, const std::vector<Spec>& specs) {
    if (require(buffer.index < std::ssize(specs), "there is no ", buffer.space, ' ',
                buffer.index) &&
        require(buffer.offset == 0, "an ", buffer.space, " has no offset")) {
      check_extent(buffer, bytes_of(specs[buffer.index].type));
    }
  }

  void check_extent(const Buffer& buffer, int64_t size) {
    require(buffer.bytes <= size - buffer.offset, buffer.bytes, " bytes at offset ", buffer.offset,
            " do not fit in the ", size, " bytes of ", buffer.space, " memory");
    const int64_t alignment = buffer.space == Space::Checks ? kDeviceAlignment : kBufferAlignment;
    require(buffer.offset % alignment == 0, "offset ", buffer.offset, " is not a multiple of ",
            alignment);
  }

  void check_launch(const Plan& plan, int64_t index, bool gpu) {
    const Launch& launch = plan.launches[index];
    const int64_t most_tasks = gpu ? kMaxBlocks : kMaxBytes;
    const int most_threads = gpu ? kMaxBlockThreads : 1;
    require(launch.stream < plan.streams, "there is no stream ", launch.stream);
    require(launch.tasks >= 1 && launch.tasks <= most_tasks, "tasks must be from 1 to ",
            most_tasks);
    require(launch.threads >= 1 && launch.threads <= most_threads, "threads must be from 1 to ",
            most_threads);
    require(launch.scratch_bytes <= kMaxBytes, "scratch_bytes is too large");
    require(launch.index_bits == 32 || launch.index_bits == 64, "index_bits must be 32 or 64");
    require(!launch.alias_copy || launch.arguments.size() == 2, "an alias copy has two arguments");
    for (int64_t wait : launch.waits) {
      require(wait < index, "it waits for launch ", wait, ", which is not an earlier one");
    }
    for (const auto& [buffer, writes] : launch.arguments) {
      if (!require(buffer < std::ssize(plan.buffers), "there is no buffer ", buffer)) continue;
      const Space space = plan.buffers[buffer].space;
      require(!writes || (space != Space::Input && space != Space::Constant), "it writes buffer ",
              buffer, ", which is read-only ", space, " memory");
    }
  }

  const Manifest& manifest_;
  int64_t constant_bytes_;
  std::string path_;
  std::vector<Finding> findings_;
};

}  // namespace

std::string to_string(const Finding& finding) { return cat(finding.origin, ": ", finding.message); }

int capability_of(std::string_view architecture) {
  int capability = 0;
  if (is_gpu_target(architecture)) {
    std::from_chars(architecture.data() + 3, architecture.data() + architecture.size(), capability);
  }
  return capability;
}

bool is_plain_file_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         std::ranges::none_of(name, [](char letter) { return letter == '/' || letter == '\0'; });
}

std::string plan_path(size_t variant, const std::string& target) {
  return cat("/variants/", variant, "/targets/", target);
}

std::vector<Finding> check_manifest(const Manifest& manifest, int64_t constant_bytes) {
  return Checker(manifest, constant_bytes).run();
}

}  // namespace detc
