#include "frontend/onnx/ops/transformers/caches.h"

#include "frontend/onnx/ops/transformers/heads.h"

namespace detc::onnx {

double scale_of(const Site& site, Term q) {
  const double scale = site.real("scale", 0);
  return scale != 0 ? scale : default_scale(q);
}

Term score_bias(Term bias, Term q) {
  expect_rank(bias, 4, 4, "\"attention_bias\"");
  expect_shape(bias,
               {bias.size(0) == 1 ? 1 : q.size(0), bias.size(1) == 1 ? 1 : q.size(1), q.size(2),
                bias.size(3)},
               "\"attention_bias\"");
  return cast(bias, compute_dtype(q.dtype()));
}

Term for_slots(Term x, const Size& slots) {
  const Shape none(x.rank(), 0);
  return pad(x, 0, none, with_entry(none, x.rank() - 1, slots - x.size(-1)));
}

Term without_stale(Term cache, Term ends) {
  const Term slots = along(iota(cache.draft(), cache.size(2)), 2, 4);
  return select(lt(slots, along(ends, 0, 4)), cache, 0);
}

}  // namespace detc::onnx
