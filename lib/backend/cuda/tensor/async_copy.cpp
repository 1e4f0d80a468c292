#include "backend/cuda/tensor/async_copy.h"

#include "backend/llvm/ptx_inline.h"
#include "support/text.h"

namespace detc::cuda {

void copy_async(Pointer to, Pointer from, int bytes, Reg present) {
  std::vector<Reg> operands = {shared_address(to), global_address(from)};
  if (present.defined()) {
    operands.push_back(present.dtype() != DType::Bool
                           ? present
                           : select(present, constant(DType::I32, bytes), constant(DType::I32, 0)));
  }
  // Only a copy of 16 bytes can bypass the first-level cache.
  inline_ptx(cat("cp.async.", bytes == 16 ? "cg" : "ca", ".shared.global [$0], [$1], ", bytes,
                 present.defined() ? ", $2;" : ";"),
             operands);
}

void commit_copies() { inline_ptx("cp.async.commit_group;", {}); }

void wait_for_copies(int pending) { inline_ptx(cat("cp.async.wait_group ", pending, ";"), {}); }

}  // namespace detc::cuda
