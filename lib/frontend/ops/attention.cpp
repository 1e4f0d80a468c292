#include <cmath>

#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"
#include "frontend/ops/half/precision.h"
#include "frontend/ops/limits.h"

namespace detc {
namespace {

/// The sizes that the operands share: B, H, Hkv, T, S, D and Dv.
struct Sizes {
  Size batch, heads, key_heads, queries, keys, depth, columns;
};

Sizes shared_sizes(const Call& call) {
  const Shape &q = call[0].shape(), &k = call[1].shape(), &v = call[2].shape();
  if (q.size() != 4 || k.size() != 4 || v.size() != 4) {
    fail("attention takes q [B, H, T, D], k [B, Hkv, S, D] and v [B, Hkv, S, Dv], all of rank 4");
  }
  const auto same = [&](std::string_view what, const Size& a, const Size& b) {
    return equated(call.builder(), a, b, [&] { return cat(what, " differ: ", a, " and ", b); });
  };
  const Size batch = same("the batch sizes of q and k", q[0], k[0]);
  Sizes sizes{.batch = same("the batch sizes of k and v", batch, v[0]),
              .key_heads = same("the head counts of k and v", k[1], v[1]),
              .queries = q[2],
              .keys = same("the lengths of k and v", k[2], v[2]),
              .depth = same("the last sizes of q and k", q[3], k[3]),
              .columns = v[3]};
  sizes.heads = sizes.key_heads == 0 ? 0 : q[1] / sizes.key_heads * sizes.key_heads;
  call.require(same_size(q[1], sizes.heads), "the ", q[1], " heads of q are not a multiple of the ",
               k[1], " of k and v", hint("the heads are axis 1, and the positions axis 2"));
  return sizes;
}

/// In rank 4, with its sizes of 1 kept.
Value checked_mask(Value mask, Shape scores) {
  std::string reason = cat("the mask's shape [", join(mask.shape()),
                           "] does not broadcast to [B, H, T, S] = [", join(scores), ']');
  if (mask.rank() > 4) fail(reason);
  mask = reshape(mask, joined(Shape(4 - mask.rank(), 1), mask.shape()));
  for (int axis = 0; axis < 4; ++axis) {
    if (mask.shape()[axis] == 1) scores[axis] = 1;
  }
  return required_as(mask, scores, [&] { return reason; });
}

double scale_of(const Call& call, const Size& depth) {
  if (call.has("scale")) return call.get<double>("scale");
  try {
    return 1 / std::sqrt(double(depth.fixed()));
  } catch (const Error& error) {
    fail(error.what(), hint("with a \"scale\", the last size of q and k may be a range"));
  }
}

Results lower_attention(const Call& call) {
  Builder& builder = call.builder();
  const auto [batch, heads, key_heads, queries, keys, depth, columns] = shared_sizes(call);
  const ValueType type{call[0].dtype(), {batch, heads, queries, columns}};
  const Shape result = with_entry(type.shape, 1, call[0].shape()[1]);
  check_elements(result);

  const auto operand = [&](size_t i, const Shape& shape) {
    return dot_operand(required_as(call[i], shape, [] { return "the batch sizes differ"; }));
  };
  std::vector<Value> operands = {operand(0, {batch, heads, queries, depth}),
                                 operand(1, {batch, key_heads, keys, depth}),
                                 operand(2, {batch, key_heads, keys, columns})};
  if (call.operands().size() > 3) {
    operands.push_back(checked_mask(call[3], {batch, heads, queries, keys}));
  }
  if (is_empty(type.shape) || is_empty({keys})) return builder.splat({type.dtype, result}, 0);
  // With no depth every score is 0.
  const Size padded_depth = max(depth, 1);
  for (size_t i = 0; i < 2; ++i) operands[i] = pad_axis(operands[i], 3, padded_depth, 0);
  const AttentionAttributes attributes{
      scale_of(call, padded_depth), call.get<bool>("causal"),
      is_half(operands[0].dtype()) ? builder.precision().profile : Profile::Portable};
  return conform(builder.add(Op::Attention, type, operands, attributes), result);
}

}  // namespace

std::vector<OpSpec> attention_ops() {
  return {
      {"attention",
       Domain::Floats,
       {{"q"}, {"k"}, {"v"}, {.name = "mask", .role = Role::Condition, .optional = true}},
       {defaulted("scale", AttributeKind::Real), defaulted("causal", AttributeKind::Flag, false)},
       lower_attention}};
}

}  // namespace detc
