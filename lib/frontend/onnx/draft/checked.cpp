#include "frontend/onnx/draft/checked.h"

#include "frontend/ir/scalar.h"
#include "frontend/onnx/draft/document.h"
#include "frontend/onnx/draft/terms.h"

namespace detc::onnx {
namespace {

/// Elements that count as one node towards the limit on an import.
constexpr double kElementsPerNode = 4096;

std::optional<int64_t> first_outside(const Tensor& integers, int64_t low, int64_t high) {
  for (int64_t i = 0, count = integers.type().elements(); i < count; ++i) {
    const int64_t value = index_of(integers.bits(i), integers.type().dtype);
    if (value < low || value >= high) return value;
  }
  return std::nullopt;
}

}  // namespace

Term checked(Term integers, int64_t low, int64_t high) {
  if (!is_integer(integers.dtype())) fail("indices need an integer dtype, not ", integers.dtype());
  Draft& draft = integers.draft();
  if (const std::optional<Tensor> known = draft.peek(integers)) {
    draft.spend(static_cast<double>(integers.elements()) / kElementsPerNode);
    const std::optional<int64_t> value = first_outside(*known, low, high);
    if (!value) return integers;
    if (!draft.guard()) fail("the index ", *value, " is out of range [", low, ", ", high, ')');
  }
  std::vector<Arg> operands{integers};
  if (draft.guard()) operands.emplace_back(*draft.guard());
  return emit("check_range", operands,
              {{"low", low}, {"high", high}, {"label", as_utf8(*draft.source().label)}});
}

}  // namespace detc::onnx
