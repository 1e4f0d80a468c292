#pragma once

#include <algorithm>
#include <span>

#include "bundle/manifest.h"

// What follows from a plan's steps and a variant's found dimensions.
namespace detc {

/// Calls `visit` with each `Action` among the steps, at any depth, in the listed order.
template <class Action, class Visit>
void for_each_step(const Steps& steps, const Visit& visit) {
  for (const PlanStep& each : steps) {
    if (const auto* action = std::get_if<Action>(&each.action)) visit(*action);
    if (const auto* branch = std::get_if<step::If>(&each.action)) {
      for_each_step<Action>(branch->then, visit);
      for_each_step<Action>(branch->otherwise, visit);
    } else if (const auto* loop = std::get_if<step::Loop>(&each.action)) {
      for_each_step<Action>(loop->head, visit);
      for_each_step<Action>(loop->body, visit);
    }
  }
}

/// A plan without steps is one stage.
inline Steps steps_or_whole(const Plan& plan) {
  return plan.steps.empty() ? Steps{{step::Stage{0, std::ssize(plan.launches)}}} : plan.steps;
}

/// Whether a run may wait for the device on its way, so that it cannot be captured.
inline bool needs_host(const Plan& plan) {
  bool measures = false;
  for_each_step<step::Measure>(plan.steps, [&](const step::Measure&) { measures = true; });
  return measures;
}

/// Whether any of these formulas names a found dimension.
inline bool is_found(const Variant& variant, std::span<const Formula> sizes) {
  return std::ranges::any_of(sizes, [&](const Formula& size) {
    return std::ranges::any_of(size.steps(), [&](const Formula::Step& step) {
      return step.kind == Formula::Kind::Name && variant.found.contains(step.name);
    });
  });
}

inline bool is_found(const Variant& variant, const Formula& size) {
  return is_found(variant, std::span(&size, 1));
}

}  // namespace detc
