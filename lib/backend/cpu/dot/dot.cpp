#include "backend/cpu/dot/dot.h"

#include <algorithm>
#include <bit>

#include "backend/cpu/common/memory.h"
#include "backend/cpu/dot/dot_operands.h"
#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"

namespace detc::cpu {
namespace {

/// One block of the result. For each run of the chain, every register tile sums that run from +0
/// and adds it to the block's totals. After its last run, a tile goes through the epilogue.
class DotBlock {
 public:
  DotBlock(Frame& frame, const DotTiling& tiling, const Index& number)
      : frame_(frame),
        kernel_(frame.kernel()),
        tiling_(tiling),
        product_(product_of(kernel_)),
        zero_(constant(kernel_[product_].dtype, 0)),
        width_(tiling.width),
        runs_(ceil_div(kernel_.extents[kDepth], kChainRun)),
        batch_(number / (tiling.rows.blocks * tiling.columns.blocks)),
        row_block_(number / tiling.columns.blocks % tiling.rows.blocks),
        column_block_(number % tiling.columns.blocks),
        left_(frame, tiling, batch_),
        right_(frame, tiling, batch_),
        totals_(frame.allocate(
            zero_.dtype(), runs_ == 1 ? tiling.rows.tile * tiling.columns.tile
                                      : tiling.rows.block_size() * tiling.columns.block_size())) {}

  void emit() {
    for_each_tile(
        frame_, kernel_.extents[kDepth], kChainRun, [&](const Index& start, int64_t size) {
          const Span run{start, 0, size};
          if (tiling_.pack_a) {
            for_each_span(tiling_.rows, row_block_,
                          [&](const Span& rows) { left_.pack(rows, run); });
          }
          for_each_span(tiling_.columns, column_block_, [&](const Span& columns) {
            if (tiling_.pack_b) right_.pack(run, columns);
            const Panel next = panel_after(run, columns);
            for_each_span(tiling_.rows, row_block_,
                          [&](const Span& rows) { emit_tile({rows, columns, run}, next); });
          });
        });
  }

 private:
  struct Tile {
    Span rows, columns, run;
  };
  /// Where a run of one tile of columns starts.
  struct Panel {
    Index depth, column;
  };

  void for_each_span(const Tiling& tiling, const Index& block,
                     const std::function<void(const Span&)>& visit) {
    tiling.for_each(frame_, block, [&](const Index& start, const Index& offset, int64_t size) {
      visit({start, offset, size});
    });
  }

  /// After a block's last panel comes the first of the next block, which is likely this thread's.
  Panel panel_after(const Span& run, const Span& columns) {
    const Tiling& tiling = tiling_.columns;
    const auto first_tile = [&](const Index& block) {
      return frame_.value(block * tiling.tiles() / tiling.blocks);
    };
    const Reg tile = frame_.value(columns.start / tiling.tile + 1);
    const Reg number = frame_.value(run.start / kChainRun);
    const Reg wraps = tile == first_tile(column_block_ + 1);
    const Reg next_number = select(wraps, (number + 1) % runs_, number);
    const Reg next_tile = select(wraps & (next_number > 0), first_tile(column_block_), tile);
    return {frame_.variable(next_number, runs_) * kChainRun,
            frame_.variable(next_tile % tiling.tiles(), tiling.tiles()) * tiling.tile};
  }

  /// Runs `then` in one run, and `otherwise` in the others.
  void if_run(const Span& run, int64_t number, const Body& then, const Body& otherwise = {}) {
    const Reg condition = frame_.holds(equals(run.start / kChainRun, number));
    condition.defined() ? if_then(condition, then, otherwise) : then();
  }

  void emit_tile(const Tile& tile, const Panel& next) {
    if_run(tile.run, runs_ - 1, [&] { prefetch_epilogue(tile); });
    const std::vector<Reg> sums = multiply(tile, next);
    const int64_t vectors = ceil_div(tile.columns.size, width_);
    if (tiling_.finishes_in_registers) {
      for (int64_t i = 0; i < std::ssize(sums); ++i) {
        finish(tile, i / vectors, i % vectors * width_, sums[i]);
      }
      return;
    }
    const auto update_totals = [&](bool first) {
      for (int64_t i = 0; i < std::ssize(sums); ++i) {
        const Pointer slot = total(tile, i / vectors, i % vectors * width_);
        store(slot, first ? sums[i] : load(slot, width_) + sums[i]);
      }
    };
    if_run(tile.run, 0, [&] { update_totals(true); }, [&] { update_totals(false); });
    if_run(tile.run, runs_ - 1, [&] {
      frame_.loop(tile.rows.size, [&](const Index& row) {
        for_each_tile(frame_, vectors * width_, tiling_.finish_width,
                      [&](const Index& column, int64_t size) {
                        finish(tile, row, column, load(total(tile, row, column), int(size)));
                      });
      });
    });
  }

