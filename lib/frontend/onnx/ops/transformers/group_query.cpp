#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/found/measures.h"
#include "frontend/onnx/ops/transformers/caches.h"
#include "frontend/onnx/ops/transformers/families.h"
#include "frontend/onnx/ops/transformers/heads.h"
#include "frontend/onnx/ops/transformers/inputs.h"

// ONNX Runtime's `GroupQueryAttention`. Each row of the batch fills its cache from slot 0 to a
// length of its own, and its new tokens are the last of those.
namespace detc::onnx {
namespace {

/// The places of its inputs.
enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastSlots,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
  kInputCount,
};

void refuse_other_caches(const Site& site) {
  refuse_input(site, kKeyScale, "k_scale");
  refuse_input(site, kValueScale, "v_scale");
  site.choice("k_quant_type", {"NONE"});
  site.choice("v_quant_type", {"NONE"});
  for (const char* name : {"kv_cache_bit_width", "sliding_window_cache"}) {
    if (site.flag(name)) fail("the attribute ", quote(name), " must be 0");
  }
}

Heads read_heads(const Site& site) {
  const int64_t heads = site.integer("num_heads"), key_heads = site.integer("kv_num_heads");
  if (site.has_input(kKey) || site.has_input(kValue)) {
    return {split_heads(site[kQuery], heads), split_heads(site[kKey], key_heads),
            split_heads(site[kValue], key_heads)};
  }
  const int64_t k_end = heads + key_heads;
  const Term all = split_heads(site[kQuery], k_end + key_heads);
  return {slice_axis(all, 1, 0, heads), slice_axis(all, 1, heads, k_end),
          slice_axis(all, 1, k_end, k_end + key_heads)};
}

Term normalised(const Site& site, Term x, Input weights, std::string_view epsilon) {
  expect_shape(site[weights], {x.size(3)}, "the weight of a norm");
  const std::string_view name = site.has(epsilon) ? epsilon : "qk_norm_epsilon";
  return emit("rms_norm", {x, site[weights]}, {{"epsilon", site.real(name, 1e-6F)}});
}

/// How the caches are filled.
struct Filling {
  /// Of the past and of the present.
  Size old_slots, slots;
  /// For each row, as `i64`: the slot of its first new token, and the end of its last.
  Term starts, ends;
};

/// "total_sequence_length", or the past's size if that is known to be no less.
Size total_length(const Site& site, const Size& old_slots, const Size& new_keys) {
  const Amount total = single_amount(site, kTotalLength);
  if (total.formula() == nullptr) {
    const std::optional<Size> most = measures(site).extent(total).most;
    if (most && surely(*most <= old_slots)) return old_slots;
  }
  return measures(site).size(total, {0, old_slots + new_keys});
}

Term per_row(const Site& site, Input input, const Size& batch, std::string_view name) {
  site.draft().require(same_size(site[input].elements(), batch), quote(name), " is ",
                       site[input].type(), ", and needs an element for each row of the batch");
  return reshape(site[input], {batch});
}

Filling read_filling(const Site& site, const Heads& heads) {
  const Size &batch = heads.q.size(0), &queries = heads.q.size(2), &new_keys = heads.k.size(2);
  Filling filling = {site.has_input(kPastKey) ? site[kPastKey].size(2) : 0};
  const Size total = total_length(site, filling.old_slots, new_keys);
  filling.slots = max(total, filling.old_slots);
  site.draft().require(new_keys <= filling.slots,
                       "\"total_sequence_length\" is less than the number of new keys");

  Size limit = min(total, filling.old_slots + new_keys);
  if (site.flag("do_rotary") && !site.has_input(kPositions)) limit = min(limit, site[kCos].size(0));
  if (site.has_input(kBias)) limit = min(limit, site[kBias].size(-1));
  const Term last = checked(per_row(site, kLastSlots, batch, "seqlens_k"), -1, limit);
  filling.ends = cast(last, DType::I64) + 1;
  if (site.has_input(kQueryLengths)) {
    const Term counts =
        checked(per_row(site, kQueryLengths, batch, "query_seqlens"), 0, queries + 1);
    filling.starts = checked(filling.ends - cast(counts, DType::I64), 0,
                             min(filling.old_slots, filling.slots - new_keys) + 1);
  } else {
    // A first prompt may be padded on the right.
    filling.starts = maximum(filling.ends - queries, 0);
  }
  return filling;
}

/// The present, which is the past with the new tokens written at each row's start.
Term stored(const Site& site, Input input, Term fresh, const Filling& filling) {
  const Shape none(4, 0);
  if (!site.has_input(kPastKey) && !site.has_input(kPastValue))
    return pad(fresh, 0, none, with_entry(none, 2, filling.slots - fresh.size(2)));
  Term cache = site[input];
  expect_shape(cache, with_entry(fresh.shape(), 2, filling.old_slots), "the past");
  if (filling.slots != filling.old_slots) {
    // A cache that grows is a copy anyway, which leaves out what the unfilled slots held.
    const Term grows = holds(site.draft(), filling.slots > filling.old_slots);
    cache = without_stale(cache, select(grows, filling.ends, filling.old_slots));
    cache = pad(cache, 0, none, with_entry(none, 2, filling.slots - filling.old_slots));
  }
  return emit("scatter", {cache, filling.starts, fresh},
              {{"combine", Combine::Set},
               {"index_vector_dim", int64_t{1}},
               {"update_window_dims", Dims{1, 2, 3}},
               {"scatter_dims_to_operand_dims", Dims{2}},
               {"input_batching_dims", Dims{0}},
               {"scatter_indices_batching_dims", Dims{0}}});
}

/// `slots` has the slot of each new token, as (B, T).
void rotate(const Site& site, Heads& heads, Term slots) {
  const Term cos = site[kCos];
  expect_rank(cos, 2, 2, "\"cos_cache\"");
  expect_shape(site[kSin], cos.shape(), "\"sin_cache\"");
  Angles angles = {cos, site[kSin], slots};
  if (site.has_input(kPositions)) {
    expect_shape(site[kPositions], slots.shape(), "\"position_ids\"");
    angles.positions = checked(site[kPositions], 0, cos.size(0));
  }
  const bool interleaved = site.flag("rotary_interleaved");
  heads.q = rotated(heads.q, angles, 2 * cos.size(1), interleaved);
  // Without new keys, a layer reads a cache that another has filled.
  angles.positions = slice_axis(*angles.positions, 1, 0, heads.k.size(2));
  heads.k = rotated(heads.k, angles, 2 * cos.size(1), interleaved);
}

/// `own` has the slot of each new token, as (B, T). Padding sees what its row's last token sees.
Masking read_masking(const Site& site, Term q, Term own, const Filling& filling) {
  const bool causal = site.flag("causal", true);
  const Term last = unsqueeze(filling.ends - 1, 1);
  const Term newest =
      causal ? reshape(minimum(own, last), {q.size(0), 1, q.size(2), 1}) : along(last, 0, 4);
  const Term keys = iota(site.draft(), filling.slots);
  Masking masking = {le(keys, newest)};
  if (const int64_t window = site.integer("local_window_size", -1); window != -1) {
    if (window < 1 || !causal)
      fail("\"local_window_size\" must be -1, or positive with \"causal\"");
    masking.restrict(gt(keys, newest - window));
  }
  if (site.has_input(kBias)) masking.bias = for_slots(score_bias(site[kBias], q), filling.slots);
  return masking;
}

Scoring read_scoring(const Site& site, Term q) {
  Scoring scoring = {scale_of(site, q), site.real("softcap", 0)};
  if (site.has_input(kSinks)) {
    expect_shape(site[kSinks], {q.size(1)}, "\"head_sink\"");
    scoring.sinks = site[kSinks];
  } else if (site.integer("smooth_softmax", 0) == 1) {
    scoring.sinks = filled(site.draft(), {q.dtype(), {q.size(1)}}, 0);
  }
  return scoring;
}

/// The output "output_qk", in which a key that is not seen has 0.
Term shown_scores(const Site& site, const Scores& scores, const Masking& masking) {
  const int64_t stage = site.integer("qk_output", 0);
  if (stage != 1 && stage != 2) fail("the output \"output_qk\" needs a \"qk_output\" of 1 or 2");
  const Term shown = stage == 1 ? select(masking.live.value(), scores.masked, 0) : scores.weights;
  return cast(for_slots(shown, found_size(site, kTotalLength, {0, shown.size(3)})),
              site[kQuery].dtype());
}

Outputs lower_group_query_attention(const Site& site) {
  refuse_other_caches(site);
  Heads heads = read_heads(site);
  auto& [q, k, v] = heads;
  const Size queries = q.size(2);
  site.draft().require(same_size(k.size(2), k.size(2) == 0 ? 0 : queries),
                       "it needs a new key for each query, or none");
  if (site.has_input(kQueryNorm) || site.has_input(kKeyNorm)) {
    q = normalised(site, q, kQueryNorm, "q_norm_epsilon");
    k = normalised(site, k, kKeyNorm, "k_norm_epsilon");
  }
  const Filling filling = read_filling(site, heads);
  const Term own = unsqueeze(filling.starts, 1) + iota(site.draft(), queries);
  if (site.flag("do_rotary")) rotate(site, heads, own);
  k = stored(site, kPastKey, k, filling);
  v = stored(site, kPastValue, v, filling);

  const Masking masking = read_masking(site, q, own, filling);
  const Scoring scoring = read_scoring(site, q);
  const Term values = is_fused(q, v, masking, scoring) ? v : without_stale(v, filling.ends);
  const auto [y, scores] = attend(q, k, values, masking, scoring, site.wants(3));
  std::vector<Term> outputs = {join_heads(y), k, v};
  if (scores && site.wants(3)) outputs.push_back(shown_scores(site, *scores, masking));
  return outputs;
}

}  // namespace

std::vector<OnnxOp> group_query_ops() {
  return in_domain(
      kMicrosoft,
      {{"GroupQueryAttention", kInputCount,
        "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "
        "local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved "
        "scale sliding_window_cache smooth_softmax softcap v_quant_type",
        lower_group_query_attention}});
}

}  // namespace detc::onnx
