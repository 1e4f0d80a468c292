#include <algorithm>

#include "backend/cuda/attention/attention.h"
#include "backend/cuda/tensor/mma.h"
#include "backend/llvm/ptx_inline.h"
#include "frontend/ir/scalar.h"
#include "support/text.h"

namespace detc::cuda {
namespace {

constexpr int kKeySteps = kAttentionBlock / kMmaDepth;

/// The profiles of tensor cores. A thread's scores lie as the next product wants its weights, so
/// those stay in registers. A square is 16 by 16, and a band is 16 rows.
class MmaProducts : public WarpProducts {
 public:
  MmaProducts(Frame& frame, const AttentionTiling& tiling, const Index& thread)
      : WarpProducts(frame, tiling, thread),
        bands_(tiling.thread_rows / 2),
        zeros_(splat(constant(DType::F32, 0), 4)) {
    for (int i = 0; i < bands_ * kKeySteps; ++i) weights_.emplace_back(bitcast(zeros_, DType::U32));
  }

  Index key(int j) const override { return lane_ % 4 * 2 + (j / 2 * kMmaColumns + j % 2); }
  int slot_width() const override { return 2; }

  void add_scores(Pointer queries, Pointer key_tile, const std::vector<Variable>& scores) override {
    for (int d = 0; d < tiling_.key_piece; d += kMmaDepth) {
      std::vector<Reg> q(bands_);
      for (int band = 0; band < bands_; ++band) {
        const Index row = first_row_ + band * kMmaRows + lane_ % 16;
        q[band] = load_square(queries, tiling_.key_piece, row, lane_ / 16 * 8 + d, false);
      }
      for (int step = 0; step < kKeySteps; ++step) {
        const Index row = lane_ / 16 * 8 + lane_ % 8 + step * kMmaDepth;
        const Reg k = load_square(key_tile, tiling_.key_piece, row, lane_ / 8 % 2 * 8 + d, false);
        for (int n = 0; n < 2 * bands_; ++n) {
          const auto score = [&](int i) -> const Variable& {
            return scores[(n / 2 * 2 + i / 2) * keys() + step * 4 + n % 2 * 2 + i % 2];
          };
          const Reg sums =
              mma(tiling_.dtype, q[n / 2], sub_lanes(k, n % 2 * 2, 2),
                  from_lanes({score(0).get(), score(1).get(), score(2).get(), score(3).get()}));
          for (int i = 0; i < 4; ++i) score(i).set(lane(sums, i));
        }
      }
    }
  }

  std::vector<Reg> keep_weights(const std::vector<Reg>& weights) override {
    const Reg ones = splat(constant(DType::U32, bits_of(1, tiling_.dtype) * 0x10001), 2);
    std::vector<Reg> totals;
    for (int band = 0; band < bands_; ++band) {
      Reg total = zeros_;
      for (int step = 0; step < kKeySteps; ++step) {
        std::vector<Reg> pairs(4);
        for (int m = 0; m < 4; ++m) {
          const int first = (band * 2 + m % 2) * keys() + step * 4 + m / 2 * 2;
          pairs[m] = round_pair(weights[first], weights[first + 1]);
        }
        weights_[band * kKeySteps + step].set(from_lanes(pairs));
        total = mma(tiling_.dtype, from_lanes(pairs), ones, total);
      }
      totals.insert(totals.end(), {lane(total, 0), lane(total, 2)});
    }
    return totals;
  }

  void sum_values(Pointer values, const LiveKeys& live, const Sink& sink) override {
    // Enough independent chains to hide the latency, in few registers.
    const int at_once = 4 / bands_, squares = tiling_.value_piece / kMmaDepth;
    for (int first = 0; first < squares; first += at_once) {
      const int count = std::min(at_once, squares - first);
      const std::vector<Reg> plain = multiply(values, first, count, {});
      const std::vector<Variable> sums(plain.begin(), plain.end());
      if_then(live.partial, [&] {
        if_rarely(ballot(may_hold_nan(sums)) != 0,
                  [&] { redo_by_rows(values, first, live, sums); });
      });
      for (int n = 0; n < std::ssize(sums); ++n) {
        for (int i = 0; i < 2; ++i) {
          sink(n % bands_ * 2 + i, first * 2 + n / bands_, sub_lanes(sums[n].get(), 2 * i, 2));
        }
      }
    }
  }

 private:
  Reg load_square(Pointer tile, int piece, const Index& row, const Index& column,
                  bool transposed) const {
    return load_matrices(frame_.address(tile, row * tiling_.stride(piece) + column), 4, transposed);
  }

  Reg round_pair(Reg low, Reg high) const {
    return inline_ptx(cat("cvt.rn.", tiling_.dtype, "x2.f32 $0, $1, $2;"), {high, low}, 1);
  }

  /// The sums of `count` squares of columns: for each slot, those of each band. If `keys` is
  /// defined, the values of other keys are taken as zeros.
  std::vector<Reg> multiply(Pointer values, int first, int count, Reg keys) const {
    std::vector<Reg> sums(size_t(count) * 2 * bands_, zeros_);
    for (int step = 0; step < kKeySteps; ++step) {
      for (int square = 0; square < count; ++square) {
        Reg v = load_square(values, tiling_.value_piece, lane_ % 16 + step * kMmaDepth,
                            lane_ / 16 * 8 + (first + square) * kMmaDepth, true);
        if (keys.defined()) v = v & live_halves(keys, step);
        for (int n = 0; n < 2 * bands_; ++n) {
          Reg& sum = sums[square * 2 * bands_ + n];
          sum = mma(tiling_.dtype, weights_[n % bands_ * kKeySteps + step].get(),
                    sub_lanes(v, n / bands_ * 2, 2), sum);
        }
      }
    }
    return sums;
  }

  /// For the thread's four words of a square of v: ones in the halves whose key is in the set.
  Reg live_halves(Reg keys, int step) const {
    const Reg own = convert(keys >> frame_.value(key(step * 4), DType::U64), DType::U32);
    const auto pair = [](Reg bits) { return (bits & 1) * 0xFFFF | (bits >> 1 & 1) * 0xFFFF0000U; };
    return from_lanes({pair(own), pair(own >> 8), pair(own), pair(own >> 8)});
  }

  /// A tensor core gives all rows the same values, so each row takes a turn with its own.
  void redo_by_rows(Pointer values, int first, const LiveKeys& live,
                    const std::vector<Variable>& sums) const {
    frame_.loop(tiling_.warp_rows(), [&](const Index& turn) {
      const Reg keys = live.of_row(first_row_ + turn);
      const auto mine = [&](int i) { return frame_.value(row(i) - first_row_ - turn) == 0; };
      for (int n = 0; n < std::ssize(sums); n += 2 * bands_) {
        const std::vector<Reg> exact = multiply(values, first + n / (2 * bands_), 1, keys);
        for (int m = 0; m < 2 * bands_; ++m) {
          const Reg upper = mine(m % bands_ * 2), lower = mine(m % bands_ * 2 + 1);
          sums[n + m].set(
              select(from_lanes({upper, upper, lower, lower}), exact[m], sums[n + m].get()));
        }
      }
    });
  }

  const int bands_;
  const Reg zeros_;
  /// For each band, the operand of each step along the keys.
  std::vector<Variable> weights_;
};

}  // namespace

std::unique_ptr<WarpProducts> mma_products(Frame& frame, const AttentionTiling& tiling,
                                           const Index& thread) {
  return std::make_unique<MmaProducts>(frame, tiling, thread);
}

}  // namespace detc::cuda
