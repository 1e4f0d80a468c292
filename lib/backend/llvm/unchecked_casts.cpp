#include "backend/llvm/unchecked_casts.h"

#include "backend/llvm/emission.h"

namespace detc {

Reg truncate_to(Reg x, DType dtype) {
  return {ir().CreateFreeze(ir().CreateFPToSI(x.value(), register_type(dtype, x.width()))), dtype};
}

Reg reinterpret(Reg x, DType dtype) {
  const int width = x.width() * size_of(x.dtype()) / size_of(dtype);
  return {ir().CreateBitCast(x.value(), register_type(dtype, width)), dtype};
}

}  // namespace detc
