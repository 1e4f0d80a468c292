#include "bundle/manifest_checks.h"
#include "fuzzer.h"
#include "inspect/views.h"
#include "runtime/cpu/waves.h"
#include "runtime/cuda/graph_layout.h"
#include "runtime/verify/verify.h"
#include "runtime/walker.h"
#include "support/error.h"

namespace detc::fuzz {
namespace {

/// Runs no kernel, and measures 1, 1, 0 and so on.
class IdleDevice : public runtime::Walker::Device {
 public:
  explicit IdleDevice(const Plan& plan) : plan_(plan) {}

  void run_stage(size_t /*stage*/) override {}
  void read(std::span<const int64_t> offsets, std::span<int64_t> values) override {
    for (const int64_t offset : offsets)
      DETC_ASSERT(offset <= plan_.arena_bytes - int64_t{sizeof(int64_t)});
    std::ranges::fill(values, ++reads_ % 3 == 0 ? 0 : 1);
  }

 private:
  const Plan& plan_;
  int reads_ = 0;
};

void limit_turns(Steps& steps) {
  for (PlanStep& each : steps) {
    if (auto* branch = std::get_if<step::If>(&each.action)) {
      limit_turns(branch->then);
      limit_turns(branch->otherwise);
    } else if (auto* loop = std::get_if<step::Loop>(&each.action)) {
      loop->ends_on_data = true;
      limit_turns(loop->head);
      limit_turns(loop->body);
    }
  }
}

/// Follows the steps as a run does, but with a limit on the turns of every loop.
void walk(const Variant& variant, Plan plan) try {
  limit_turns(plan.steps);
  runtime::ArgumentTable arguments(variant, plan, {});
  runtime::Sizes sizes(variant);
  IdleDevice device(plan);
  runtime::Walker(arguments, kMaxTurns).run(device, sizes);
} catch (const Error& error) {
  DETC_ASSERT(error.kind() == Error::Kind::BadInput);
}

}  // namespace

const Syntax kSyntax = Syntax::Text;

// The manifest's own hash is not checked: whoever edits a bundle can make it anew.
void read(std::string_view bytes) {
  const Manifest manifest = parse_manifest(bytes);
  for (const Finding& finding : check_manifest(manifest, kMaxBytes)) fail(finding);

  const std::string text = serialize(manifest);
  DETC_ASSERT(serialize(parse_manifest(text)) == text);
  for (const Variant& variant : manifest.variants) {
    for (const auto& [target, plan] : variant.targets) {
      verify_plan(variant, plan);
      walk(variant, plan);
      runtime::ArgumentTable arguments(variant, plan, {});
      for (size_t stage = 0; stage < arguments.outline().stages().size(); ++stage) {
        cpu::Waves(arguments, stage, 4).current();
      }
      cuda::lay_out_graphs(arguments);
    }
  }
  check_printable(inspect::text_view(manifest));
  check_printable(inspect::dot_view(manifest));
  inspect::json_view(manifest);
}

}  // namespace detc::fuzz
