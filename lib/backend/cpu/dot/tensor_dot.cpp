#include <algorithm>
#include <numeric>

#include "backend/cpu/common/tensor_core.h"
#include "backend/cpu/common/tiling.h"
#include "backend/cpu/dot/dot.h"
#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"

namespace detc::cpu {
namespace {

/// How the result is cut into patches, and those into tiles that lie in registers.
struct Layout {
  int width;
  Tiling rows, columns;
  /// The patches of all batches, dealt into tasks.
  Tiling tasks;
  /// Whether `b` is contiguous along the depth.
  bool transpose_b;
};

Layout choose_layout(const Kernel& kernel, const CpuMachine& machine) {
  constexpr int64_t kAccumulators = 4;
  constexpr int64_t kPatchRows = 128, kPatchColumns = 256;
  const Size &m = kernel.extents[kM], &n = kernel.extents[kN];
  const ExprId b = kernel[product_of(kernel)].operands[1];
  const int width = std::min(machine.vector_bytes / 4, width_for(min(n, kLanes)));
  const int64_t tile_rows = std::min(m.high(), kAccumulators);
  const int64_t tile_columns =
      std::min(kAccumulators / tile_rows, ceil_div(n.high(), width)) * width;
  Tiling rows = Tiling::with_blocks_of(m, tile_rows, kPatchRows / tile_rows);
  Tiling columns = Tiling::with_blocks_of(n, tile_columns, kPatchColumns / tile_columns);

  const auto patches = [&] { return kernel.extents[kBatch] * rows.blocks * columns.blocks; };
  const auto cost = [&] {
    return rows.block_size() * columns.block_size() * kernel.extents[kDepth].high();
  };
  // Each patch packs its own rows and columns, so square ones repeat the least.
  while (patches().high() < enough_blocks(machine) && cost() >= 2 * kTaskCost) {
    const auto can_cut = [](const Tiling& side) {
      return side.blocks.high() < side.tiles().high();
    };
    const bool cut_columns =
        can_cut(columns) && (columns.block_size() >= rows.block_size() || !can_cut(rows));
    Tiling& cut = cut_columns ? columns : rows;
    if (!can_cut(cut)) break;
    cut.blocks = min(2 * cut.blocks, cut.tiles());
  }
  return {width, rows, columns, Tiling::with_blocks_of(patches(), 1, kTaskCost / cost()),
          contiguity(kernel, {b}, kDepth) > contiguity(kernel, {b}, kN)};
}

/// Vector i of the result has lane i of each of `vectors`. Both counts are powers of two.
std::vector<Reg> by_lane(const std::vector<Reg>& vectors) {
  const int count = int(vectors.size()), length = vectors[0].width();
  if (count > length) {
    const auto middle = vectors.begin() + count / 2;
    std::vector<Reg> result = by_lane({vectors.begin(), middle});
    const std::vector<Reg> rest = by_lane({middle, vectors.end()});
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    for (int i = 0; i < length; ++i) result[i] = pick_lanes(result[i], rest[i], all);
    return result;
  }
  std::vector<Reg> result;
  for (int first = 0; first < length; first += count) {
    std::vector<Reg> square = vectors;
    for (Reg& vector : square) vector = sub_lanes(vector, first, count);
    std::ranges::copy(transposed(square), std::back_inserter(result));
  }
  return result;
}

/// One patch of the result. For each run of the chain it packs its rows, and then one tile of
/// columns after another. Every tile sums the run from +0, and adds that to the patch's totals.
class Patch {
 public:
  Patch(Frame& frame, const Layout& layout, const Index& number)
      : frame_(frame),
        layout_(layout),
        core_(frame.kernel().profile),
        product_(product_of(frame.kernel())),
        width_(layout.width),
        depth_(frame.kernel().extents[kDepth]),
        run_blocks_(ceil_div(std::min(depth_.high(), kChainRun), core_.products())),
        batch_(number / (layout.rows.blocks * layout.columns.blocks)),
        row_patch_(number / layout.columns.blocks % layout.rows.blocks),
        column_patch_(number % layout.columns.blocks),
        totals_(frame.allocate(DType::F32, layout.rows.block_size() * layout.columns.block_size())),
        packed_a_(
            frame.allocate(DType::F32, layout.rows.block_size() * run_blocks_ * core_.words())),
        packed_b_(frame.allocate(DType::F32, layout.columns.tile * run_blocks_ * core_.words())) {}

