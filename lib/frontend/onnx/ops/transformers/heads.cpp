#include "frontend/onnx/ops/transformers/heads.h"

#include <cmath>

namespace detc::onnx {
namespace {

Term weights_of(Term masked, const Scoring& scoring) {
  if (!scoring.sinks) {
    return cast(emit("softmax", {scoring.precise ? cast(masked, DType::F64) : masked}),
                masked.dtype());
  }
  // The sink comes first, so that its place in the sum does not depend on the number of keys.
  const Term sinks = broadcast(along(cast(*scoring.sinks, masked.dtype()), 1, 4),
                               with_entry(masked.shape(), 3, 1));
  return slice_axis(emit("softmax", {concat({sinks, masked}, 3)}), 3, 1, masked.size(3) + 1);
}

/// A table's rows for each token, as (B, 1, T, pairs).
Term rows_for(Term table, std::optional<Term> positions, Term x, const Size& pairs) {
  const Term rows = positions ? take(table, *positions, 0) : table;
  expect_rank(rows, 3, 3, "the cache, with a row for each token,");
  x.draft().require(same_size(rows.size(2), pairs), "the caches need ", pairs, " columns, not ",
                    rows.size(2));
  return broadcast(unsqueeze(wide(rows), 1), {x.size(0), 1, x.size(2), pairs});
}

}  // namespace

Term split_heads(Term x, int64_t heads) {
  expect_rank(x, 3, 3, "an input");
  const Size depth =
      evenly(x.draft(), x.size(2), heads, cat(heads, " heads do not divide ", x.type()));
  return transpose(reshape(x, {x.size(0), x.size(1), heads, depth}), {0, 2, 1, 3});
}

Term join_heads(Term x) { return flatten_from(transpose(x, {0, 2, 1, 3}), 2); }

Term dot_in_groups(Term x, Term shared, int64_t inner) {
  const Size& groups = shared.size(1);
  const Size heads = evenly(x.draft(), x.size(1), groups,
                            cat(groups, " key heads do not divide ", x.size(1), " query heads"));
  const Term rows = reshape(x, {x.size(0), groups, heads * x.size(2), x.size(3)});
  const Term y = emit("dot", {rows, shared},
                      {{"lhs_batch", Dims{0, 1}},
                       {"rhs_batch", Dims{0, 1}},
                       {"lhs_contracting", Dims{3}},
                       {"rhs_contracting", Dims{inner}},
                       {"dtype", compute_dtype(x.dtype())}});
  return reshape(y, with_entry(x.shape(), 3, y.size(3)));
}

double default_scale(Term q) {
  return 1 / std::sqrt(static_cast<double>(max(q.size(3), 1).fixed()));
}

Scores scores_of(Term q, Term k, Masking masking, const Scoring& scoring) {
  const Term scaled = dot_in_groups(q, k, 3) * scoring.scale;
  const Term capped = scoring.cap > 0 ? tanh(scaled / scoring.cap) * scoring.cap : scaled;
  if (masking.causal) {
    masking.restrict(le(iota(q.draft(), k.size(2)), unsqueeze(iota(q.draft(), q.size(2)), 1)));
  }
  Term masked = masking.bias ? capped + *masking.bias : capped;
  if (masking.live) masked = select(*masking.live, masked, -INFINITY);
  expect_shape(masked, scaled.shape(), "the masked score");
  const Term weights = weights_of(masked, scoring);
  const Term dead = eq(reduce("reduce_max", masked, {3}, true), -INFINITY);
  return {scaled, capped, masked, select(dead, 0, weights)};
}

bool is_fused(Term q, Term v, const Masking& masking, const Scoring& scoring) {
  return !masking.bias && !scoring.sinks && scoring.cap == 0 && v.dtype() == q.dtype() &&
         (!scoring.precise || q.dtype() == DType::F64);
}

Attended attend(Term q, Term k, Term v, const Masking& masking, const Scoring& scoring,
                bool wants_scores) {
  if (!std::isfinite(scoring.scale) || scoring.cap < 0)
    fail("the scale is not finite, or the cap is negative");
  if (!is_fused(q, v, masking, scoring)) {
    const Scores scores = scores_of(q, k, masking, scoring);
    return {cast(dot_in_groups(cast(scores.weights, v.dtype()), v, 2), q.dtype()), scores};
  }
  std::optional<Scores> scores;
  if (wants_scores) scores = scores_of(q, k, masking, scoring);
  std::vector<Arg> operands = {q, k, v};
  if (masking.live) operands.emplace_back(*masking.live);
  return {emit("attention", operands, {{"scale", scoring.scale}, {"causal", masking.causal}}),
          scores};
}

Term rotated(Term x, const Angles& angles, const Size& width, bool interleaved) {
  const Size pairs =
      evenly(x.draft(), width, 2, cat("an odd number of elements cannot rotate: ", width));
  const Term turned = wide(slice_axis(x, 3, 0, width));
  const auto half = [&](int64_t which) {
    if (interleaved) return slice_axis(turned, 3, which, width, 2);
    return slice_axis(turned, 3, which * pairs, (which + 1) * pairs);
  };
  const Term a = half(0), b = half(1);
  const Term cos = rows_for(angles.cos, angles.positions, x, pairs);
  const Term sin = rows_for(angles.sin, angles.positions, x, pairs);
  const std::vector<Term> halves = {a * cos - b * sin, b * cos + a * sin};
  const Term y =
      cast(interleaved ? flatten_from(stack(halves, 4), 3) : concat(halves, 3), x.dtype());
  return width == x.size(3) ? y : concat({y, slice_axis(x, 3, width, x.size(3))}, 3);
}

}  // namespace detc::onnx
