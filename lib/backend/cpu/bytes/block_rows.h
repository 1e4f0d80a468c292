#pragma once

#include "backend/cpu/bytes/block_tiling.h"

namespace detc::cpu {

/// A block's activations, copied to scratch memory. One run of one row is a record of its codes,
/// and of the numbers that each term needs. A run's records lie together, so that they spread over
/// the cache whatever K is.
class BlockRows {
 public:
  /// Where a term lies along K.
  struct Term {
    Index run;     ///< Within the block.
    Index number;  ///< Within the run.
  };

  /// For `count` rows, which is an `i64` of at most `most_rows`.
  BlockRows(Frame& frame, const BlockTiling& tiling, Reg count, int64_t most_rows);

  /// Copies the run that starts at `from` in the kernel.
  void pack(const Position& from, const Index& row, const Index& run) const;

  // Scalars.
  Reg word(const Index& row, const Term& term, int digit, int64_t number) const;
  /// What the term's integer sum starts from, which takes the weights' zero off.
  Reg start(const Index& row, const Term& term) const;
  Reg scale(const Index& row, const Term& term) const;
  /// The factor of the weights' offset.
  Reg scaled_sum(const Index& row, const Term& term) const;

 private:
  /// The places of a record's parts, in words.
  struct Record {
    Record(const Kernel& kernel, const TermSums& sums);

    int64_t terms, digit_words, scales, starts, scaled_sums, words;
  };

  Pointer slot(const Index& row, const Index& run, const Index& word, DType dtype) const;
  Reg read(const Position& from, int operand, int64_t first, int64_t step, int count) const;
  Reg read_scales(const Position& from) const;

  Frame& frame_;
  const TermSums& sums_;
  Record record_;
  Reg run_words_;
  Pointer packed_;
};

}  // namespace detc::cpu
