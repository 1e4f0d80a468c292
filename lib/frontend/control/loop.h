#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frontend/ir/builder.h"

namespace detc {

/// Builds a loop. The nodes added while it is open are its body, and may read any earlier value.
///
///   Loop loop(builder, "halve", kMostTurns, truth_of(is_large(x), "first"));
///   const Value next = half_of(loop.carry("y", x));
///   const Value y = loop.finish({next}, truth_of(is_large(next), "again"))[0];
class Loop {
 public:
  /// It makes at most `count` turns, which lies in [0, kMostTurns], and none if `starts` is 0.
  Loop(Builder& builder, const std::string& name, const Size& count, Size starts = 1);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  /// Leaves the body, also after a failure.
  ~Loop() { builder_.set_region(outside_); }

  /// From 0 up. A slice at it needs no check, since it is below `count`.
  Size turn() const;
  /// A part of the state, as a turn finds it. `first` was made before the loop. Only the axes in
  /// `bounds` may change their sizes, and a run in which one passes its bound fails.
  Value carry(const std::string& name, Value first, const std::map<int64_t, int64_t>& bounds = {});
  /// Leaves the body, and gives the state after the last turn. `next` has a value for each `carry`.
  /// Another turn may follow where `goes_on` is 1.
  std::vector<Value> finish(const std::vector<Value>& next, const Size& goes_on = 1);

  /// After `finish`: the rows of all turns, on a new first axis. `row` is a value of the body, with
  /// the same shape in every turn. A run with more turns than `bound` fails. Without a bound,
  /// `count` must have one below `kMostTurns`.
  Value stack(const std::string& name, Value row, std::optional<int64_t> bound = {});

 private:
  struct State {
    std::string name;
    Value value;
    /// For each axis that may change, its place among the region's flows.
    std::map<int64_t, size_t> flows;
  };

  Region& region() const { return builder_.control().regions[inside_]; }
  Size add_flow(const std::string& name, FoundDim dim, const Size& first);
  /// Sets the size of a flow after a turn, and requires that to lie within its bound.
  void advance(size_t flow, const Size& next);
  Value fitted(const State& state, Value next);
  Size turns(const std::string& name, std::optional<int64_t> bound);

  Builder& builder_;
  RegionId outside_, inside_;
  Size starts_;
  std::vector<State> state_;
  /// By their bounds.
  std::map<int64_t, Size> turns_;
};

}  // namespace detc
