#pragma once

#include "frontend/onnx/draft/site.h"

// What ONNX Runtime's attention ops share: their scale, their bias and their caches.
namespace detc::onnx {

/// The attribute "scale", where 0 stands for 1/√D too.
double scale_of(const Site& site, Term q);
/// An "attention_bias" of (B or 1, heads or 1, T, columns), in the dtype of arithmetic.
Term score_bias(Term bias, Term q);
/// x, padded with 0 or cut on its last axis, so that it has a column for each slot of a cache.
Term for_slots(Term x, const Size& slots);
/// A cache in heads, with 0 in the slots from `ends` on. That has an `i64` for each row, or for
/// all.
Term without_stale(Term cache, Term ends);

}  // namespace detc::onnx
