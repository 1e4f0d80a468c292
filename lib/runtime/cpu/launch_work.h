#pragma once

#include <algorithm>
#include <vector>

#include "runtime/arguments.h"

namespace detc::cpu {

/// Estimates a launch's work from the manifest, which has it at the bounds.
class LaunchWork {
 public:
  LaunchWork(const runtime::ArgumentTable& arguments, size_t index)
      : arguments_(arguments), index_(index), launch_(arguments.plan().launches[index]) {
    const Variant& variant = arguments.variant();
    double rows = 1;  // A launch that is given a turn touches about one row of what is large.
    for (const std::string& name : launch_.sizes) {
      const auto range = variant.ranges.find(name);
      const auto high = double(range != variant.ranges.end() ? range->second.high
                                                             : variant.found.at(name).range.high);
      const bool is_turn = arguments.outline().is_turn(name);
      bounds_.push_back(is_turn ? 0 : std::max(high, 1.0));
      if (is_turn) rows *= high + 1;
    }
    for (const Argument& argument : launch_.arguments) {
      const Buffer& buffer = arguments.plan().buffers[argument.buffer];
      (buffer.space == Space::Constant ? constant_bytes_ : other_bytes_) +=
          double(buffer.bytes) / rows;
    }
  }

  /// The part of its most work that it has with its present arguments. Most work grows with each
  /// size that its kernel is given, and every task but the last is about full.
  double share() const {
    size_t slot = arguments_.start(index_) + launch_.arguments.size();
    double share = 1;
    for (const double bound : bounds_) {
      const auto size = reinterpret_cast<int64_t>(arguments_.slots()[slot++]);
      if (bound > 0) share *= double(size) / bound;
    }
    if (!launch_.task_formula) return share;
    return std::max(share, double(arguments_.tasks()[index_] - 1) / double(launch_.tasks));
  }

  /// On one thread.
  double microseconds(double share) const {
    constexpr double kFlopsPerMicrosecond = 50e3, kBytesPerMicrosecond = 20e3;
    return std::max(double(launch_.flops) * share / kFlopsPerMicrosecond,
                    (constant_bytes_ + other_bytes_ * share) / kBytesPerMicrosecond);
  }

 private:
  const runtime::ArgumentTable& arguments_;
  size_t index_;
  const Launch& launch_;
  /// Of each of its sizes, or 0 for a turn, which is seldom an extent.
  std::vector<double> bounds_;
  double constant_bytes_ = 0, other_bytes_ = 0;
};

}  // namespace detc::cpu
