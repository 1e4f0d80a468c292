#include "bundle/manifest_checks.h"
#include "fuzzer.h"
#include "inspect/views.h"
#include "runtime/cpu/waves.h"
#include "runtime/verify/ordering.h"
#include "runtime/verify/range_ends.h"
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
      cpu::Waves(variant, plan, 4).arrange({variant, plan, {}}, runtime::Sizes(variant));
    }
  }
  check_printable(inspect::text_view(manifest));
  check_printable(inspect::dot_view(manifest));
  inspect::json_view(manifest);
}

}  // namespace detc::fuzz
