#include "frontend/control/loop.h"

#include "frontend/ir/axes.h"
#include "support/error.h"
#include "support/printable.h"

namespace detc {
namespace {

FoundDim bounded_axis(const std::string& name, int64_t axis, int64_t bound) {
  return {{0, std::max<int64_t>(bound, 1)},
          cat("axis ", axis, " of ", quote(name)),
          cat(name, '.', axis)};
}

/// A buffer has room for the bound alone, so this is checked before anything is written.
void require_within(Builder& builder, const Size& size, const FoundDim& dim) {
  builder.require(size <= dim.range.high, [&] {
    return cat(dim.subject, " passes its bound of ", dim.range.high,
               "\n  hint: raise it with --bound ", shell_quote(dim.bound + "=N"));
  });
}

}  // namespace

Loop::Loop(Builder& builder, const std::string& name, const Size& count, Size starts)
    : builder_(builder),
      outside_(builder.region()),
      inside_(RegionId(builder.control().regions.size())),
      starts_(std::move(starts)) {
  ControlFlow& control = builder.control();
  const FoundDim turns{{0, std::clamp<int64_t>(count.high() - 1, 1, kMostTurns)},
                       cat("the turn of ", quote(name))};
  control.regions.push_back({.parent = outside_,
                             .name = name,
                             .count = count,
                             .turn = control.add_dim(name + ".turn", turns, inside_)});
  builder.set_region(inside_);
}

Size Loop::turn() const { return builder_.control().size_of(region().turn); }

Size Loop::add_flow(const std::string& name, FoundDim dim, const Size& first) {
  ControlFlow& control = builder_.control();
  const std::string unique = control.add_dim(name, std::move(dim), inside_);
  region().flows.push_back({unique, first});
  return control.size_of(unique);
}

void Loop::advance(size_t flow, const Size& next) {
  region().flows[flow].next = next;
  require_within(builder_, next, builder_.control().found.at(region().flows[flow].dim));
}

Value Loop::carry(const std::string& name, Value first, const std::map<int64_t, int64_t>& bounds) {
  State state{name};
  ValueType type = first.type();
  builder_.set_region(outside_);
  for (const auto& [axis, bound] : bounds) {
    const FoundDim dim = bounded_axis(name, axis, bound);
    require_within(builder_, first.shape().at(axis), dim);
    state.flows[axis] = region().flows.size();
    type.shape[axis] = add_flow(dim.bound, dim, first.shape()[axis]);
  }
  builder_.set_region(inside_);
  state.value = builder_.add(Op::Carried, std::move(type), {first});
  return state_.emplace_back(std::move(state)).value;
}

Value Loop::fitted(const State& state, Value next) {
  const ValueType& type = state.value.type();
  const auto change = [&] {
    return cat("a turn makes ", quote(state.name), " from ", type, " into ", next.type());
  };
  if (next.dtype() != type.dtype || next.rank() != type.rank())
    fail(change(), ": its dtype and rank cannot change");
  Shape shape = type.shape;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (const auto flow = state.flows.find(axis); flow != state.flows.end()) {
      advance(flow->second, shape[axis] = next.shape()[axis]);
      continue;
    }
    builder_.require(same_size(next.shape()[axis], shape[axis]), [&] {
      return cat(change(), "\n  hint: to let that size change, bound it with --bound ",
                 shell_quote(cat(state.name, '.', axis, "=N")));
    });
  }
  return conform(next, shape);
}

std::vector<Value> Loop::finish(const std::vector<Value>& next, const Size& goes_on) {
  DETC_ASSERT(next.size() == state_.size() && builder_.region() == inside_);
  std::vector<Value> values;
  values.reserve(next.size());
  for (size_t i = 0; i < next.size(); ++i) values.push_back(fitted(state_[i], next[i]));
  if (goes_on == 1 || goes_on == starts_) {
    region().condition = starts_;
  } else {
    const Size condition =
        add_flow(region().name + ".goes_on",
                 {{0, 1}, cat("the condition of ", quote(region().name))}, starts_);
    region().condition = condition;
    region().flows.back().next = goes_on;
  }
  builder_.set_region(outside_);
  for (size_t i = 0; i < values.size(); ++i) {
    const Value carried = state_[i].value;
    values[i] =
        builder_.add(Op::Final, carried.type(), {carried, values[i]}, ExitAttributes{inside_});
  }
  return values;
}

Size Loop::turns(const std::string& name, std::optional<int64_t> bound) {
  const int64_t most = std::min(region().count.high(), bound.value_or(kMostTurns));
  if (most >= kMostTurns) {
    fail("the size of ", quote(name),
         " is the number of turns, which depends on data and has no bound",
         "\n  hint: give one with --bound ", shell_quote(name + ".0=N"));
  }
  if (most == 0 && region().count.high() == 0) return 0;
  if (most == region().count.high() && !builder_.control().is_set_in(inside_, region().condition)) {
    return region().count * region().condition;
  }
  if (const auto known = turns_.find(most); known != turns_.end()) return known->second;
  const FoundDim dim = bounded_axis(name, 0, most);
  const Size made = add_flow(dim.bound, dim, 0);
  builder_.set_region(inside_);
  advance(region().flows.size() - 1, made + 1);
  builder_.set_region(outside_);
  return turns_[most] = made;
}

Value Loop::stack(const std::string& name, Value row, std::optional<int64_t> bound) {
  for (const Size& size : row.shape()) {
    if (!builder_.control().is_set_in(inside_, size)) continue;
    fail("the rows of ", quote(name), " are ", row.type(), ", which may differ from turn to turn");
  }
  return builder_.add(Op::Stacked, {row.dtype(), joined<Shape>({turns(name, bound)}, row.shape())},
                      {row}, ExitAttributes{inside_});
}

}  // namespace detc
