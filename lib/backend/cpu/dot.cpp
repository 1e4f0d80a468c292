#include "backend/analysis.h"
#include "backend/cpu/dot_tiling.h"
#include "backend/cpu/schedules.h"
#include "backend/elements.h"

namespace detc::cpu {
namespace {

/// One block of the result. For each run of the chain, every register tile sums that run from +0
/// and adds it to the block's totals. The epilogue then reads the totals while they are in cache.
class DotBlock {
 public:
  DotBlock(Frame& frame, const DotTiling& tiling, const Index& number)
      : frame_(frame),
        tiling_(tiling),
        product_(product_of(frame.kernel())),
        a_(frame.kernel()[product_].operands[0]),
        b_(frame.kernel()[product_].operands[1]),
        zero_(constant(frame.kernel()[product_].dtype, 0)),
        width_(tiling.width),
        depth_(frame.kernel().extents[kDepth]),
        batch_(number / (tiling.rows.blocks * tiling.columns.blocks)),
        row_block_(number / tiling.columns.blocks % tiling.rows.blocks),
        column_block_(number % tiling.columns.blocks),
        // An odd number of cache lines spreads rows over all sets of the cache.
        a_stride_(round_up(std::min(depth_, kChainRun), 32) + 16),
        totals_stride_(round_up(tiling.columns.block_size(), 32) + 16) {
    const DType dtype = zero_.dtype();
    totals_ = frame.allocate(dtype, tiling.rows.block_size() * totals_stride_);
    if (tiling.pack_a) packed_a_ = frame.allocate(dtype, tiling.rows.block_size() * a_stride_);
    if (tiling.pack_b) packed_b_ = frame.allocate(dtype, kChainRun * tiling.columns.tile);
  }

  void emit() {
    for_each_tile(frame_, depth_, kChainRun, [&](const Index& start, int64_t size) {
      const Span run{start, 0, size};
      if (tiling_.pack_a) for_each_row([&](const Span& row) { pack_a(row, run); });
      for_each_span(tiling_.columns, column_block_, [&](const Span& columns) {
        if (tiling_.pack_b) pack_b(run, columns);
        for_each_span(tiling_.rows, row_block_,
                      [&](const Span& rows) { multiply(rows, columns, run); });
      });
    });
    for_each_row([&](const Span& row) { finish(row); });
  }

 private:
  struct Span {
    Index start;
    Index offset;  ///< From the block's start.
    int64_t size;
  };

  void for_each_span(const Tiling& tiling, const Index& block,
                     const std::function<void(const Span&)>& visit) {
    tiling.for_each(frame_, block, [&](const Index& start, const Index& offset, int64_t size) {
      visit({start, offset, size});
    });
  }

  void for_each_row(const std::function<void(const Span&)>& visit) {
    for_each_span(tiling_.rows, row_block_, [&](const Span& rows) {
      frame_.loop(rows.size, [&](const Index& i) { visit({rows.start + i, rows.offset + i, 1}); });
    });
  }

  Reg read_a(const Index& m, const Index& k) { return Elements(frame_, {batch_, m, 0, k})[a_]; }
  Reg read_b(const Index& k, const Index& n, int width) {
    return splat(Elements(frame_, {batch_, 0, n, k})[b_], width);
  }
  Pointer a_slot(const Index& row, const Index& k) {
    return frame_.address(packed_a_, row * a_stride_ + k);
  }
  Pointer b_slot(const Index& k, const Index& column) {
    return frame_.address(packed_b_, k * tiling_.columns.tile + column);
  }
  Pointer total(const Index& row, const Index& column) {
    return frame_.address(totals_, row * totals_stride_ + column);
  }

  void pack_a(const Span& row, const Span& run) {
    for_each_tile(frame_, run.size, width_, [&](const Index& k, int64_t) {
      store(a_slot(row.offset, k), splat(read_a(row.start, run.start + k + lanes(width_)), width_));
    });
  }

