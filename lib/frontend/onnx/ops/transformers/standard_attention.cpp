#include <cmath>

#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/ops/table.h"
#include "frontend/onnx/ops/transformers/heads.h"

namespace detc::onnx {
namespace {

Term in_heads(const Site& site, size_t input, std::string_view count) {
  const Term x = site[input];
  if (site[0].rank() == 3) return split_heads(x, site.integer(count));
  expect_rank(x, 4, 4, "an input");
  if (site.has(count)) {
    site.draft().require(same_size(site.integer(count), x.size(1)), quote(count),
                         " is not that of ", x.type());
  }
  return x;
}

void read_mask(const Site& site, const Size& keys, Masking& masking) {
  Term mask = site[3];
  const bool logical = mask.dtype() == DType::Bool;
  if (!logical) mask = cast(mask, compute_dtype(site[0].dtype()));
  // From opset 24 on, every short last axis is padded, even one of size 1.
  const bool broadcasts = mask.rank() == 0 || (site.opset() < 24 && mask.size(-1) == 1);
  if (!broadcasts && maybe(mask.size(-1) < keys)) {
    const Size& length = mask.size(-1);
    site.draft().require(length <= keys, "the mask is longer than the keys");
    if (site.opset() < 24 && !length.is_fixed()) {
      site.draft().require(length >= min(keys, 2), "a mask's last axis is a range, and has size 1");
    }
    const Shape none(mask.rank(), 0);
    mask =
        pad(mask, logical ? 0 : -INFINITY, none, with_entry(none, mask.rank() - 1, keys - length));
  }
  (logical ? masking.live : masking.bias) = mask;
}

Masking read_masking(const Site& site, Term q, Term k) {
  Masking masking;
  if (site.has_input(3)) read_mask(site, k.size(2), masking);
  const Term key = iota(site.draft(), k.size(2));
  Term query = unsqueeze(iota(site.draft(), q.size(2)), 1);
  const Size past = site.has_input(4) ? site[4].size(2) : 0;
  if (past != 0) query = query + past;
  if (site.has_input(6)) {
    if (site.has_input(4)) fail("it has both a past and \"nonpad_kv_seqlen\"");
    const Term lengths = reshape(checked(site[6], 0, k.size(2) + 1), {q.size(0), 1, 1, 1});
    masking.restrict(lt(key, lengths));
    query = query + (lengths - q.size(2));
  }
  masking.causal = site.flag("is_causal") && past == 0 && !site.has_input(6);
  if (site.flag("is_causal") && !masking.causal) masking.restrict(le(key, query));
  const int64_t left = site.integer("left_window_size", -1);
  const int64_t right = site.integer("right_window_size", -1);
  if (left < -1 || right < -1) fail("a window's size is below -1");
  if (left >= 0) masking.restrict(ge(key, query - left));
  if (right >= 0) masking.restrict(le(key, query + right));
  return masking;
}

Outputs lower_attention(const Site& site) {
  const Term q = in_heads(site, 0, "q_num_heads");
  Term k = in_heads(site, 1, "kv_num_heads");
  Term v = in_heads(site, 2, "kv_num_heads");
  if (site.has_input(4) || site.has_input(5)) {
    k = concat({site[4], k}, 2);
    v = concat({site[5], v}, 2);
  }
  const Masking masking = read_masking(site, q, k);
  const Scoring scoring = {site.has("scale") ? site.real("scale", 1) : default_scale(q),
                           site.real("softcap", 0),
                           site.dtype("softmax_precision", DType::F32) == DType::F64};
  const auto [y, scores] = attend(q, k, v, masking, scoring, site.wants(3));
  std::vector<Term> outputs = {site[0].rank() == 3 ? join_heads(y) : y, k, v};
  if (scores && site.wants(3)) {
    const std::vector<Term> stages = {scores->scaled, scores->capped, scores->masked,
                                      scores->weights};
    const int64_t mode = site.integer("qk_matmul_output_mode", 0);
    if (mode < 0 || mode >= std::ssize(stages))
      fail("\"qk_matmul_output_mode\" must be from 0 to 3");
    if ((mode == 1 || mode == 2) &&
        (scoring.cap > 0 || (mode == 1 && stages[1].id() != stages[2].id()))) {
      fail(
          "ONNX's releases disagree on whether the mask or the softcap comes first in "
          "\"qk_matmul_output_mode\" ",
          mode);
    }
    outputs.push_back(cast(stages[mode], q.dtype()));
  }
  return outputs;
}

Outputs lower_rotary_embedding(const Site& site) {
  const bool packed = site[0].rank() == 3;
  const Term x = packed ? split_heads(site[0], site.integer("num_heads")) : site[0];
  expect_rank(x, 4, 4, "the input");
  const int64_t given = site.integer("rotary_embedding_dim", 0);
  Angles angles = {site[1], site[2]};
  if (site.has_input(3)) {
    const Size count = min(site[1].size(0), site[2].size(0));
    angles.positions = checked(site[3], -count, count);
  }
  const Term y = rotated(x, angles, given == 0 ? x.size(3) : given, site.flag("interleaved"));
  return packed ? join_heads(y) : y;
}

/// An input (B, T, heads · D) as (B, T, wanted, D), with each head repeated for its group.
Term in_state_heads(Term x, int64_t heads, int64_t wanted) {
  const Term split = move_axis(split_heads(cast(x, DType::F32), heads), 1, 2);
  if (wanted < 1 || wanted % heads != 0) fail(heads, " heads do not divide ", wanted);
  const Term repeated =
      broadcast(unsqueeze(split, 3), {x.size(0), x.size(1), heads, wanted / heads, split.size(3)});
  return reshape(repeated, with_entry(split.shape(), 2, wanted));
}

/// One step for each token, on a state (B, heads, key size, value size).
Outputs lower_linear_attention(const Site& site) {
  const std::string_view rule =
      site.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t key_heads = site.integer("kv_num_heads"), query_heads = site.integer("q_num_heads");
  const int64_t heads =
      site.integer("v_num_heads", 0) == 0 ? key_heads : site.integer("v_num_heads");
  const Term q = in_state_heads(site[0], query_heads, std::max(heads, query_heads));
  const Term k = in_state_heads(site[1], key_heads, heads);
  const Term v = in_state_heads(site[2], heads, heads);
  const Shape shape = {k.size(0), heads, k.size(3), v.size(3)};
  expect_shape(v, with_entry(k.shape(), 3, v.size(3)), "the value");
  expect_shape(q, with_entry(k.shape(), 2, q.size(2)), "the query");
  std::optional<Term> decay, rate;
  if (rule.starts_with("gated"))
    decay = broadcast(exp(in_state_heads(site[4], heads, heads)), k.shape());
  if (rule.ends_with("delta")) rate = broadcast(unsqueeze(cast(site[5], DType::F32), 3), v.shape());
  const double scale = site.real("scale", 0) != 0
                           ? site.real("scale", 0)
                           : 1 / std::sqrt(static_cast<double>(k.size(3).fixed()));

  const Term first =
      site.has_input(3) ? site[3] : filled(site.draft(), {site[0].dtype(), shape}, 0);
  expect_shape(first, shape, "the state");
  Term state = cast(first, DType::F32);
  std::vector<Term> outputs = {
      filled(site.draft(), {DType::F32, {k.size(0), 0, q.size(2), v.size(3)}}, 0)};
  std::vector<Term> states = {slice_axis(unsqueeze(state, 1), 1, 0, 0)};
  for (int64_t t = 0; t < k.size(1).fixed(); ++t) {
    const auto row = [&](Term x) { return unsqueeze(element_of(x, 1, t), 2); };
    const auto column = [&](Term x) { return unsqueeze(element_of(x, 1, t), 3); };
    if (decay) state = state * column(*decay);
    state = fma(column(k), rate ? row(*rate) * (row(v) - dot_in_groups(row(k), state, 2)) : row(v),
                state);
    outputs.push_back(move_axis(dot_in_groups(row(q), state, 2), 2, 1) * scale);
    states.push_back(unsqueeze(state, 1));
  }
  return std::vector{cast(flatten_from(concat(outputs, 1), 2), site[0].dtype()),
                     cast(state, first.dtype()), cast(concat(states, 1), first.dtype())};
}

}  // namespace

std::vector<OnnxOp> attention_ops() {
  return {
      {"Attention", 7,
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision "
       "left_window_size right_window_size",
       lower_attention},
      {"LinearAttention", 6, "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
       lower_linear_attention},
      {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", lower_rotary_embedding},
  };
}

}  // namespace detc::onnx
