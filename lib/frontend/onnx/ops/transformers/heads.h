#pragma once

#include "frontend/onnx/draft/terms.h"

// What the attention ops of all domains share. A tensor in heads is (B, heads, T, D).
namespace detc::onnx {

/// (B, T, heads · D) as (B, heads, T, D).
Term split_heads(Term x, int64_t heads);
Term join_heads(Term x);
/// Multiplies each head of x by its group's matrix, along that matrix's axis `inner`.
Term dot_in_groups(Term x, Term shared, int64_t inner);

struct Heads {
  Term q, k, v;
};

/// Which keys each query sees, and what is added to its scores.
struct Masking {
  std::optional<Term> live;
  std::optional<Term> bias;
  /// Query t sees keys 0 to t, which `live` leaves out.
  bool causal = false;

  void restrict(Term allowed) { live = live ? *live & allowed : allowed; }
};

struct Scoring {
  double scale = 1;
  /// If it is not 0, a `tanh` brings the scores within it.
  double cap = 0;
  /// The softmax is in `f64`.
  bool precise = false;
  /// For each head, the score of one more key, whose value is 0.
  std::optional<Term> sinks;
};

/// 1/√D, for queries in heads.
double default_scale(Term q);

/// The scores after each step, in the dtype of arithmetic.
struct Scores {
  Term scaled, capped, masked, weights;
};

Scores scores_of(Term q, Term k, Masking masking, const Scoring& scoring);

struct Attended {
  Term values;
  /// Missing if they were neither wanted nor needed.
  std::optional<Scores> scores;
};

/// Whether `attend` is the format's `attention`. If not, it is spelled out, and a value that is not
/// finite spoils even the queries that do not see it.
bool is_fused(Term q, Term v, const Masking& masking, const Scoring& scoring);
Attended attend(Term q, Term k, Term v, const Masking& masking, const Scoring& scoring,
                bool wants_scores = false);

/// The cosines and sines of rotations, with a column for each pair of elements.
struct Angles {
  Term cos, sin;
  /// For each token (B, T), its row of the tables. Without them the tables are (B, T, pairs).
  std::optional<Term> positions;
};

/// x, in heads, with the first `width` elements of each head rotated. A pair is two neighbours if
/// `interleaved`, and otherwise has an element of each half.
Term rotated(Term x, const Angles& angles, const Size& width, bool interleaved);

}  // namespace detc::onnx
