#include "backend/cuda/tensor/tile_ring.h"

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
      memory_(memory),
      depth_(tiling.depth),
      stages_(tiling.stages),
      slots_(tiling.slots(frame.kernel().extents, operand)),
      steps_(tiling.steps(frame.kernel().extents)),
      columns_(operand.along_depth ? depth_
               : operand.in_panels ? int(kPanelWidth)
                                   : tiling.side(frame.kernel().extents, operand)),
      rows_(tiling.side(frame.kernel().extents, operand) * depth_ / columns_) {
  const int per_row = columns_ / operand.width;
  for (int first = 0; first < rows_ * per_row; first += tiling.team_size()) {
    const Index item = place.member + first;
    shares_.push_back({item / per_row, item % per_row * operand.width,
                       Variable(splat(constant_bits(memory.dtype(), 0), operand.width))});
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

Reg TileRing::fragment(const Index& step, const Index& side, int depth) const {
  using Depth = SwizzledTile::Depth;
  const bool along = operand_.along_depth;
  const Index row = along ? side : side / columns_ * depth_ + depth;
  const Index column = along ? depth : side % columns_;
  const auto load = operand_.side_axis == kM ? &SwizzledTile::load_a : &SwizzledTile::load_b;
  return (slot(step).*load)(row, column, place_.member % kWarp,
                            along ? Depth::AlongRows : Depth::AcrossRows);
}

SwizzledTile TileRing::slot(const Index& step) const {
  const Index number = place_.team * slots_ + step % slots_;
  return {frame_, frame_.address(memory_, number * (rows_ * columns_)), rows_, columns_};
}

/// Steps past the last repeat it.
Position TileRing::position(const Share& share, const Index& step) const {
  const bool along = operand_.along_depth;
  Position position = place_.corner;
  Index& side = position[operand_.side_axis];
  side = side + (along ? share.row : share.row / depth_ * columns_ + share.column);
  position[kDepth] =
      place_.depth_of(frame_.clamp(step, steps_)) + (along ? share.column : share.row % depth_);
  return position;
}

// Whatever lies past an edge becomes zeros, and is not read. So does a whole step past the last.
void TileRing::copy(const Share& share, const Index& step) const {
  const Kernel& kernel = frame_.kernel();
  const Expr& load = kernel[operand_.copy->load];
  frame_.only_if({share.row, rows_}, [&] {
    const Position first = position(share, step);
    Elements at(frame_, first);
    Reg present =
        both(frame_.holds({step, steps_}), at.in_range(1U << operand_.side_axis | 1U << kDepth));
    for (ExprId condition : operand_.copy->conditions) present = both(present, at[condition]);

    const Size& extent = kernel.extents[operand_.vector_axis()];
    if (const Index left = Index(extent) - first[operand_.vector_axis()];
        extent % kMatrixSide != 0 && left.low() < kMatrixSide) {
      const Reg count = frame_.value(left);
      const Reg bytes =
          convert(minimum(count, constant(count.dtype(), kMatrixSide)), DType::I32) * 2;
      present = present.defined() ? select(present, bytes, constant(DType::I32, 0)) : bytes;
    }
    const Pointer from = frame_.address(frame_.parameter(load.parameter),
                                        flatten({substitute(load.index, first)}, {1}),
                                        [&](ExprId id) { return at[id]; });
    copy_async(slot(step).at(share.row, share.column), from, kAccessBytes, present);
  });
}

void TileRing::fetch(const Share& share, const Index& step) const {
  Position at = position(share, step);
  // Past the edge any element will do, since its products are never stored.
  Index& side = at[operand_.side_axis];
  if (operand_.along_depth) side = frame_.clamp(side, frame_.kernel().extents[operand_.side_axis]);
  at[operand_.vector_axis()] = at[operand_.vector_axis()] + lanes(operand_.width);
  share.held.set(
      Elements(frame_, at).padded(operand_.root, kDepth, constant_bits(memory_.dtype(), 0)));
}

void TileRing::deposit(const Share& share, const Index& step) const {
  frame_.only_if({share.row, rows_},
                 [&] { store(slot(step).at(share.row, share.column), share.held.get()); });
}

}  // namespace detc::cuda
