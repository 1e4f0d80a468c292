#include "frontend/onnx/ops/transformers/embeddings.h"

#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/ops/transformers/families.h"
#include "frontend/onnx/ops/transformers/heads.h"
#include "frontend/onnx/ops/transformers/inputs.h"

// ONNX Runtime's `EmbedLayerNormalization` and `RotaryEmbedding`.
namespace detc::onnx {
namespace {

/// Positions have a row for each row of the batch, or one for all.
void expect_positions(Term positions, const Size& batch, const Size& length) {
  expect_rank(positions, 2, 2, "\"position_ids\"");
  expect_shape(positions, {positions.size(0) == 1 ? 1 : batch, length}, "\"position_ids\"");
}

Term token_counts(const Site& site) {
  if (!site.has_input(7)) return filled(site.draft(), {DType::I32, {site[0].size(0)}}, 0);
  expect_shape(site[7], site[0].shape(), "the mask");
  return reduce("sum", cast(eq(site[7], 1), DType::I32), {1}, false);
}

Outputs lower_embed_layer_norm(const Site& site) {
  return normalised_embeddings(
      site, site[2].dtype(), [](size_t, Term stored) { return wide(stored); }, site.optional(8));
}

Outputs lower_rotary_embedding(const Site& site) {
  if (site.real("scale", 1) != 1) fail("the attribute \"scale\" must be 1");
  const Term cos = site[2];
  expect_rank(cos, 2, 2, "\"cos_cache\"");
  expect_shape(site[3], cos.shape(), "\"sin_cache\"");
  expect_rank(site[0], 3, 4, "the input");
  const int64_t given_width = site.integer("rotary_embedding_dim", 0);
  const bool packed = site[0].rank() == 3;
  int64_t heads = site.integer("num_heads", 0);
  if (packed && given_width == 0) {
    heads = evenly(site.draft(), site[0].size(2), 2 * cos.size(1),
                   cat("heads of ", 2 * cos.size(1), " elements do not divide ", site[0].type()))
                .fixed();
  } else if (packed && heads == 0) {
    fail("\"rotary_embedding_dim\" needs \"num_heads\"");
  }
  const Term x = packed ? split_heads(site[0], heads) : site[0];

  Term positions = site[1];
  if (!is_integer(positions.dtype())) fail("positions need integers, not ", positions.dtype());
  if (positions.rank() < 2) {
    const Term first = cast(as_scalar(positions), DType::I64);
    positions = unsqueeze(iota(site.draft(), x.size(2)), 0) + first;
  }
  expect_positions(positions, x.size(0), x.size(2));
  const Term y = rotated(x, {cos, site[3], checked(positions, 0, cos.size(0))},
                         given_width == 0 ? x.size(3) : given_width, site.flag("interleaved"));
  return packed ? join_heads(y) : y;
}

}  // namespace

Outputs normalised_embeddings(const Site& site, DType result, const Decoder& decode,
                              std::optional<Term> positions) {
  const Term ids = site[0];
  expect_rank(ids, 2, 2, "\"input_ids\"");
  const Size width = site[2].size(-1);
  const auto table = [&](size_t input) {
    expect_shape(site[input], {site[input].size(0), width}, "a table of embeddings");
    return site[input];
  };
  const auto rows = [&](size_t input, Term places) {
    return decode(input, take(table(input), checked(places, 0, site[input].size(0)), 0));
  };
  Term sum = rows(2, ids);
  if (positions) {
    expect_positions(*positions, ids.size(0), ids.size(1));
    sum = sum + rows(3, *positions);
  } else {
    site.draft().require(ids.size(1) <= site[3].size(0), "the table of positions ends there");
    sum = sum + decode(3, slice_axis(table(3), 0, 0, ids.size(1)));
  }
  if (site.has_input(1) || site.has_input(4)) {
    expect_shape(site[1], ids.shape(), "\"segment_ids\"");
    sum = sum + rows(4, site[1]);
  }
  expect_shape(site[5], {width}, "\"gamma\"");
  expect_shape(site[6], {width}, "\"beta\"");
  const Term y = emit("layer_norm", {sum, decode(5, site[5]), decode(6, site[6])},
                      {{"epsilon", site.real("epsilon", 1e-12F)}});
  return std::vector{cast(y, result), token_counts(site), cast(sum, result)};
}

std::vector<OnnxOp> embedding_ops() {
  return in_domain(
      kMicrosoft,
      {{"EmbedLayerNormalization", 9, "epsilon mask_index_type", lower_embed_layer_norm},
       {"RotaryEmbedding", 4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
        lower_rotary_embedding}});
}

}  // namespace detc::onnx