  void emit() {
    // A depth of 0 has one run too, which sets the totals.
    frame_.loop(max(ceil_div(depth_, kChainRun), 1), [&](const Index& run) {
      for_each_row([&](const Index& m, const Index& row) { pack_a(run, m, row); });
      layout_.columns.for_each(
          frame_, column_patch_, [&](const Index& n, const Index& column, const Size& size) {
            const Size vectors = ceil_div(size, width_);
            pack_b(run, n, vectors);
            for_each_value(frame_, vectors, 1,
                           [&](int64_t count) { sum_tiles(run, column, count); });
          });
    });
    for_each_row([&](const Index& m, const Index& row) { finish(m, row); });
  }

 private:
  void for_each_row(const std::function<void(const Index& m, const Index& row)>& visit) {
    layout_.rows.for_each(frame_, row_patch_,
                          [&](const Index& m, const Index& row, const Size& rows) {
                            frame_.loop(rows, [&](const Index& i) { visit(m + i, row + i); });
                          });
  }

  /// Loops over those of the first `count` blocks along the depth that lie in the run.
  void loop_blocks(const Index& run, const Size& count,
                   const std::function<void(const Index&)>& body) {
    const Reg last = minimum(frame_.value(Index(count) - run * run_blocks_, DType::I32),
                             constant(DType::I32, run_blocks_));
    if (count.high() > 0) frame_.loop(constant(DType::I32, 0), last, run_blocks_, body);
  }

  /// Visits the run's blocks, with their first k. The short one gets code of its own.
  void for_each_block(const Index& run, const Tiling::Visitor& visit) {
    const int64_t products = core_.products();
    const Size whole = depth_ / products, rest = depth_ % products;
    loop_blocks(run, whole, [&](const Index& block) {
      visit(frame_.variable(frame_.value(run * run_blocks_ + block), whole) * products, block,
            products);
    });
    if (rest == 0) return;
    frame_.only_if({0, rest}, [&] {
      frame_.only_if(equals(run, whole / run_blocks_),
                     [&] { visit(whole * products, whole % run_blocks_, rest); });
    });
  }

  ExprId operand(int side) const { return frame_.kernel()[product_].operands[side]; }
  Reg zero() const { return constant_bits(frame_.kernel()[operand(0)].dtype, 0); }

  /// A block of one row of `a`, or of one column of `b`.
  Reg along_depth(int side, const Index& m, const Index& n, const Index& k) {
    return Elements(frame_, {batch_, m, n, k + lanes(core_.products())})
        .padded(operand(side), kDepth, zero());
  }

  Pointer a_slot(const Index& row, const Index& block) {
    return frame_.address(packed_a_, (row * run_blocks_ + block) * core_.words());
  }
  Pointer b_slot(const Index& vector, const Index& block) {
    return frame_.address(packed_b_, (vector * run_blocks_ + block) * core_.words() * width_);
  }
  Pointer total(const Index& row, const Index& column) {
    return frame_.address(totals_, row * layout_.columns.block_size() + column);
  }

  void pack_a(const Index& run, const Index& m, const Index& row) {
    for_each_block(run, [&](const Index& k, const Index& block, const Size&) {
      core_.pack_row(a_slot(row, block), along_depth(0, m, 0, k));
    });
  }

