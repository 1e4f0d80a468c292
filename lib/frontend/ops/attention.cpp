#include <cmath>

#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "frontend/ops/precision.h"

namespace detc {
namespace {

void check_operands(const Dims& q, const Dims& k, const Dims& v) {
  if (q.size() != 4 || k.size() != 4 || v.size() != 4) {
    fail("attention takes q [B, H, T, D], k [B, Hkv, S, D] and v [B, Hkv, S, Dv], all of rank 4");
  }
  const auto check_same = [](std::string_view what, int64_t a, int64_t b) {
    if (a != b) fail(what, " differ: ", a, " and ", b);
  };
  check_same("the batch sizes of q and k", q[0], k[0]);
  check_same("the batch sizes of k and v", k[0], v[0]);
  check_same("the head counts of k and v", k[1], v[1]);
  check_same("the lengths of k and v", k[2], v[2]);
  check_same("the last sizes of q and k", q[3], k[3]);
  if (q[1] != 0 && (k[1] == 0 || q[1] % k[1] != 0)) {
    fail("the ", q[1], " heads of q are not a multiple of the ", k[1], " of k and v",
         hint("the heads are axis 1, and the positions axis 2"));
  }
}

/// In rank 4, with its sizes of 1 kept.
Value checked_mask(Value mask, const Dims& scores) {
  const Dims shape = joined(Dims(std::max<int64_t>(4 - mask.rank(), 0), 1), mask.shape());
  if (!std::ranges::equal(shape, scores, [](int64_t a, int64_t b) { return a == 1 || a == b; })) {
    fail("the mask's shape [", join(mask.shape()), "] does not broadcast to [B, H, T, S] = [",
         join(scores), ']');
  }
  return reshape(mask, shape);
}

Results lower_attention(const Call& call) {
  Builder& builder = call.builder();
  const Dims &q = call[0].shape(), &k = call[1].shape(), &v = call[2].shape();
  check_operands(q, k, v);
  const TensorType type{call[0].dtype(), with_entry(q, 3, v[3])};
  check_elements(type.shape);

  std::vector<Value> operands = {dot_operand(call[0]), dot_operand(call[1]), dot_operand(call[2])};
  if (call.operands().size() > 3) operands.push_back(checked_mask(call[3], with_entry(q, 3, k[2])));
  if (type.elements() == 0 || k[2] == 0) return builder.splat(type, 0);
  // With no depth every score is 0.
  const int64_t depth = std::max<int64_t>(q[3], 1);
  for (size_t i = 0; i < 2 && q[3] == 0; ++i) {
    operands[i] = builder.splat({operands[i].dtype(), with_entry(call[i].shape(), 3, depth)}, 0);
  }
  const AttentionAttributes attributes{
      call.has("scale") ? call.get<double>("scale") : 1 / std::sqrt(double(depth)),
      call.get<bool>("causal"),
      is_half(operands[0].dtype()) ? builder.precision().profile : Profile::Portable};
  return builder.add(Op::Attention, type, operands, attributes);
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
