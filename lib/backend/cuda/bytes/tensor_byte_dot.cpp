#include "backend/cuda/bytes/byte_dot.h"
#include "backend/cuda/bytes/terms.h"
#include "backend/cuda/tensor/dot.h"
#include "backend/cuda/tensor/tile_ring.h"
#include "backend/llvm/ptx_intrinsics.h"
#include "frontend/ir/products.h"

namespace detc::cuda {
namespace {

using namespace block_dot_operand;

/// `ldmatrix` cannot transpose words, so threads load those of `b` themselves. `mma` sees a square
/// with its columns in another order, so that a thread has neighbours in both halves, and no bank
/// is met twice. Column c of half h is the column `pair_start(c) + h`.
Index pair_start(const Index& column) {
  return column % 2 * 2 + column / 2 % 2 * 8 + column / 4 * 4;
}
/// So a thread has the sums of four neighbours, from this column on.
Index own_columns(const Index& thread) { return pair_start(thread % 4 * 2); }
constexpr int kOwnColumns = 4;

/// The fragment of rows is `a` and then each term's `RowTerm`, and that of columns is `b` and then
/// each term's scales and offsets. Past the depth all but `b` are zero, so a term adds nothing.
class TensorByteProduct final : public TensorProduct {
 public:
  explicit TensorByteProduct(const Kernel& kernel)
      : product_(kernel), terms_(kSlice / product_.term_steps()) {
    slice_depth = kSlice;
    has_runs = product_.in_blocks();
    sum_registers = has_runs ? 3 : 1;
    sum_instructions = has_runs ? terms_ * (product_.has_offsets() ? 4 : 3) : 0;
    const auto stage_columns = [&](int place, int steps) {
      stage(DotOperand::stored_columns(kernel, product_.operand(place), steps));
    };
    operands = {DotOperand::in_rows(kernel, product_.operand(kA), 1)};
    stage_columns(kB, kWordBytes);
    if (!has_runs) return;
    for (const int place : {kAScales, kASums}) {
      stage({DotOperand::in_rows(kernel, product_.operand(place), product_.term_steps())});
    }
    stage_columns(kBScales, product_.term_steps());
    if (product_.has_offsets()) stage_columns(kBOffsets, product_.term_steps());
  }

  Fragment load_rows(const Slice& slice, const Index& row) const override {
    Fragment fragment = {slice.rings[0].square(slice.step, row, slice.depth)};
    for (int k = 0; has_runs && k < kSlice; k += product_.term_steps()) {
      const auto of_both_rows = [&](int place) {
        const auto of = [&](int down) {
          return read(slice, product_.operand(place), kM, row + slice.thread / 4 + down, k);
        };
        return from_lanes({of(0), of(kMatrixSide)});
      };
      const RowTerm term = product_.row_term(of_both_rows(kAScales), of_both_rows(kASums));
      fragment.insert(fragment.end(), {term.scale, term.origin, term.scaled_sum});
    }
    return fragment;
  }

  Fragment load_columns(const Slice& slice, const Index& column) const override {
    const auto words = [&](int k) {
      return read(slice, product_.operand(kB), kN, column + pair_start(slice.thread / 4) + lanes(2),
                  slice.thread % 4 * kWordBytes + k, Past::Anything);
    };
    const Reg first = words(0), second = words(kSlice / 2);
    Fragment fragment = {pick_lanes(first, second, {0, 2, 1, 3})};
    for (int k = 0; has_runs && k < kSlice; k += product_.term_steps()) {
      for (const int place : {kBScales, product_.has_offsets() ? kBOffsets : kBScales}) {
        fragment.push_back(read(slice, product_.operand(place), kN,
                                column + own_columns(slice.thread) + lanes(kOwnColumns), k));
      }
    }
    return fragment;
  }

  Reg multiply(const Fragment& rows, const Fragment& columns, int half, Reg sums) const override {
    const auto products = [&](int term, Reg start) {
      return mma_on_bytes(product_.a_dtype(), product_.b_dtype(),
                          sub_lanes(rows[0], 2 * term, 4 / terms_),
                          sub_lanes(columns[0], 2 * half + term, 2 / terms_), start);
    };
    if (!has_runs) return products(0, sums);
    for (int term = 0; term < terms_; ++term) {
      const auto of_rows = [&](int part) {
        const Reg x = rows[1 + 3 * term + part];
        return pick_lanes(x, x, {0, 0, 1, 1});
      };
      const auto of_columns = [&](int part) {
        const Reg x = columns[1 + 2 * term + part];
        return pick_lanes(x, x, {half, half + 2, half, half + 2});
      };
      sums = product_.add_term(sums, products(term, splat(ByteProduct::term_start(), kSums)),
                               {of_rows(0), of_rows(1), of_rows(2)}, of_columns(0), of_columns(1));
    }
    // Or the integer sums of a whole step would wait in registers.
    compute_now(sums);
    return sums;
  }

  void put(const ResultTile& tile, const Index& row, const Index& column, const Index& thread,
           Reg first, Reg second) const override {
    for (const int sum : {0, 2}) {
      tile.put(row + thread / 4 + sum / 2 * kMatrixSide, column + own_columns(thread),
               pick_lanes(first, second, {sum, kSums + sum, sum + 1, kSums + sum + 1}));
    }
  }

 private:
  const ByteProduct product_;
  /// In a slice.
  const int terms_;
};

}  // namespace

Schedule schedule_tensor_byte_dot(const Kernel& kernel, const GpuMachine& machine) {
  const auto make = [](const Kernel& form) {
    return TensorProducts{std::make_shared<TensorByteProduct>(form)};
  };
  return schedule_on_tensor_cores(
      kernel.hero == Hero::BlockDot ? "tensor_block_dot" : "tensor_byte_dot", kernel,
      kThinByteRows + 1, make, machine);
}

}  // namespace detc::cuda