  void pack_b(const Span& run, const Span& columns) {
    const int64_t padded = round_up(columns.size, width_);
    if (!tiling_.transpose_b) {
      return frame_.loop(run.size, [&](const Index& k) {
        for (int64_t n = 0; n < padded; n += width_) {
          store(b_slot(k, n), read_b(run.start + k, columns.start + n + lanes(width_), width_));
        }
      });
    }
    const int side = std::min(width_, 8);
    frame_.loop(padded / side, [&](const Index& square) {
      for_each_tile(frame_, run.size, side, [&](const Index& k, int64_t) {
        std::vector<Reg> values(side);
        for (int i = 0; i < side; ++i) {
          values[i] = read_b(run.start + k + lanes(side), columns.start + square * side + i, side);
        }
        values = transposed(values);
        for (int i = 0; i < side; ++i) store(b_slot(k + i, square * side), values[i]);
      });
    });
  }

  void multiply(const Span& rows, const Span& columns, const Span& run) {
    const int64_t vectors = ceil_div(columns.size, width_);
    std::vector<Variable> sums;
    sums.reserve(rows.size * vectors);
    for (int64_t i = 0; i < rows.size * vectors; ++i) sums.emplace_back(splat(zero_, width_));
    const auto step = [&](const Index& k) {
      std::vector<Reg> b(vectors);
      for (int64_t j = 0; j < vectors; ++j) {
        b[j] = tiling_.pack_b
                   ? load(b_slot(k, j * width_), width_)
                   : read_b(run.start + k, columns.start + j * width_ + lanes(width_), width_);
      }
      for (int64_t i = 0; i < rows.size; ++i) {
        const Reg a = tiling_.pack_a ? load(a_slot(rows.offset + i, k))
                                     : read_a(rows.start + i, run.start + k);
        for (int64_t j = 0; j < vectors; ++j) {
          const Variable& sum = sums[i * vectors + j];
          sum.set(fma(a, b[j], sum.get()));
        }
      }
    };
    const int64_t unroll = run.size % tiling_.unroll == 0 ? tiling_.unroll : 1;
    frame_.loop(run.size / unroll, [&](const Index& k) {
      for (int64_t u = 0; u < unroll; ++u) step(k * unroll + u);
    });

    const auto update_totals = [&](bool first) {
      for (int64_t i = 0; i < rows.size * vectors; ++i) {
        const Pointer slot =
            total(rows.offset + i / vectors, columns.offset + i % vectors * width_);
        store(slot, first ? sums[i].get() : load(slot, width_) + sums[i].get());
      }
    };
    if_then(
        frame_.value(run.start) == 0, [&] { update_totals(true); }, [&] { update_totals(false); });
  }

  void finish(const Span& row) {
    for_each_span(tiling_.columns, column_block_, [&](const Span& columns) {
      for_each_tile(frame_, columns.size, width_, [&](const Index& n, int64_t) {
        Elements at(frame_, {batch_, row.start, columns.start + n + lanes(width_)});
        at.provide(product_, load(total(row.offset, columns.offset + n), width_) + zero_);
        at.store_all();
      });
    });
  }

  Frame& frame_;
  const DotTiling& tiling_;
  const ExprId product_, a_, b_;
  const Reg zero_;
  const int width_;
  const int64_t depth_;
  const Index batch_, row_block_, column_block_;
  const int64_t a_stride_, totals_stride_;
  Pointer totals_, packed_a_, packed_b_;
};

}  // namespace

Schedule schedule_dot(const Kernel& kernel, const Target& target) {
  const DotTiling tiling = choose_dot_tiling(kernel, target);
  const auto emit = [=](Frame& frame) {
    tiling.tasks.for_each(frame, frame.task(), [&](const Index& block, const Index&, int64_t) {
      DotBlock(frame, tiling, block).emit();
    });
  };
  return {"dot", {{tiling.tasks.blocks, emit}}};
}

}  // namespace detc::cpu
