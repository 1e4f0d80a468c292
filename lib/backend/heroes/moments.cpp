#include "backend/heroes/moments.h"

namespace detc {
namespace {

/// What Chan's formula needs of two counts.
struct Weights {
  Reg share;
  Reg cross;
  /// Whether the second count is above 0.
  Reg takes;
};

Weights weights_of(const Frame& frame, const Size& a, const Size& b, DType dtype) {
  const auto rounded = [&](const Size& count) {
    return count.is_fixed() ? constant(dtype, count.fixed()) : convert(frame.value(count), dtype);
  };
  const Reg share = rounded(b) * (1 / rounded(max(a + b, 1)));
  return {share, rounded(a) * share, frame.value(b) > 0};
}

Moments choose(Reg condition, const Moments& a, const Moments& b) {
  if (!condition.defined()) return a;
  return {select(condition, a.squares, b.squares), select(condition, a.mean, b.mean)};
}

Weights choose(const Frame& frame, const Bound& bound, const Weights& a, const Weights& b) {
  if (const std::optional<bool> known = bound.known()) return *known ? a : b;
  const Reg holds = frame.holds(bound);
  const auto either = [&](Reg x, Reg y) {
    return x.value() == y.value() ? x : select(holds, x, y);
  };
  return {either(a.share, b.share), either(a.cross, b.cross), either(a.takes, b.takes)};
}

Moments merged(const Moments& a, const Moments& b, const Weights& weights) {
  const Reg gap = b.mean - a.mean;
  const Moments both{fma(gap * weights.cross, gap, a.squares + b.squares),
                     fma(gap, weights.share, a.mean)};
  return choose(weights.takes, both, a);
}

/// 1 / (step + 1), for a step below 32.
Reg reciprocal(const Frame& frame, const Index& step, DType dtype) {
  if (step.is_constant() && step.constant().is_fixed()) {
    return 1 / constant(dtype, step.constant().fixed() + 1);
  }
  return frame.primitives().step_reciprocal(frame, step, dtype);
}

/// Of a block's `count` elements, those of the terms `first`, `first + stride` and so on.
Size count_in_lanes(const Size& count, int64_t unit, const Size& first, int64_t stride) {
  const Size rounds = count / unit / stride;
  return rounds * unit + clamp(count - (rounds * stride + first) * unit, 0, unit);
}

/// The lanes before the one where the block's last round ends have equal counts, as do those after.
Weights lane_weights(const Tally& tally, const Size& count, const Index& lane, int half,
                     DType dtype) {
  const auto at = [&](const Size& j) {
    return weights_of(*tally.frame, count_in_lanes(count, tally.unit, j, 2 * half),
                      count_in_lanes(count, tally.unit, j + half, 2 * half), dtype);
  };
  const Size end = count / tally.unit % half;
  const Weights from_end = choose(*tally.frame, {lane, end + 1}, at(end), at(half - 1));
  return choose(*tally.frame, {lane, end}, at(0), from_end);
}

}  // namespace

Moments take_moments(const Moments& state, const Moments& next, const Tally& tally,
                     const Index& term) {
  const Frame& frame = *tally.frame;
  const DType dtype = state.mean.dtype();
  const Index step = term / kLanes;
  const Index number = tally.block * kLaneBlock + term;
  const Size terms = ceil_div(tally.total, tally.unit);
  const Reg share = reciprocal(frame, step, dtype);
  if (tally.unit == 1) {
    const Reg x = next.mean;
    const Reg deviation = x - state.mean;
    const Reg mean = fma(deviation, share, state.mean);
    return choose(frame.holds({number, terms}), {fma(deviation, x - mean, state.squares), mean},
                  state);
  }
  // The unit is a power of two, so it changes no rounding.
  const Reg taken = convert(frame.value(step, DType::I32), dtype) * tally.unit;
  const Size last = terms - 1;
  const Weights weights =
      choose(frame, {number, last}, {share, taken * share, constant(DType::Bool, true)},
             weights_of(frame, last % kLaneBlock / kLanes * tally.unit,
                        tally.total - last * tally.unit, dtype));
  const Moments joined = choose(frame.holds(equals(step, 0)), next, merged(state, next, weights));
  return choose(frame.holds({number, terms}), joined, state);
}

Moments join_moments(const Moments& a, const Moments& b, const Tally& tally, const Index& lane,
                     int half) {
  const DType dtype = a.mean.dtype();
  const Size whole_blocks = tally.total / tally.unit / kLaneBlock;
  const Size rest = tally.total - whole_blocks * kLaneBlock * tally.unit;
  const Weights last = lane_weights(tally, rest, lane, half, dtype);
  if (whole_blocks == 0) return merged(a, b, last);
  const Weights whole = lane_weights(tally, kLaneBlock * tally.unit, lane, half, dtype);
  return merged(a, b, choose(*tally.frame, {tally.block, whole_blocks}, whole, last));
}

}  // namespace detc