  /// The tile's sums over its run, row by row.
  std::vector<Reg> multiply(const Tile& tile, const Panel& next) {
    const int64_t vectors = ceil_div(tile.columns.size, width_);
    std::vector<Variable> sums;
    sums.reserve(tile.rows.size * vectors);
    for (int64_t i = 0; i < tile.rows.size * vectors; ++i) sums.emplace_back(splat(zero_, width_));
    const auto step = [&](const Index& k) {
      std::vector<Reg> b(vectors);
      for (int64_t j = 0; j < vectors; ++j)
        b[j] = right_.read(tile.run, k, tile.columns, j * width_);
      for (int64_t i = 0; i < tile.rows.size; ++i) {
        const Reg a = left_.read(tile.rows, i, tile.run, k);
        for (int64_t j = 0; j < vectors; ++j) {
          const Variable& sum = sums[i * vectors + j];
          sum.set(fma(a, b[j], sum.get()));
        }
      }
    };
    const int64_t steps = tile.run.size / tiling_.unroll;
    frame_.loop(steps, [&](const Index& number) {
      prefetch_panel(next, tile.rows.offset / tiling_.rows.tile * steps + number, steps);
      if (tile.rows.size > 1) left_.prefetch(tile.rows, tile.run, number);
      for (int64_t u = 0; u < tiling_.unroll; ++u) step(number * tiling_.unroll + u);
    });
    frame_.loop(tile.run.size % tiling_.unroll,
                [&](const Index& rest) { step(rest + steps * tiling_.unroll); });
    std::vector<Reg> values(sums.size());
    std::ranges::transform(sums, values.begin(), &Variable::get);
    return values;
  }

  /// Spreads the fetching of the next panel over all `steps` of all the row tiles of this one.
  void prefetch_panel(const Panel& next, const Index& turn, int64_t steps) {
    const int64_t depth = std::min(kernel_.extents[kDepth], kChainRun);
    const int64_t turns = tiling_.rows.tiles() / tiling_.rows.blocks * steps;
    const int64_t each = std::min<int64_t>(ceil_div(depth, turns), tiling_.unroll);
    const Index first =
        turns <= depth ? turn * each : turn / int64_t(std::bit_floor(uint64_t(turns / depth)));
    for (int64_t i = 0; i < each; ++i) right_.prefetch(next.depth + first + i, next.column);
  }

  /// Asks for the tile's part of the results, and of what the epilogue joins them with.
  void prefetch_epilogue(const Tile& tile) {
    std::vector<ExprId> values;
    values.reserve(kernel_.stores.size());
    for (const Store& store : kernel_.stores) values.push_back(store.value);
    frame_.loop(tile.rows.size, [&](const Index& row) {
      const Position at = {batch_, tile.rows.start + row, tile.columns.start, 0};
      for (const Expr* load : streams_along(kernel_, values, kN)) {
        if (!load->varies_with(kM) || load->varies_with(kDepth)) continue;
        prefetch_at(frame_, load->parameter, load->index, at, tile.columns.size);
      }
      for (const Store& store : kernel_.stores) {
        prefetch_at(frame_, store.parameter, store.index, at, tile.columns.size);
      }
    });
  }

  /// A tile's totals lie together.
  Pointer total(const Tile& tile, const Index& row, const Index& column) {
    const Index first = runs_ == 1 ? 0
                                   : tile.columns.offset * tiling_.rows.block_size() +
                                         tile.rows.offset * tiling_.columns.tile;
    return frame_.address(totals_, first + row * tiling_.columns.tile + column);
  }

  void finish(const Tile& tile, const Index& row, const Index& column, Reg sums) {
    Elements at(frame_,
                {batch_, tile.rows.start + row, tile.columns.start + column + lanes(sums.width())});
    at.provide(product_, sums + zero_);
    at.store_all();
  }

  Frame& frame_;
  const Kernel& kernel_;
  const DotTiling& tiling_;
  const ExprId product_;
  const Reg zero_;
  const int width_;
  const int64_t runs_;
  const Index batch_, row_block_, column_block_;
  const LeftOperand left_;
  const RightOperand right_;
  const Pointer totals_;
};

}  // namespace

Schedule schedule_dot(const Kernel& kernel, const CpuMachine& machine) {
  const DotTiling tiling = choose_dot_tiling(kernel, machine);
  const auto emit = [=](Frame& frame) {
    tiling.tasks.for_each(frame, frame.task(), [&](const Index& block, const Index&, int64_t) {
      DotBlock(frame, tiling, block).emit();
    });
  };
  return {"dot", {{tiling.tasks.blocks, emit}}};
}

}  // namespace detc::cpu
