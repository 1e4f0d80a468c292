#include <algorithm>

#include "backend/cuda/bytes/byte_dot.h"
#include "backend/cuda/bytes/terms.h"
#include "backend/cuda/common/dot_runs.h"
#include "backend/cuda/common/vectors.h"
#include "backend/llvm/ptx_intrinsics.h"
#include "frontend/ir/products.h"
#include "opt/passes/prepack.h"

namespace detc::cuda {
namespace {

using namespace block_dot_operand;

constexpr int kMostThreads = 256;
/// The words of `b` that a thread loads before it needs the first.
constexpr int kWordsInFlight = 64;

/// A thread sums one run of `width` neighbouring columns for all rows, straight from global memory.
/// A block has `slots` runs of its columns under way, and adds them in order after each round.
struct ThinLayout {
  int rows;
  int columns = kPanelWidth;
  int width = kAccessBytes / kWordBytes;
  /// A ByteDot's may be shorter than the chain's.
  int run = kChainRun;
  int slots = 1;
  /// The bytes of `a` in one load.
  int a_width = kAccessBytes;

  int threads() const { return slots * columns / width; }
  Shape grid(const Shape& extents) const {
    return {extents[kBatch], min(extents[kM], 1), ceil_div(extents[kN], columns)};
  }
};

/// It suits the largest sizes. Loads are as wide as leaves the device enough threads.
ThinLayout choose_layout(const Kernel& kernel, const GpuMachine& machine) {
  constexpr int kFillingThreads = 6 * kWarp, kShortestRun = 64;
  const ByteProduct product(kernel);
  const Dims extents = kernel.extents.high();
  ThinLayout layout{int(std::clamp<int64_t>(extents[kM], 1, kThinByteRows))};
  const auto runs = [&] { return std::max<int64_t>(ceil_div(extents[kDepth], layout.run), 1); };
  const auto blocks = [&](int columns) { return extents[kBatch] * ceil_div(extents[kN], columns); };
  const auto fills = [&] {
    return blocks(layout.width) * runs() >= machine.multiprocessors * kFillingThreads;
  };
  while (!product.in_blocks() && layout.run > kShortestRun && !fills()) layout.run /= 2;
  while (layout.width > 1 &&
         !(fills() && loads_vectors(kernel, product.operand(kB), kN, layout.width))) {
    layout.width /= 2;
  }
  if (blocks(layout.columns) < machine.multiprocessors / 2) {
    layout.columns = kSectorBytes / kWordBytes;
  }
  // A warp that stays within one run shares its loads of `a`.
  while (layout.columns < std::min<int64_t>(kWarp * layout.width, extents[kN]) &&
         (runs() * layout.columns < kWarp * layout.width ||
          blocks(2 * layout.columns) >= 2 * machine.multiprocessors)) {
    layout.columns *= 2;
  }
  const int64_t rounds = ceil_div(runs(), kMostThreads * layout.width / layout.columns);
  layout.slots = int(ceil_div(runs(), rounds));
  while (layout.a_width > kWordBytes &&
         (kernel.extents[kDepth] % layout.a_width != 0 ||
          !loads_vectors(kernel, product.operand(kA), kDepth, layout.a_width))) {
    layout.a_width /= 2;
  }
  return layout;
}

class ThinByteDot {
 public:
  ThinByteDot(Frame& frame, const ThinLayout& layout)
      : frame_(frame),
        layout_(layout),
        extents_(frame.kernel().extents),
        product_(frame.kernel()),
        thread_(frame.variable(thread_number(), layout.threads())),
        block_(unflatten(frame.task(), layout.grid(extents_))),
        // Past the last column any will do.
        column_(frame.clamp(block_[kN] * per_slot() + thread_ % per_slot(),
                            ceil_div(extents_[kN], layout.width)) *
                    layout.width +
                lanes(layout.width)),
        sums_(frame.allocate(product_.dtype(), int64_t{layout.rows} * row_pitch())),
        totals_(frame.allocate(product_.dtype(), results())) {}

  void emit() {
    // Starting from +0 has the effect of adding it last.
    for_each_result([&](const Index& result) { store(total(result), zero()); });
    frame_.loop(ceil_div(extents_[kDepth], layout_.slots * layout_.run), [&](const Index& round) {
      sum_run((round * layout_.slots + thread_ / per_slot()) * layout_.run);
      block_barrier();
      for_each_result([&](const Index& result) { add_runs(result); });
      if (extents_[kDepth].high() > int64_t{layout_.slots} * layout_.run) block_barrier();
    });
    for_each_result([&](const Index& result) {
      run_epilogue(frame_,
                   {block_[kBatch], result / layout_.columns,
                    block_[kN] * layout_.columns + result % layout_.columns},
                   load(total(result)));
    });
  }

 private:
  /// One term of this thread's columns.
  struct Term {
    /// Past the depth it is the last one again, and does not count.
    Index wanted, first;
    std::vector<Reg> words;
    Reg scales, offsets;
  };