  /// For each k of a block, a vector of columns.
  std::vector<Reg> read_b(const Index& n, const Index& k, const Size& size) {
    if (layout_.transpose_b) {
      std::vector<Reg> columns(width_);
      for (int i = 0; i < width_; ++i) columns[i] = along_depth(1, 0, n + i, k);
      return by_lane(columns);
    }
    std::vector<Reg> halves(core_.products(), splat(zero(), width_));
    for (int64_t i = 0; i < size.high(); ++i) {
      Elements at(frame_, {batch_, 0, n + lanes(width_), k + i});
      halves[i] = at.padded(operand(1), kDepth, zero());
    }
    return halves;
  }

  void pack_b(const Index& run, const Index& n, const Size& vectors) {
    frame_.loop(vectors, [&](const Index& vector) {
      for_each_block(run, [&](const Index& k, const Index& block, const Size& size) {
        core_.pack_columns(b_slot(vector, block), read_b(n + vector * width_, k, size));
      });
    });
  }

  std::vector<Variable> sum_run(const Index& run, const Index& row, int64_t rows, int64_t vectors) {
    std::vector<Variable> sums;
    sums.reserve(rows * vectors);
    while (std::ssize(sums) < rows * vectors) {
      sums.emplace_back(splat(constant(DType::F32, 0), width_));
    }
    loop_blocks(run, ceil_div(depth_, core_.products()), [&](const Index& block) {
      std::vector<Pointer> a(rows), b(vectors);
      for (int64_t i = 0; i < rows; ++i) a[i] = a_slot(row + i, block);
      for (int64_t j = 0; j < vectors; ++j) b[j] = b_slot(j, block);
      std::vector<Reg> values(sums.size());
      std::ranges::transform(sums, values.begin(), &Variable::get);
      values = core_.add_block(values, a, b);
      for (size_t i = 0; i < sums.size(); ++i) sums[i].set(values[i]);
    });
    return sums;
  }

  void sum_tiles(const Index& run, const Index& column, int64_t vectors) {
    layout_.rows.for_each(
        frame_, row_patch_, [&](const Index&, const Index& row, const Size& size) {
          for_each_value(frame_, size, 1, [&](int64_t rows) {
            accumulate(run, row, column, vectors, sum_run(run, row, rows, vectors));
          });
        });
  }

  void accumulate(const Index& run, const Index& row, const Index& column, int64_t vectors,
                  const std::vector<Variable>& sums) {
    const auto write = [&](bool adds) {
      for (int64_t i = 0; i < std::ssize(sums); ++i) {
        const Pointer slot = total(row + i / vectors, column + i % vectors * width_);
        store(slot, adds ? load(slot, width_) + sums[i].get() : sums[i].get());
      }
    };
    if_then(frame_.value(run) > 0, [&] { write(true); }, [&] { write(false); });
  }

  // No run gives -0, so the chain's final +0 would change nothing.
  void finish(const Index& m, const Index& row) {
    layout_.columns.for_each(
        frame_, column_patch_, [&](const Index& n, const Index& column, const Size& size) {
          for_each_tile(frame_, size, width_, [&](const Index& i, const Size&) {
            Elements at(frame_, {batch_, m, n + i + lanes(width_)});
            at.provide(product_, load(total(row, column + i), width_));
            at.store_all();
          });
        });
  }

  Frame& frame_;
  const Layout& layout_;
  const TensorCoreCode core_;
  const ExprId product_;
  const int width_;
  const Size depth_;
  const int64_t run_blocks_;
  const Index batch_, row_patch_, column_patch_;
  const Pointer totals_, packed_a_, packed_b_;
};

}  // namespace

Schedule schedule_tensor_dot(const Kernel& kernel, const CpuMachine& machine) {
  const Layout layout = choose_layout(kernel, machine);
  const auto emit = [=](Frame& frame) {
    layout.tasks.for_each(frame, frame.task(), [&](const Index& patch, const Index&, const Size&) {
      Patch(frame, layout, patch).emit();
    });
  };
  return {"tensor_dot", {{layout.tasks.blocks, emit}}};
}

}  // namespace detc::cpu
