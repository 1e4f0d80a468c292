#include "bundle/manifest_checks.h"
#include "fuzzer.h"
#include "inspect/views.h"
#include "runtime/cpu/waves.h"
#include "runtime/cuda/graph_layout.h"
#include "runtime/verify/ordering.h"
#include "runtime/verify/range_ends.h"
#include "runtime/walker.h"
#include "support/error.h"

namespace detc::fuzz {

const Syntax kSyntax = Syntax::Text;

// The manifest's own hash is not checked: whoever edits a bundle can make it anew.
void read(std::string_view bytes) {
  const Manifest manifest = parse_manifest(bytes);
  for (const Finding& finding : check_manifest(manifest, kMaxBytes)) fail(finding);

  const std::string text = serialize(manifest);
  DETC_ASSERT(serialize(parse_manifest(text)) == text);
  for (const Variant& variant : manifest.variants) {
    for (const auto& [target, plan] : variant.targets) {
      find_races(variant, plan);
      fault_at_range_ends(variant, plan);
      runtime::ArgumentTable arguments(variant, plan, {});
      const runtime::Walker walker(arguments, kDefaultMaxTurns);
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
