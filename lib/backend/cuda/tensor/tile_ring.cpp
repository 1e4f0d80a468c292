#include "backend/cuda/tensor/tile_ring.h"

#include <algorithm>

#include "backend/cuda/tensor/async_copy.h"
#include "backend/emit/elements.h"
#include "backend/llvm/ptx_intrinsics.h"
#include "opt/passes/prepack.h"

namespace detc::cuda {

TileRing::TileRing(Frame& frame, const TensorTiling& tiling, const DotOperand& operand,
                   const Place& place, Pointer memory)
    : frame_(frame),
      operand_(operand),
      place_(place),
      memory_(memory.as(operand.dtype)),
      depth_(operand.elements(tiling.depth)),
      stages_(tiling.stages),
      slots_(tiling.slots(frame.kernel().extents, operand)),
      steps_(tiling.steps(frame.kernel().extents)),
      columns_(operand.along_depth ? depth_
               : operand.in_panels ? int(kPanelWidth)
                                   : tiling.side(frame.kernel().extents, operand)),
      rows_(tiling.side(frame.kernel().extents, operand) * depth_ / columns_),
      width_(std::min(operand.width, columns_)) {
  const int per_row = columns_ / width_;
  // Computed elements wait as words, which fill their registers.
  const Reg words = splat(constant(DType::U32, 0), width_ * size_of(operand.dtype) / 4);
  for (int first = 0; first < rows_ * per_row; first += tiling.team_size()) {
    const Index item = place.member + first;
    const Index row = operand.is_turned ? item % rows_ : item / per_row;
    const Index vector = operand.is_turned ? item / rows_ : item % per_row;
    const Bound exists = operand.is_turned ? Bound{vector, per_row} : Bound{row, rows_};
    shares_.push_back({exists, row, vector * width_, Variable(words)});
  }
}

void TileRing::prime(int stage) const {
  if (operand_.copy) {
    for (const Share& share : shares_) copy(share, stage);
  } else if (stage == 0) {
    for (const Share& share : shares_) fetch(share, 0);
    for (const Share& share : shares_) deposit(share, 0);
    for (const Share& share : shares_) fetch(share, 1);
  }
}

void TileRing::refill(const Index& step, int part, int parts) const {
  const int count = int(shares_.size());
  for (int i = part * count / parts; i < (part + 1) * count / parts; ++i) {
    if (operand_.copy) {
      if (steps_.high() >= stages_) copy(shares_[i], step + (stages_ - 1));
    } else if (steps_.high() > 1) {
      deposit(shares_[i], step + 1);
      fetch(shares_[i], step + 2);
    }
  }
}

Reg TileRing::square(const Index& step, const Index& side, int depth) const {
  using Depth = SwizzledTile::Depth;
  const auto [row, column] = locate(side, depth);
  const auto load = operand_.side_axis == kM ? &SwizzledTile::load_a : &SwizzledTile::load_b;
  return (SwizzledTile(frame_, slot(step), rows_, columns_).*load)(
      row, column, place_.member % kWarp,
      operand_.along_depth ? Depth::AlongRows : Depth::AcrossRows);
}

Reg TileRing::elements(const Index& step, const Index& side, const Index& depth, int width) const {
  const auto [row, column] = locate(side, depth);
  // Wider ones would leave their piece.
  const int most = std::min(width, kAccessBytes / size_of(operand_.dtype));
  std::vector<Reg> all;
  for (int first = 0; first < width; first += most) {
    const Reg part = load(at(step, frame_.clamp(row, rows_), column + first), most);
    for (int i = 0; i < most; ++i) all.push_back(lane(part, i));
  }
  return from_lanes(all);
}

Position TileRing::corner(const Index& step) const {
  Position position = place_.corner;
  position[kDepth] = place_.depth_of(step);
  return position;
}

std::pair<Index, Index> TileRing::locate(const Index& side, const Index& depth) const {
  const Index element = depth / operand_.steps;
  if (operand_.along_depth) return {side, element};
  return {side / columns_ * depth_ + element, side % columns_};
}

Pointer TileRing::slot(const Index& step) const {
  const Index number = place_.team * slots_ + step % slots_;
  return frame_.address(memory_, number * (rows_ * columns_));
}

Pointer TileRing::at(const Index& step, const Index& row, const Index& column) const {
  // A warp reads at most two rows of such a panel at once, and plain addresses take fewer
  // registers.
  if (operand_.in_panels && operand_.steps >= kMmaDepth / 2) {
    return frame_.address(slot(step), row * columns_ + column);
  }
  return SwizzledTile(frame_, slot(step), rows_, columns_).at(row, column);
}

/// Steps past the last repeat it.
Position TileRing::position(const Share& share, const Index& step) const {
  const bool along = operand_.along_depth;
  Position position = corner(frame_.clamp(step, steps_));
  Index& side = position[operand_.side_axis];
  side = side + (along ? share.row : share.row / depth_ * columns_ + share.column);
  position[kDepth] =
      position[kDepth] + (along ? share.column : share.row % depth_) * operand_.steps;
  return position;
}

// Whatever lies past an edge becomes zeros, and is not read. So does a whole step past the last.
void TileRing::copy(const Share& share, const Index& step) const {
  const Kernel& kernel = frame_.kernel();
  const Expr& load = kernel[operand_.copy->load];
  frame_.only_if(share.exists, [&] {
    const Position first = position(share, step);
    Elements source(frame_, first);
    Reg present = both(frame_.holds({step, steps_}),
                       source.in_range(1U << operand_.side_axis | 1U << kDepth));
    for (ExprId condition : operand_.copy->conditions) present = both(present, source[condition]);
    const Reg wanted = present;
    for (ExprId guard : load.operands) present = both(present, source[guard]);

    const int axis = operand_.vector_axis(), size = size_of(operand_.dtype);
    const Size extent = ceil_div(kernel.extents[axis], operand_.vector_step());
    if (const Index left = Index(extent) - first[axis] / operand_.vector_step();
        extent % width_ != 0 && left.low() < width_) {
      const Reg count = frame_.value(left);
      const Reg bytes = convert(minimum(count, constant(count.dtype(), width_)), DType::I32) * size;
      present = present.defined() ? select(present, bytes, constant(DType::I32, 0)) : bytes;
    }
    const Pointer from = frame_.address(frame_.parameter(load.parameter),
                                        flatten({substitute(load.index, first)}, {1}),
                                        [&](ExprId id) { return source[id]; });
    const Pointer to = at(step, share.row, share.column);
    const auto start_copy = [&] { copy_async(to, from, width_ * size, present); };
    if (!operand_.copy->padding) return start_copy();
    const std::vector<ExprId>& choice = kernel[*operand_.copy->padding].operands;
    const Reg filler = relane(splat(source[choice[2]], width_), DType::U32);
    if_then(
        both(wanted, ~source[choice[0]]), [&] { store(to.as(DType::U32), filler); }, start_copy);
  });
}

void TileRing::fetch(const Share& share, const Index& step) const {
  Position first = position(share, step);
  // Past the edge any element will do, since its products are never stored.
  Index& side = first[operand_.side_axis];
  if (operand_.along_depth) side = frame_.clamp(side, frame_.kernel().extents[operand_.side_axis]);
  first[operand_.vector_axis()] =
      first[operand_.vector_axis()] + lanes(width_) * operand_.vector_step();
  const Reg zero = constant_bits(operand_.dtype, 0);
  share.held.set(relane(Elements(frame_, first).padded(operand_.root, kDepth, zero), DType::U32));
}

void TileRing::deposit(const Share& share, const Index& step) const {
  frame_.only_if(share.exists, [&] {
    store(at(step, share.row, share.column).as(DType::U32), share.held.get());
  });
}

}  // namespace detc::cuda
