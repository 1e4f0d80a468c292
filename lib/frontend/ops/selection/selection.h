#pragma once

#include "frontend/ops/call.h"

// The ops whose results have a size that depends on data. docs/numerics.md defines them.
namespace detc {

std::vector<OpSpec> selection_ops();

namespace selection {

/// What a lowering calls the size that it finds, which is `axis` of its first result.
struct Found {
  std::string name;
  FoundDim dim;
};

/// The node's first name, or else the op's.
std::string name_of(const Call& call);
/// For a result whose size lies in `range`, unless the attribute "max" allows less.
Found result_axis(const Call& call, int64_t axis, DimRange range);
/// The attribute "dtype". Requires that it holds the numbers up to `most`.
DType result_dtype(const Call& call, const Size& most);

Results lower_unique(const Call& call);
Results lower_non_max_suppression(const Call& call);

}  // namespace selection
}  // namespace detc
