#include "backend/cpu/dot/dot_operands.h"

#include <bit>

#include "backend/cpu/common/memory.h"
#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"
#include "opt/passes/prepack.h"

namespace detc::cpu {
namespace {

/// Room before and after each packed row, for vectors that overhang their run.
constexpr int64_t kMargin = 16;

ExprId operand_of(const Kernel& kernel, int side) {
  return kernel[product_of(kernel)].operands[side];
}

int64_t run_length(const Kernel& kernel) {
  return std::min(kernel.extents[kDepth].high(), kChainRun);
}

}  // namespace

LeftOperand::LeftOperand(Frame& frame, const DotTiling& tiling, Index batch)
    : frame_(frame),
      tiling_(tiling),
      batch_(std::move(batch)),
      id_(operand_of(frame.kernel(), 0)),
      // An odd number of cache lines spreads rows over all sets of the cache.
      pitch_(round_up(run_length(frame.kernel()), 32) + kMargin),
      tile_pitch_(pitch_ * (tiling.transpose_a ? width_for(tiling.rows.tile) : tiling.rows.tile)) {
  if (!tiling.pack_a) return;
  const int64_t size = tiling.rows.block_size() / tiling.rows.tile * tile_pitch_ + kMargin;
  packed_ = frame.allocate(frame.kernel()[id_].dtype, size) + kMargin;
}

Reg LeftOperand::element(const Index& m, const Index& k) const {
  return Elements(frame_, {batch_, m, 0, k})[id_];
}

Index LeftOperand::real_row(const Span& rows, const Index& row) const {
  return frame_.clamp(rows.start + row, tiling_.rows.extent);
}

Pointer LeftOperand::slot(const Span& rows, const Index& row, const Index& k) const {
  const Index within =
      tiling_.transpose_a ? k * width_for(tiling_.rows.tile) + row : row * pitch_ + k;
  return frame_.address(packed_, rows.offset / tiling_.rows.tile * tile_pitch_ + within);
}

Reg LeftOperand::read(const Span& rows, const Index& row, const Span& run, const Index& k) const {
  return tiling_.pack_a ? load(slot(rows, row, k)) : element(real_row(rows, row), run.start + k);
}

void LeftOperand::prefetch(const Span& rows, const Span& run, const Index& turn) const {
  const CpuMachine& machine = current_target().cpu();
  const Kernel& kernel = frame_.kernel();
  const Size& depth = kernel.extents[kDepth];
  // Dividing for an address inside the FMA loop makes LLVM spill the sums.
  if (tiling_.segment != depth || straight_run(kernel, kM) != kernel.extents[kM]) return;
  for (const Expr* load : streams_along(kernel, {id_}, kDepth)) {
    const int64_t bytes = size_of(load->dtype), line = machine.cache_line_bytes / bytes,
                  lines = ceil_div(run_length(kernel), line);
    if (kernel.parameters[load->parameter].elements.high() * bytes < machine.core_cache_bytes)
      continue;
    const Index first = depth.high() > kChainRun ? rows.start : rows.start + rows.size;
    const Index next = (run.start / kChainRun + 1) % ceil_div(depth, kChainRun) * kChainRun;
    prefetch_at(frame_, load->parameter, load->index,
                {batch_, first + turn / lines, 0, next + turn % lines * line}, 1);
  }
}

void LeftOperand::pack(const Span& rows, const Span& run) const {
  if (tiling_.transpose_a) return pack_along_rows(rows, run);
  frame_.loop(rows.size, [&](const Index& row) { pack_along_depth(rows, row, run); });
}

void LeftOperand::pack_along_rows(const Span& rows, const Span& run) const {
  const int width = width_for(tiling_.rows.tile);
  frame_.loop(run.size, [&](const Index& k) {
    store(slot(rows, 0, k), splat(element(rows.start + lanes(width), run.start + k), width));
  });
}

void LeftOperand::pack_along_depth(const Span& rows, const Index& row, const Span& run) const {
  if (tiling_.segment.is_fixed()) return pack_by_segments(rows, row, run);
  const int width = tiling_.width;
  const Index m = real_row(rows, row);
  for_each_tile(frame_, run.size, width, [&](const Index& k, const Size&) {
    store(slot(rows, row, k), splat(element(m, run.start + k + lanes(width)), width));
  });
}

// The depth is made of contiguous segments, such as a window's rows. No vector leaves its segment:
// the last one overlaps the one before it.
void LeftOperand::pack_by_segments(const Span& rows, const Index& row, const Span& run) const {
  const int64_t length = tiling_.segment.fixed();
  const Size segments = frame_.kernel().extents[kDepth] / length;
  const Index m = real_row(rows, row);
  const int width = int(std::bit_floor(uint64_t(std::min<int64_t>(length, tiling_.width))));
  const int64_t vectors = ceil_div(length, width);
  const Index end = run.start + run.size;
  frame_.loop(frame_.value(run.start / length), frame_.value((end + (length - 1)) / length),
              segments, [&](const Index& segment) {
                const Index first = segment * length;
                const auto vectors_before = [&](const Index& k) {
                  return minimum(maximum(frame_.value(k - first), frame_.value(0)) / width,
                                 frame_.value(vectors));
                };
                const auto copy = [&](const Index& vector) {
                  const Index k = first + frame_.clamp(vector * width, length - width + 1);
                  store(slot(rows, row, k - run.start), splat(element(m, k + lanes(width)), width));
                };
                if (segments.high() * length > kChainRun && kChainRun % length != 0) {
                  frame_.loop(vectors_before(run.start), vectors_before(end + (width - 1)), vectors,
                              copy);
                } else {
                  frame_.loop(vectors, copy);
                }
              });
}

RightOperand::RightOperand(Frame& frame, const DotTiling& tiling, Index batch)
    : frame_(frame), tiling_(tiling), batch_(std::move(batch)), id_(operand_of(frame.kernel(), 1)) {
  if (!tiling.pack_b) return;
  packed_ = frame.allocate(frame.kernel()[id_].dtype, kChainRun * tiling.columns.tile);
}

Reg RightOperand::elements(const Index& k, const Index& n, int width) const {
  return splat(Elements(frame_, {batch_, 0, n, k})[id_], width);
}

Pointer RightOperand::slot(const Index& k, const Index& column) const {
  return frame_.address(packed_, k * tiling_.columns.tile + column);
}

Reg RightOperand::read(const Span& run, const Index& k, const Span& columns,
                       const Index& column) const {
  const int width = tiling_.width;
  return tiling_.pack_b ? load(slot(k, column), width)
                        : elements(run.start + k, columns.start + column + lanes(width), width);
}

void RightOperand::pack(const Span& run, const Span& columns) const {
  const int width = tiling_.width;
  const int64_t padded = round_up(columns.size.fixed(), width);
  if (!tiling_.transpose_b) {
    return frame_.loop(run.size, [&](const Index& k) {
      for (int64_t n = 0; n < padded; n += width) {
        store(slot(k, n), elements(run.start + k, columns.start + n + lanes(width), width));
      }
    });
  }
  const int side = std::min<int>(width, 8);
  frame_.loop(padded / side, [&](const Index& square) {
    for_each_tile(frame_, run.size, side, [&](const Index& k, const Size&) {
      std::vector<Reg> values(side);
      for (int i = 0; i < side; ++i) {
        values[i] = elements(run.start + k + lanes(side), columns.start + square * side + i, side);
      }
      values = transposed(values);
      for (int i = 0; i < side; ++i) store(slot(k + i, square * side), values[i]);
    });
  });
}

void RightOperand::prefetch(const Index& k, const Index& n) const {
  const Kernel& kernel = frame_.kernel();
  for (const Expr* load : streams_along(kernel, {id_}, tiling_.transpose_b ? kDepth : kN)) {
    const int64_t line = current_target().cpu().cache_line_bytes / size_of(load->dtype),
                  tile = tiling_.columns.tile;
    const auto ask = [&](const Index& depth, const Index& column) {
      prefetch_at(frame_, load->parameter, load->index, {batch_, 0, column, depth}, 1);
    };
    if (tiling_.transpose_b) {
      // As many rows as a line has elements stand for one line of each column.
      const int64_t each = ceil_div(tile, line);
      for (int64_t i = 0; i < each; ++i) ask(k / line * line, n + k % line * each + i);
    } else {
      for (int64_t i = 0; i < tile; i += std::min(line, kPanelWidth)) ask(k, n + i);
    }
  }
}

}  // namespace detc::cpu
