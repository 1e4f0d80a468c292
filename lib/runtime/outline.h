#pragma once

#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "bundle/manifest.h"

namespace detc::runtime {

/// A plan's steps, with its stages numbered. A plan without steps is one stage.
class Outline {
 public:
  /// The launches [first, last).
  struct Stage {
    size_t first, last;
    bool in_loop;
    size_t size() const { return last - first; }
  };

  explicit Outline(const Plan& plan) : plan_(plan) {
    if (plan.steps.empty()) whole_.push_back({step::Stage{0, std::ssize(plan.launches)}});
    add(steps(), false);
  }
  Outline(const Outline&) = delete;
  Outline& operator=(const Outline&) = delete;

  const Steps& steps() const { return plan_.steps.empty() ? whole_ : plan_.steps; }
  const std::vector<Stage>& stages() const { return stages_; }
  /// Of a stage in `steps`.
  size_t number_of(const step::Stage& stage) const { return numbers_.at(&stage); }

  bool is_turn(std::string_view dim) const { return turns_.contains(dim); }
  /// The dimension of the first Measure, or null if there is none.
  const std::string* first_measured() const { return first_measured_; }

 private:
  void add(const Steps& steps, bool in_loop) {
    for (const auto& [action] : steps) {
      if (const auto* stage = std::get_if<step::Stage>(&action)) {
        numbers_[stage] = stages_.size();
        stages_.push_back({size_t(stage->first), size_t(stage->last), in_loop});
      } else if (const auto* measure = std::get_if<step::Measure>(&action)) {
        if (first_measured_ == nullptr) first_measured_ = &measure->dim;
      } else if (const auto* branch = std::get_if<step::If>(&action)) {
        add(branch->then, in_loop);
        add(branch->otherwise, in_loop);
      } else if (const auto* loop = std::get_if<step::Loop>(&action)) {
        turns_.insert(loop->turn);
        add(loop->head, in_loop);
        add(loop->body, true);
      }
    }
  }

  const Plan& plan_;
  Steps whole_;
  std::vector<Stage> stages_;
  std::map<const step::Stage*, size_t> numbers_;
  std::set<std::string_view> turns_;
  const std::string* first_measured_ = nullptr;
};

}  // namespace detc::runtime
