#include "tensor/signature.h"

#include <algorithm>

namespace detc {
namespace {

template <class Spec>
Spec with_fixed_shape(Spec spec, const DimValues& values) {
  bool all_fixed = true;
  for (size_t axis = 0; axis < spec.sizes.size(); ++axis) {
    const auto is_given = [&](const std::string& name) { return values.contains(name); };
    if (std::ranges::all_of(spec.sizes[axis].names(), is_given)) {
      spec.type.shape[axis] = spec.sizes[axis].evaluate(values);
    } else {
      all_fixed = false;
    }
  }
  if (all_fixed) spec.sizes.clear();
  return spec;
}

}  // namespace

InputSpec InputSpec::at(const DimValues& values) const {
  InputSpec input = with_fixed_shape(*this, values);
  if (index_extent) input.index_extent = index_extent->evaluate(values);
  if (range_formulas) {
    input.range = {static_cast<long double>(range_formulas->low.evaluate(values)),
                   static_cast<long double>(range_formulas->high.evaluate(values))};
    input.range_formulas.reset();
  }
  return input;
}

OutputSpec OutputSpec::at(const DimValues& values) const { return with_fixed_shape(*this, values); }

}  // namespace detc
