#include "frontend/onnx/ops/transformers/self_attention.h"

#include <cfloat>

#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/ops/transformers/caches.h"
#include "frontend/onnx/ops/transformers/families.h"
#include "frontend/onnx/ops/transformers/heads.h"
#include "frontend/onnx/ops/transformers/inputs.h"

// ONNX Runtime's `Attention` and `MultiHeadAttention`.
namespace detc::onnx {
namespace {

/// A "mask_filter_value" of this or less leaves a key no weight.
constexpr float kExcludingFilter = -1e4F;
/// A sum with a filter of this or less keeps nothing of a score.
constexpr float kAbsorbingFilter = -1e9F;
constexpr double kRotaryBase = 1e4;

/// Where the new keys go among the slots of a cache.
struct Placement {
  /// The slot of the first, as an `i64` scalar.
  Term start;
  /// The cache keeps its size, so that it may have slots after the new keys.
  bool in_place = false;
  /// `start` is 0 in every run.
  bool is_first = false;
};

/// For `count` new keys. The past has its slots on its last axis but one.
Placement placement_of(const Site& site, const AttentionInputs& inputs, const Size& count) {
  Size room = inputs.past ? inputs.past->size(-2) : 0;
  if (!inputs.past_length) return {size_scalar(site.draft(), DType::I64, room), false, room == 0};
  if (!inputs.past) fail("it has \"past_sequence_length\" and no past");
  if (inputs.bias) room = min(room, inputs.bias->size(-1));
  if (inputs.mask && inputs.mask->rank() > 1) room = min(room, inputs.mask->size(-1));
  site.draft().require(count <= room,
                       "the cache, the mask or the bias has no room for the new keys");
  const Term length = checked(as_scalar(*inputs.past_length), 0, room - count + 1);
  return {cast(length, DType::I64), true, false};
}

Term appended(Term past, Term fresh, const Placement& placement) {
  const int64_t axis = fresh.rank() - 2;
  expect_shape(past, with_entry(fresh.shape(), axis, past.size(-2)), "the past");
  if (!placement.in_place) return concat({past, fresh}, axis);
  std::vector<Arg> args(fresh.rank() + 2, like(placement.start, 0));
  args[0] = past;
  args[1] = fresh;
  args[2 + axis] = placement.start;
  return emit("dynamic_update_slice", args);
}

/// The slot of each query's own key, as (T, 1).
Term query_slots(Term q, const Placement& placement) {
  return unsqueeze(iota(q.draft(), q.size(2)), 1) + placement.start;
}

/// A mask of rank 1: the end of each row's keys, and then perhaps their starts.
Term between_ends(Term mask, const Size& batch, Term keys) {
  const auto part = [&](int64_t i) {
    return reshape(cast(slice_axis(mask, 0, i * batch, (i + 1) * batch), DType::I64),
                   {batch, 1, 1, 1});
  };
  const bool has_starts = mask.size(0) == 2 * batch;
  // The longest form goes on with offsets, which follow from the ends.
  if (!has_starts && mask.size(0) != 3 * batch + 2) expect_shape(mask, {batch}, "the mask");
  const Term before_end = lt(keys, part(0));
  return has_starts ? before_end & ge(keys, part(1)) : before_end;
}

/// Any form of mask, as `bool`s that broadcast to the scores and have a column for each slot.
Term unpadded_keys(Term mask, Term q, const Size& slots, const Placement& placement) {
  if (!is_integer(mask.dtype())) fail("the mask needs integers, not ", mask.dtype());
  expect_rank(mask, 1, 4, "the mask");
  const Size &batch = q.size(0), &queries = q.size(2);
  if (mask.rank() == 1) return between_ends(mask, batch, iota(q.draft(), slots));
  if (mask.rank() == 4) {
    expect_shape(mask, {batch, 1, mask.size(3), mask.size(3)}, "the mask");
    const Term rows = checked(reshape(query_slots(q, placement), {queries}), 0, mask.size(2));
    return gt(for_slots(take(mask, rows, 2), slots), 0);
  }
  const Size rows = mask.size(0) == 1 ? 1 : batch;
  if (mask.rank() == 2 && mask.size(1) == 1 && !placement.in_place) {
    mask = broadcast(mask, {mask.size(0), slots});
  }
  if (placement.in_place) mask = for_slots(mask, slots);
  expect_shape(mask, mask.rank() == 2 ? Shape{rows, slots} : Shape{rows, queries, slots},
               "the mask");
  return gt(reshape(mask, {rows, 1, mask.rank() == 2 ? 1 : queries, slots}), 0);
}

/// The keys that the queries may see by their positions alone.
Masking by_position(const Site& site, Term q, const Size& slots, const Placement& placement,
                    const Size& new_keys) {
  Masking masking;
  const Term keys = iota(site.draft(), slots);
  if (site.flag("unidirectional") && q.size(2) != 1) {
    const Size gap = max(new_keys - q.size(2), q.size(2) - new_keys);
    site.draft().require(min(gap, q.size(2) - 1) <= 0,
                         "\"unidirectional\" needs one query, or one for each new key");
    masking.causal = placement.is_first && gap == 0;
    if (!masking.causal)
      masking.restrict(le(keys, query_slots(q, placement) + (new_keys - q.size(2))));
  } else if (placement.in_place) {
    masking.restrict(lt(keys, placement.start + new_keys));
  }
  return masking;
}

/// ONNX Runtime adds the filter to the scores of padding. So a query that sees nothing but padding
/// weighs that as it would without a mask, or evenly if the filter absorbs the scores.
void exclude_padding(Term unpadded, double filter, Masking& masking, Term& q) {
  Term seen = masking.live ? unpadded & *masking.live : unpadded;
  if (masking.causal) {
    const Term keys = iota(q.draft(), unpadded.size(3));
    seen = seen & le(keys, unsqueeze(iota(q.draft(), q.size(2)), 1));
  }
  const Term is_blind = emit("not", {reduce("any", seen, {3}, true)});
  masking.restrict(unpadded | is_blind);
  if (filter <= kAbsorbingFilter) q = select(is_blind, 0, q);
}

void add_filter(Term unpadded, double filter, DType dtype, Masking& masking) {
  const Term added = select(unpadded, 0, scalar(unpadded.draft(), compute_dtype(dtype), filter));
  masking.bias = masking.bias ? *masking.bias + added : added;
}

/// Gives the output, and the masked scores if they are wanted. `heads` has the whole cache.
std::vector<Term> attend_masked(const Site& site, Heads heads, const AttentionInputs& inputs,
                                const Placement& placement, const Size& new_keys,
                                bool wants_scores) {
  auto& [q, k, v] = heads;
  const Size slots = k.size(2);
  const Scoring scoring = {scale_of(site, q)};
  Masking masking = by_position(site, q, slots, placement, new_keys);
  if (inputs.bias) {
    const Term bias = score_bias(*inputs.bias, q);
    if (!placement.in_place)
      expect_shape(bias, with_entry(bias.shape(), 3, slots), "\"attention_bias\"");
    masking.bias = for_slots(bias, slots);
  }
  const Term given_q = q;
  Masking added = masking;
  if (inputs.mask) {
    const Term unpadded = unpadded_keys(*inputs.mask, q, slots, placement);
    const double filter = site.real("mask_filter_value", kExcludingFilter);
    add_filter(unpadded, filter, q.dtype(), added);
    if (inputs.bias || filter > kExcludingFilter) {
      masking = added;
    } else {
      exclude_padding(unpadded, filter, masking, q);
    }
  }
  if (placement.in_place && !is_fused(q, v, masking, scoring))
    v = without_stale(v, placement.start + new_keys);
  std::vector<Term> outputs = {join_heads(attend(q, k, v, masking, scoring).values)};
  if (wants_scores) {
    if (placement.in_place) fail("the output \"qk\" is not supported with a shared buffer");
    const Term scores = scores_of(given_q, k, added, scoring).masked;
    outputs.push_back(cast(maximum(scores, -FLT_MAX), q.dtype()));
  }
  return outputs;
}

/// Cuts the last axis into Q, K and V.
Heads in_three(Term x, const Shape& widths) {
  expect_shape(x, with_entry(x.shape(), x.rank() - 1, widths[0] + widths[1] + widths[2]),
               "what holds Q, K and V");
  const Size k_end = widths[0] + widths[1];
  return {slice_axis(x, -1, 0, widths[0]), slice_axis(x, -1, widths[0], k_end),
          slice_axis(x, -1, k_end, k_end + widths[2])};
}

Shape widths_of(const Site& site, Term qkv) {
  const Dims widths = site.integers("qkv_hidden_sizes", Dims());
  if (widths.empty()) {
    return Shape(3, evenly(site.draft(), qkv.size(2), 3, "3 does not divide the weights' width"));
  }
  if (widths.size() != 3) fail("\"qkv_hidden_sizes\" needs 3 entries, not ", widths.size());
  return widths;
}

/// The angles of GPT-NeoX.
Angles angles_at(Term positions, int64_t width) {
  const Term pairs = iota(positions.draft(), width / 2, DType::F64);
  const Term rates = cast(emit("pow", {kRotaryBase, pairs * -2 / width}), DType::F32);
  const Term angles = unsqueeze(cast(positions, DType::F32) * rates, 0);
  return {emit("cos", {angles}), emit("sin", {angles})};
}

Outputs lower_attention(const Site& site) {
  expect_rank(site[0], 3, 3, "the input");
  expect_rank(site[1], 2, 2, "\"weights\"");
  const DType dtype = site[0].dtype();
  const Term product = emit("matmul", {site[0], site[1]}, {{"dtype", compute_dtype(dtype)}});
  return attend_projected(site, cast(with_row_bias(product, site.optional(2)), dtype),
                          {site.optional(3), site.optional(4), site.optional(5), site.optional(6)});
}

/// One of `parts` tensors that are packed as (B, T, heads, parts, D), as (B, T, heads · D).
Term unpacked(Term x, int64_t heads, int64_t parts, int64_t part) {
  expect_shape(x, {x.size(0), x.size(1), heads, parts, x.size(-1)}, "the packed input");
  return flatten_from(element_of(x, 3, part), 2);
}

/// Q, K and V of a `MultiHeadAttention` in heads, with its bias added.
Heads read_heads(const Site& site) {
  const int64_t count = site.integer("num_heads");
  Heads x = {site[0]};
  if (x.q.rank() == 5) {
    if (site.has_input(1) || site.has_input(2)) fail("it has a packed query, and a key or a value");
    x = {unpacked(x.q, count, 3, 0), unpacked(x.q, count, 3, 1), unpacked(x.q, count, 3, 2)};
  } else if (site[1].rank() == 5) {
    if (site.has_input(2)) fail("it has a packed key, and a value");
    x = {x.q, unpacked(site[1], count, 2, 0), unpacked(site[1], count, 2, 1)};
  } else {
    x = {x.q, site[1], site[2]};
  }
  // Keys and values that come in heads are a cache, and have their bias already.
  const bool is_cached = x.k.rank() == 4;
  if (is_cached) {
    expect_shape(x.k, with_entry(x.k.shape(), 1, count), "the key");
    expect_shape(x.v, with_entry(x.k.shape(), 3, x.v.size(-1)), "the value");
  }
  if (site.has_input(3)) {
    expect_rank(site[3], 1, 1, "the bias");
    const Size& width = x.q.size(-1);
    const Heads bias = in_three(site[3], {width, width, x.v.size(-1) * (is_cached ? count : 1)});
    const auto add = [](Term a, Term b) { return cast(with_row_bias(a, b), a.dtype()); };
    x = {add(x.q, bias.q), is_cached ? x.k : add(x.k, bias.k), is_cached ? x.v : add(x.v, bias.v)};
  }
  if (is_cached) return {split_heads(x.q, count), x.k, x.v};
  return {split_heads(x.q, count), split_heads(x.k, count), split_heads(x.v, count)};
}

Outputs lower_multi_head_attention(const Site& site) {
  refuse_input(site, 9, "cache_indirection");
  Heads heads = read_heads(site);
  const Size new_keys = heads.k.size(2);
  const AttentionInputs inputs = {.mask = site.optional(4),
                                  .past = site.optional(6),
                                  .bias = site.optional(5),
                                  .past_length = site.optional(8)};
  const Placement placement = placement_of(site, inputs, new_keys);
  if (site.has_input(6) || site.has_input(7)) {
    heads.k = appended(site[6], heads.k, placement);
    heads.v = appended(site[7], heads.v, placement);
  }
  std::vector<Term> outputs =
      attend_masked(site, heads, inputs, placement, new_keys, site.wants(3));
  outputs.insert(outputs.begin() + 1, {heads.k, heads.v});
  return outputs;
}

}  // namespace

Outputs attend_projected(const Site& site, Term qkv, const AttentionInputs& inputs) {
  expect_rank(qkv, 3, 3, "the projected input");
  const int64_t count = site.integer("num_heads");
  Heads heads = in_three(qkv, widths_of(site, qkv));
  auto& [q, k, v] = heads;
  for (Term* x : {&q, &k, &v}) *x = split_heads(*x, count);
  const bool shares = site.flag("past_present_share_buffer") && inputs.past;
  if (shares && !inputs.past_length) fail("a shared buffer needs \"past_sequence_length\"");
  AttentionInputs placed = inputs;
  if (!shares) placed.past_length.reset();
  const Placement placement = placement_of(site, placed, qkv.size(1));
  if (site.flag("do_rotary")) {
    const int64_t given = site.integer("rotary_embedding_dim", 0);
    const int64_t width = given != 0 ? given : q.size(3).fixed();
    const Angles angles = angles_at(query_slots(q, placement), width);
    for (Term* x : {&q, &k}) *x = rotated(*x, angles, width, false);
  }
  std::optional<Term> present;
  if (inputs.past || site.wants(1)) present = stack({k, v}, 0);
  if (inputs.past) {
    present = appended(*inputs.past, *present, placement);
    k = element_of(*present, 0, 0);
    v = element_of(*present, 0, 1);
  }
  std::vector<Term> outputs = attend_masked(site, heads, inputs, placement, qkv.size(1), false);
  if (present) outputs.push_back(*present);
  return outputs;
}

std::vector<OnnxOp> self_attention_ops() {
  return in_domain(kMicrosoft,
                   {{"Attention", 7,
                     "do_rotary mask_filter_value num_heads past_present_share_buffer "
                     "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
                     lower_attention},
                    {"MultiHeadAttention", 10, "mask_filter_value num_heads scale unidirectional",
                     lower_multi_head_attention}});
}

}  // namespace detc::onnx
