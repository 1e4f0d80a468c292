#include "frontend/ir/control_flow.h"

#include <algorithm>

#include "support/error.h"
#include "tensor/checks.h"

namespace detc {
namespace {

std::string place_of(RegionId region) { return region == kTopLevel ? "" : cat(" in @", region); }

std::string describe(const Region& region) {
  std::string text = region.is_loop() ? cat("for ", Formula::spell(region.turn), " < ",
                                            region.count, " while ", region.condition)
                                      : cat("if ", region.condition);
  for (const auto& [dim, first, next] : region.flows) {
    text +=
        cat(", ", Formula::spell(dim), " = ", region.is_loop() ? cat(first, " then ") : "", next);
  }
  return cat(text, place_of(region.parent), "  # ", quote(region.name));
}

}  // namespace

bool ControlFlow::encloses(RegionId outer, RegionId inner) const {
  while (inner > outer) inner = regions[inner].parent;
  return inner == outer;
}

std::vector<std::string> ControlFlow::found_in(const Size& size) const {
  std::vector<std::string> names;
  for (const auto& [name, range] : size.dims()) {
    if (found.contains(name)) names.push_back(name);
  }
  return names;
}

bool ControlFlow::is_set_in(RegionId region, const Size& size) const {
  return std::ranges::any_of(
      found_in(size), [&](const std::string& dim) { return encloses(region, homes.at(dim)); });
}

bool ControlFlow::ends_on_data(const Region& loop) const {
  return !found_in(loop.condition).empty() || !found_in(loop.count).empty() ||
         loop.count == kMostTurns;
}

std::string ControlFlow::add_dim(const std::string& name, FoundDim dim, RegionId home) {
  DETC_ASSERT(dim.range.low >= 0 && dim.range.low < dim.range.high);
  std::string unique = name;
  for (size_t number = found.size(); found.contains(unique) || given_dims.contains(unique);
       ++number) {
    unique = cat(name, '#', number);
  }
  found.emplace(unique, std::move(dim));
  homes.emplace(unique, home);
  return unique;
}

std::string to_string(const ControlFlow& control) {
  std::string text;
  for (const auto& [name, dim] : control.found) {
    text += cat("found ", Formula::spell(name), " = ", dim.range.low, "..", dim.range.high, '\n');
  }
  for (size_t id = 0; id < control.regions.size(); ++id) {
    text += cat('@', id, " = ", describe(control.regions[id]), '\n');
  }
  for (const auto& [region, requirement] : control.guards) {
    text += cat("require ", requirement.holds, place_of(region), '\n');
  }
  return text;
}

}  // namespace detc
