#include "frontend/ir/value_type.h"

#include <algorithm>
#include <functional>

#include "support/text.h"

namespace detc {
namespace {

template <class Read>
auto each_of(const Shape& shape, Read read) {
  std::vector<std::invoke_result_t<Read, const Size&>> results;
  results.reserve(shape.size());
  for (const Size& size : shape) results.push_back(std::invoke(read, size));
  return results;
}

}  // namespace

bool Shape::is_fixed() const { return std::ranges::all_of(*this, &Size::is_fixed); }
Dims Shape::fixed() const { return each_of(*this, &Size::fixed); }
Dims Shape::high() const { return each_of(*this, &Size::high); }

Dims Shape::at(const DimValues& values) const {
  return each_of(*this, [&](const Size& size) { return size.at(values); });
}

std::strong_ordering compare(const Shape& a, const Shape& b) {
  return std::lexicographical_compare_three_way(
      a.begin(), a.end(), b.begin(), b.end(),
      [](const Size& x, const Size& y) { return compare(x, y); });
}

Size product(std::span<const Size> sizes) {
  if (std::ranges::any_of(sizes, [](const Size& size) { return size == 0; })) return 0;
  Size result = 1;
  for (const Size& size : sizes) result *= size;
  return result;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::vector<Formula> ValueType::formulas() const {
  return is_fixed() ? std::vector<Formula>() : each_of(shape, &Size::formula);
}

std::string to_string(const ValueType& type) {
  return cat(type.dtype, '[', join(type.shape, ","), ']');
}

}  // namespace detc
