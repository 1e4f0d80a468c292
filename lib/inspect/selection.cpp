#include "inspect/views.h"
#include "messages/format.h"
#include "runner/inputs.h"
#include "support/error.h"

namespace detc::inspect {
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

Manifest select(Manifest manifest, const DimValues& dims, const std::string& target) {
  std::vector<Variant> selected;
  for (const size_t place : runner::variants_with(manifest, dims)) {
    selected.push_back(std::move(manifest.variants[place]));
    if (!target.empty()) keep_only(target, selected.back());
  }
  manifest.variants = std::move(selected);
  return manifest;
}

}  // namespace detc::inspect