  Reg zero() const { return constant(product_.dtype(), 0); }
  int per_slot() const { return layout_.columns / layout_.width; }
  int results() const { return layout_.rows * layout_.columns; }
  /// It is padded, so that the rows of a warp meet different banks.
  int row_pitch() const {
    return int(round_up(layout_.slots * layout_.columns, kBanks)) + layout_.columns % kBanks;
  }
  Pointer total(const Index& result) const { return frame_.address(totals_, result); }

  void for_each_result(const std::function<void(const Index&)>& visit) const {
    frame_.loop(ceil_div(results(), layout_.threads()), [&](const Index& turn) {
      const Index result = turn * layout_.threads() + thread_;
      frame_.only_if({result, results()}, [&] { visit(result); });
    });
  }

  void add_runs(const Index& result) const {
    const Index first = result / layout_.columns * row_pitch() + result % layout_.columns;
    Reg sum = load(total(result));
    for (int slot = 0; slot < layout_.slots; ++slot) {
      sum = sum + load(frame_.address(sums_, first + slot * layout_.columns));
    }
    store(total(result), sum);
  }

  // A run past the last sums to +0.
  void sum_run(const Index& start) const {
    const int64_t length =
        std::min<int64_t>(layout_.run, round_up(extents_[kDepth].high(), kSlice));
    const int64_t batch = std::min(length, kWordsInFlight * kWordBytes / layout_.width);
    std::vector<Variable> sums;
    sums.reserve(layout_.rows);
    for (int row = 0; row < layout_.rows; ++row) sums.emplace_back(splat(zero(), layout_.width));
    frame_.loop(ceil_div(length, batch), [&](const Index& turn) {
      const Index first = start + turn * batch;
      frame_.only_if({first, extents_[kDepth]}, [&] {
        std::vector<Term> terms;
        for (int k = 0; k < batch; k += product_.term_steps())
          terms.push_back(load_term(first + k));
        for (int row = 0; row < layout_.rows; ++row) {
          frame_.if_sizes(max(extents_[kM], 1) > row, [&] {
            for (const Term& term : terms) sums[row].set(add_term(sums[row].get(), row, term));
          });
        }
      });
    });
    for (int row = 0; row < layout_.rows; ++row) {
      store(frame_.address(sums_, thread_ * layout_.width + row * row_pitch()), sums[row].get());
    }
  }

  Term load_term(const Index& wanted) const {
    const int steps = product_.term_steps();
    Term term{wanted, frame_.clamp(wanted / steps, ceil_div(extents_[kDepth], steps)) * steps};
    const auto right = [&](int place, int k) {
      const ExprId root = product_.operand(place);
      return with_safe_vectors(frame_, {block_[kBatch], 0, column_, term.first + k}, root)[root];
    };
    for (int k = 0; k < steps; k += kWordBytes) term.words.push_back(right(kB, k));
    if (product_.in_blocks()) term.scales = right(kBScales, 0);
    if (product_.has_offsets()) term.offsets = right(kBOffsets, 0);
    return term;
  }

  Reg add_term(Reg total, int row, const Term& term) const {
    const Index own_row = frame_.clamp(row, extents_[kM]);
    const auto left = [&](const Index& k) {
      return Elements(frame_, {block_[kBatch], own_row, 0, term.first + k});
    };
    std::vector<Reg> sums(layout_.width);
    for (int i = 0; i < layout_.width; ++i) {
      sums[i] = product_.in_blocks() ? ByteProduct::term_start() : lane(total, i);
    }
    const ExprId a = product_.operand(kA);
    const Reg padding = constant(frame_.kernel()[a].dtype, 0);
    for (int k = 0; k < product_.term_steps(); k += layout_.a_width) {
      const Reg words =
          relane(left(lanes(layout_.a_width) + k).padded(a, kDepth, padding), DType::U32);
      for (int word = 0; word < words.width(); ++word) {
        const Reg b = term.words[k / kWordBytes + word];
        for (int i = 0; i < layout_.width; ++i) {
          sums[i] = product_.add_products(sums[i], lane(words, word), lane(b, i));
        }
      }
    }
    Reg sum = from_lanes(sums);
    if (product_.in_blocks()) {
      Elements at = left(0);
      const RowTerm of_row =
          product_.row_term(at[product_.operand(kAScales)], at[product_.operand(kASums)]);
      sum = product_.add_term(total, sum, of_row, term.scales, term.offsets);
    }
    const Reg counts = frame_.holds({term.wanted, extents_[kDepth]});
    return counts.defined() ? select(counts, sum, total) : sum;
  }

  Frame& frame_;
  const ThinLayout layout_;
  const Shape& extents_;
  const ByteProduct product_;
  const Index thread_;
  const Position block_;
  const Index column_;
  /// Those of a round, by row, slot and column, and those of the rounds so far.
  const Pointer sums_, totals_;
};

}  // namespace

Schedule schedule_thin_byte_dot(const Kernel& kernel, const GpuMachine& machine) {
  const ThinLayout layout = choose_layout(kernel, machine);
  const auto emit = [=](Frame& frame) { ThinByteDot(frame, layout).emit(); };
  return {kernel.hero == Hero::BlockDot ? "thin_block_dot" : "thin_byte_dot",
          {{product(layout.grid(kernel.extents)), emit, layout.threads()}}};
}

}  // namespace detc::cuda
