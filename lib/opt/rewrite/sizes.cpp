#include "opt/rewrite/sizes.h"

#include <cmath>

namespace detc {

Value filled_with(Builder& builder, const ValueType& type, const Size& size) {
  if (size.is_fixed()) return builder.splat(type, size.fixed());
  return broadcast(convert(builder.size(size), type.dtype), type.shape, {});
}

int64_t typical(const Size& size) {
  if (size.is_fixed()) return size.fixed();
  const int64_t least = std::max({size.low(), fixed_factor(size), int64_t{1}});
  return std::min(size.high(), int64_t(std::sqrt(double(least) * double(size.high()))));
}

}  // namespace detc
