#include "frontend/onnx/draft/narrow.h"

#include <climits>

#include "frontend/onnx/draft/checked.h"

namespace detc::onnx {

std::string to_string(const ElementType& type) {
  if (type.narrow_bits == 0) return cat(type.dtype);
  return cat(is_signed(type.dtype) ? "int" : "uint", type.narrow_bits);
}

ElementType element_type(Term x) { return {x.dtype(), x.draft()[x].narrow_bits}; }

int lowest_code(const ElementType& type) {
  return is_signed(type.dtype) ? -(1 << (type.narrow_bits - 1)) : 0;
}

int highest_code(const ElementType& type) {
  return lowest_code(type) + (1 << type.narrow_bits) - 1;
}

Term as_narrow(Term x, int bits) {
  if (bits == 0) return x;
  if (x.dtype() != DType::I8 && x.dtype() != DType::U8)
    fail("it mixes integers of ", bits, " bits with ", x.dtype());
  x.draft().set_narrow_bits(x, bits);
  return x;
}

Term checked_as_narrow(Term x, int bits) {
  if (bits == 0) return x;
  const ElementType type{x.dtype(), bits};
  return as_narrow(checked(x, lowest_code(type), highest_code(type) + 1), bits);
}

Term cast(Term x, const ElementType& type) {
  if (element_type(x) == type) return x;
  // A new term, even of the same dtype, has no mark.
  if (type.narrow_bits == 0) return emit("convert", {x}, {{"dtype", type.dtype}});
  if (is_float(x.dtype())) {
    const Term fits = gt(x, lowest_code(type) - 1) & lt(x, highest_code(type) + 1);
    return as_narrow(cast(select(fits, x, 0), type.dtype), type.narrow_bits);
  }
  const int spare = CHAR_BIT - type.narrow_bits;
  const Term raised = emit("shl", {cast(x, type.dtype), spare});
  return as_narrow(emit("shr", {raised, spare}), type.narrow_bits);
}

}  // namespace detc::onnx
