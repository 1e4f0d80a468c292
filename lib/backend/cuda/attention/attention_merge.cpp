#include <algorithm>

#include "backend/cuda/attention/attention.h"

namespace detc::cuda {
namespace {

/// A warp takes 32 columns of a row, and 32 blocks at a time. Their factors follow from a running
/// maximum, so a thread finds each block's, and only two operations a block are in sequence.
class RowMerge {
 public:
  RowMerge(Frame& frame, const Attention& attention, const BlockStates& states, const Index& row,
           const Index& lane, const Index& column)
      : frame_(frame),
        blocks_(attention.blocks()),
        states_(states),
        row_(row),
        lane_(lane),
        column_(frame.clamp(column, attention.columns)),
        zero_(constant(attention.dtype, 0)),
        maximum_(lowest_score(attention.dtype)),
        total_(zero_),
        sum_(zero_) {}

  Reg result() {
    frame_.loop(ceil_div(blocks_, kWarp), [&](const Index& turn) {
      const Index block = turn * kWarp + lane_;
      const Reg header = load(states_.header(frame_, row_, frame_.clamp(block, blocks_)), 2);
      const Reg live = both(frame_.holds({block, blocks_}), ~(lane(header, 1) < 0));
      const Reg votes = ballot(live);
      if_then(votes != 0, [&] {
        add_blocks(turn * kWarp, votes, lane(header, 0), select(live, lane(header, 1), zero_));
      });
    });
    return result_of(sum_.get(), reciprocal_of_total(total_.get()));
  }

 private:
  void add_blocks(const Index& first, Reg votes, Reg maximum, Reg total) {
    std::vector<Reg> sums(std::min<int64_t>(blocks_.high(), kWarp));
    for (int i = 0; i < std::ssize(sums); ++i) {
      // A skipped block has no sums, so something that is written is read in their place.
      const Reg live = (votes >> i & 1) != 0;
      const Pointer place = states_.sums(frame_, row_, first + i, column_);
      sums[i] = select(live, load(select(live, place, states_.header(frame_, row_, 0))), zero_);
    }
    Reg running = larger(maximum_.get(), maximum);
    for (int distance = 1; distance < kWarp; distance *= 2) {
      running = larger(running, shuffle_up(running, distance));
    }
    const Merge own(select(frame_.value(lane_) == 0, maximum_.get(), shuffle_up(running, 1)),
                    maximum);
    const auto of_block = [](Reg x, int i) { return shuffle(x, constant(DType::I32, i)); };
    maximum_.set(of_block(running, kWarp - 1));
    for (int i = 0; i < std::ssize(sums); ++i) {
      const Merge merge({}, of_block(own.kept, i), of_block(own.added, i));
      total_.set(merge(total_.get(), of_block(total, i)));
      sum_.set(merge(sum_.get(), sums[i]));
    }
  }

  Frame& frame_;
  const Size blocks_;
  const BlockStates& states_;
  const Index row_, lane_, column_;
  const Reg zero_;
  const Variable maximum_, total_, sum_;
};

}  // namespace

Step merge_attention_blocks(const Attention& attention, const BlockStates& states) {
  const Size parts = ceil_div(attention.columns, kWarp);
  const auto emit = [=](Frame& frame) {
    const Index lane = frame.variable(thread_number(), kWarp);
    const Index row = frame.task() / parts, column = frame.task() % parts * kWarp + lane;
    const Reg result = RowMerge(frame, attention, states, row, lane, column).result();
    frame.only_if({column, attention.columns}, [&] {
      AttentionGroup(frame, attention, row / attention.rows)
          .write(row % attention.rows, column, result);
    });
  };
  return {attention.groups * attention.rows * parts, emit, kWarp};
}

}  // namespace detc::cuda
