#include "commands.h"
#include "common/dims.h"
#include "common/format.h"
#include "common/log.h"
#include "inspect/views.h"
#include "support/error.h"

namespace detc::cli {
namespace {

void keep_only(const std::string& target, Variant& variant) {
  if (!variant.targets.contains(target)) {
    std::vector<std::string> names;
    names.reserve(variant.targets.size());
    for (const auto& [name, plan] : variant.targets) names.push_back(name);
    fail("the bundle has no target ", quote(target), ", only ", names_text(names));
  }
  std::erase_if(variant.targets, [&](const auto& entry) { return entry.first != target; });
}

}  // namespace

Status execute(const InspectFlags& flags) {
  Manifest manifest = runtime::read_manifest(flags.bundle);
  std::vector<Variant> shown;
  for (const size_t place : variants_with(manifest, parse_dims(flags.dims))) {
    shown.push_back(std::move(manifest.variants[place]));
    if (!flags.target.empty()) keep_only(flags.target, shown.back());
  }
  manifest.variants = std::move(shown);
  print(flags.json ? json_view(manifest) : flags.dot ? dot_view(manifest) : text_view(manifest));
  return Status::Success;
}

}  // namespace detc::cli
