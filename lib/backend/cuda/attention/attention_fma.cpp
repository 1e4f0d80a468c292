#include <algorithm>
#include <numeric>

#include "backend/cuda/attention/attention.h"

namespace detc::cuda {
namespace {

/// The profile `portable`. Both products read 16 bytes at a time along their depth, so nothing is
/// transposed. The weights pass through shared memory, within the warp.
class FmaProducts : public WarpProducts {
 public:
  FmaProducts(Frame& frame, const AttentionTiling& tiling, const Index& thread)
      : WarpProducts(frame, tiling, thread),
        weights_(frame.allocate(tiling.dtype, tiling.rows() * AttentionTiling::kWeightStride)) {}

  Index key(int j) const override { return lane_ % tiling_.across + j * tiling_.across; }
  int slot_width() const override {
    return std::min(tiling_.vector(), tiling_.value_piece / tiling_.across);
  }

  void add_scores(Pointer queries, Pointer key_tile, const std::vector<Variable>& scores) override {
    const int vector = tiling_.vector(), steps = tiling_.key_piece / vector;
    const auto read = [&](Pointer tile, const Index& row, const Index& step) {
      return load(frame_.address(tile, row * tiling_.stride(tiling_.key_piece) + step * vector),
                  vector);
    };
    const auto multiply = [&](const Index& step) {
      std::vector<Reg> q(tiling_.thread_rows), k(keys());
      for (int i = 0; i < tiling_.thread_rows; ++i) q[i] = read(queries, row(i), step);
      for (int j = 0; j < keys(); ++j) k[j] = read(key_tile, key(j), step);
      for (int d = 0; d < vector; ++d) {
        for (size_t n = 0; n < scores.size(); ++n) {
          scores[n].set(fma(lane(q[n / keys()], d), lane(k[n % keys()], d), scores[n].get()));
        }
      }
    };
    const int unroll = std::gcd(steps, kUnroll);
    frame_.loop(steps / unroll, [&](const Index& turn) {
      for (int u = 0; u < unroll; ++u) multiply(turn * unroll + u);
    });
  }

  std::vector<Reg> keep_weights(const std::vector<Reg>& weights) override {
    std::vector<Reg> totals(tiling_.thread_rows);
    for (int i = 0; i < tiling_.thread_rows; ++i) {
      const auto first = weights.begin() + int64_t{i} * keys();
      for (int j = 0; j < keys(); ++j) store(weight(i, key(j)), first[j]);
      totals[i] =
          fold_across(fold_in_halves({first, first + keys()}), tiling_.across, std::plus<>());
    }
    return totals;
  }

  void sum_values(Pointer values, const LiveKeys& live, const Sink& sink) override {
    const Reg zero = splat(constant(tiling_.dtype, 0), slot_width());
    std::vector<Variable> sums;
    sums.reserve(size_t(tiling_.thread_rows) * slots());
    for (int n = 0; n < tiling_.thread_rows * slots(); ++n) sums.emplace_back(zero);
    const int vector = tiling_.vector(), at_once = kUnroll * vector;
    frame_.loop(frame_.value(0), (live.count + (at_once - 1)) / at_once, kAttentionBlock / at_once,
                [&](const Index& turn) {
                  for (int u = 0; u < kUnroll; ++u) {
                    add_values(values, turn * at_once + u * vector, vector, sums, {});
                  }
                });
    if_then(live.partial, [&] {
      if_rarely(may_hold_nan(sums), [&] {
        for (const Variable& sum : sums) sum.set(zero);
        frame_.loop(kAttentionBlock, [&](const Index& key) {
          add_values(values, key, 1, sums, [&](int i) {
            return (live.of_row(row(i)) >> frame_.value(key, DType::U64) & 1) != 0;
          });
        });
      });
    });
    for (int n = 0; n < std::ssize(sums); ++n) sink(n / slots(), n % slots(), sums[n].get());
  }

 private:
  static constexpr int kUnroll = 2;

  Pointer weight(int i, const Index& key) const {
    return frame_.address(weights_, row(i) * AttentionTiling::kWeightStride + key);
  }

  /// Adds `count` keys to the rows for which `counts` holds, or to all.
  void add_values(Pointer values, const Index& first, int count, const std::vector<Variable>& sums,
                  const std::function<Reg(int i)>& counts) const {
    std::vector<Reg> p(tiling_.thread_rows);
    for (int i = 0; i < tiling_.thread_rows; ++i) p[i] = load(weight(i, first), count);
    for (int j = 0; j < count; ++j) {
      for (int slot = 0; slot < slots(); ++slot) {
        const Index place = (first + j) * tiling_.stride(tiling_.value_piece) + column(slot);
        const Reg v = load(frame_.address(values, place), slot_width());
        for (int i = 0; i < tiling_.thread_rows; ++i) {
          const Variable& sum = sums[i * slots() + slot];
          const Reg next = fma(lane(p[i], j), v, sum.get());
          sum.set(counts ? select(counts(i), next, sum.get()) : next);
        }
      }
    }
  }

  const Pointer weights_;
};

}  // namespace

std::unique_ptr<WarpProducts> fma_products(Frame& frame, const AttentionTiling& tiling,
                                           const Index& thread) {
  return std::make_unique<FmaProducts>(frame, tiling, thread);
}

}  // namespace detc::cuda
