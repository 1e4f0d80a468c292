#include "frontend/control/branches.h"

#include "support/error.h"

namespace detc {

Branches::Branches(Builder& builder, const std::string& name, const Size& condition)
    : builder_(builder),
      outside_(builder.region()),
      then_(RegionId(builder.control().regions.size())) {
  std::vector<Region>& regions = builder.control().regions;
  regions.push_back({Region::Kind::Then, outside_, name, condition});
  regions.push_back({Region::Kind::Else, outside_, name, 1 - condition});
  builder.set_region(then_);
}

Value Branches::join(const std::string& name, Value then, Value otherwise) {
  builder_.set_region(outside_);
  if (then.dtype() != otherwise.dtype() || then.rank() != otherwise.rank()) {
    fail("the branches give ", quote(name), " as ", then.type(), " and as ", otherwise.type(),
         ": they may differ in sizes, but not in dtype or rank");
  }
  ValueType type = then.type();
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    type.shape[axis] = join(name, axis, then.shape()[axis], otherwise.shape()[axis]);
  }
  return builder_.add(Op::Joined, std::move(type), {then, otherwise}, ExitAttributes{then_});
}

Size Branches::join(const std::string& name, int64_t axis, const Size& then,
                    const Size& otherwise) {
  if (then == otherwise) return then;
  ControlFlow& control = builder_.control();
  std::vector<DimFlow>&ours = control.regions[then_].flows,
  &theirs = control.regions[then_ + 1].flows;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i].next == then && theirs[i].next == otherwise) return control.size_of(ours[i].dim);
  }
  const int64_t low = std::max<int64_t>(std::min(then.low(), otherwise.low()), 0);
  const FoundDim found{{low, std::max({then.high(), otherwise.high(), low + 1})},
                       cat("axis ", axis, " of ", quote(name))};
  const std::string dim = control.add_dim(cat(name, '.', axis), found, then_);
  ours.push_back({.dim = dim, .next = then});
  theirs.push_back({.dim = dim, .next = otherwise});
  return control.size_of(dim);
}

}  // namespace detc
