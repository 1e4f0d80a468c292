#include "backend/cuda/tensor/product.h"

#include <algorithm>

#include "backend/cuda/tensor/tile_ring.h"
#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"

namespace detc::cuda {

void TensorProduct::stage(const std::vector<DotOperand>& parts) {
  for (const DotOperand& part : parts) {
    const auto is_same = [&](const DotOperand& other) {
      return other.root == part.root && other.side_axis == part.side_axis;
    };
    if (std::ranges::none_of(operands, is_same)) operands.push_back(part);
  }
}

Reg TensorProduct::read(const Slice& slice, ExprId root, int axis, const Index& side,
                        const Index& k, Past past) const {
  const auto first = [](const Index& index) { return index - lanes(width_of(index)); };
  Frame& frame = slice.rings[0].frame();
  const std::vector<ExprId> needed = needed_by(frame.kernel(), {root});
  const Index depth = k + slice.depth;
  Position position = slice.rings[0].corner(slice.step);
  position[axis] = position[axis] + side;
  position[kDepth] = position[kDepth] + depth;
  Elements at(frame, position);
  for (size_t i = 0; i < operands.size(); ++i) {
    const ExprId part = operands[i].root;
    if (operands[i].side_axis != axis || !std::ranges::binary_search(needed, part)) continue;
    const Reg elements =
        slice.rings[i].elements(slice.step, first(side), first(depth), width_of(side));
    // A ring has zeros for the elements that lie wholly past the depth.
    if (part == root && divides(operands[i].steps, frame.kernel().extents[kDepth])) {
      past = Past::Anything;
    }
    at.provide(part, elements);
  }
  if (past == Past::Anything) return splat(at[root], at.width());
  return at.padded(root, kDepth, constant_bits(frame.kernel()[root].dtype, 0));
}

}  // namespace detc::cuda
