#include "frontend/ops/limits.h"

#include <algorithm>

#include "support/error.h"

namespace detc {
namespace {

std::string negative_size(const Shape& shape, const Size& size) {
  return cat("the shape [", join(shape), "] has the negative size ", size);
}

/// No graph's range may pass the limit. One that does is an importer's, and stands for whatever
/// range the imported graph will be compiled with.
bool is_unbounded(const Size& size) {
  return std::ranges::any_of(size.dims(),
                             [](const auto& dim) { return dim.second.high > kMaxElements; });
}

}  // namespace

void check_elements(const Shape& shape) {
  int64_t room = kMaxElements;
  for (const Size& size : shape) {
    room /= std::max<int64_t>(is_unbounded(size) ? size.low() : size.high(), 1);
  }
  if (room > 0) return;
  fail("the shape [", join(shape), "] is too large",
       shape.is_fixed() ? "" : cat(" at its upper bounds [", join(shape.high()), ']'),
       ": the limit is 2^40 elements in a tensor");
}

void check_shape(const Shape& shape) {
  if (std::ssize(shape) > kMaxRank) {
    fail("a shape has ", shape.size(), " axes, and the limit is ", kMaxRank);
  }
  for (const Size& size : shape) {
    if (size.high() < 0) fail(negative_size(shape, size));
  }
  check_elements(shape);
}

void check_shape(Builder& builder, const Shape& shape) {
  check_shape(shape);
  for (const Size& size : shape) {
    builder.require(size >= 0, [&] { return negative_size(shape, size); });
  }
}

void check_formulas(const Shape& shape) {
  for (const Size& size : shape) {
    if (size.is_fixed() || size.formula().text().size() <= kMaxSizeText) continue;
    fail("a size of the result has a formula of more than ", kMaxSizeText,
         " characters. Start the range of ", quote(size.dims().begin()->first),
         " higher, or list its sizes instead");
  }
}

Shape tightened(Shape shape) {
  for (Size& size : shape) {
    if (size.high() == std::max<int64_t>(size.low(), 0)) size = size.high();
  }
  return shape;
}

bool is_empty(const Shape& shape) {
  return std::ranges::any_of(shape, [](const Size& size) { return size.high() <= 0; });
}

Size has_elements(const Shape& shape) {
  Shape doubtful = shape;
  std::erase_if(doubtful, [](const Size& size) { return size.low() > 0; });
  return min(product(doubtful), 1);
}

}  // namespace detc
