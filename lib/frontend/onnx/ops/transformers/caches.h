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
/// The values in heads, with 0 in the slots where `filled`, (B or 1, 1, 1, slots), is false.
Term without_stale(Term values, Term filled);

}  // namespace detc::onnx
