#include "backend/cpu/scan/scan.h"

#include <algorithm>

#include "backend/cpu/common/memory.h"
#include "backend/cpu/common/tiling.h"
#include "backend/cpu/scan/long_scan.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/scan.h"

namespace detc::cpu {
namespace {

/// Scans rows with one run in each lane of a vector. A tile of runs is copied to scratch memory,
/// scanned there a transposed square at a time, and written out with its carries.
class RowScan {
 public:
  RowScan(Frame& frame, const Sweep& sweep, int width)
      : frame_(frame),
        sweep_(sweep),
        width_(width),
        length_(sweep.shape().length),
        runs_(parts_of(length_, kChainRun)),
        squares_(parts_of(min(length_, kChainRun), width)),
        // An odd number of vectors spreads the lanes over the cache's sets.
        pitch_((squares_.high() | 1) * width),
        tile_(frame.allocate(sweep.dtype(), width * pitch_)),
        totals_(frame.allocate(sweep.dtype(), width)),
        carry_(sweep.neutral()) {}

  /// Scans the pieces [first, last), counted through all rows.
  void emit(const Index& first, const Index& last) {
    const Reg end = frame_.value(first_run(last));
    const auto scan_tile = [&](Reg start) {
      const Reg count = minimum(end - start, constant(end.dtype(), width_));
      for_each_run(start, count, [&](const Run& run) { fill(run); });
      scan_lanes(frame_.variable(start, sweep_.shape().outer * runs_));
      for_each_run(start, count, [&](const Run& run) { drain(run); });
    };
    for_range(frame_.value(first_run(first)), end, scan_tile, width_);
  }

 private:
  struct Run {
    Index lane, row, number;
    Size size;
  };

  Index first_run(const Index& piece) const {
    return piece / sweep_.pieces() * runs_ + piece % sweep_.pieces() * (sweep_.piece() / kChainRun);
  }

  /// A row's short last run gets code of its own.
  void for_each_run(Reg start, Reg count, const std::function<void(const Run&)>& visit) {
    const Size whole = length_ / kChainRun;
    frame_.loop(frame_.value(0), count, width_, [&](const Index& lane) {
      const Index run = frame_.variable(start + frame_.value(lane), sweep_.shape().outer * runs_);
      const Reg number = frame_.value(run % runs_);
      const auto visit_whole = [&] {
        visit({lane, run / runs_, frame_.variable(number, whole), kChainRun});
      };
      if (length_ % kChainRun == 0) return visit_whole();
      if_then(number < frame_.value(whole, number.dtype()), visit_whole,
              [&] { visit({lane, run / runs_, whole, length_ % kChainRun}); });
    });
  }

  void for_each_vector(const Run& run, const std::function<void(const Place&, Pointer)>& visit) {
    for_each_tile(frame_, run.size, width_, [&](const Index& start, const Size& size) {
      visit({run.row, run.number * kChainRun + start, 0, size},
            frame_.address(tile_, run.lane * pitch_ + start));
    });
  }

  void fill(const Run& run) {
    for_each_vector(run, [&](const Place& terms, Pointer slot) {
      store(slot, sweep_.read(frame_, terms));
      if (!should_stream(frame_.kernel(), 0, int(kChainRun)))
        prefetch_prefixes(frame_, sweep_, terms.outer * length_ + terms.along, 1);
    });
  }

  /// Meanwhile, memory fetches the next tile's terms.
  void scan_lanes(const Index& run) {
    const Index first = run / runs_ * length_ + run % runs_ * kChainRun;
    const int64_t area = width_ * width_;
    const Variable running(sweep_.neutral(width_));
    frame_.loop(squares_, [&](const Index& square) {
      prefetch_terms(frame_, sweep_, first + (square + squares_) * area, area);
      const Pointer corner = frame_.address(tile_, square * width_);
      std::vector<Reg> vectors(width_);
      for (int i = 0; i < width_; ++i) vectors[i] = load(corner + i * pitch_, width_);
      vectors = transposed(vectors);
      for (Reg& terms : vectors) running.set(terms = sweep_.join(running.get(), terms));
      if (!sweep_.writes_prefixes()) return;
      vectors = transposed(vectors);
      for (int i = 0; i < width_; ++i) store(corner + i * pitch_, vectors[i]);
    });
    store(totals_, running.get());
  }

  void drain(const Run& run) {
    const int64_t runs_per_piece = sweep_.piece() / kChainRun;
    const Place piece{run.row, run.number / runs_per_piece, 0};
    std::vector<Reg> carries = sweep_.carries(frame_, piece);
    Reg total = load(frame_.address(totals_, run.lane));
    if (sweep_.chains_runs()) {
      const Reg continues = frame_.value(run.number % runs_per_piece) > 0;
      carries.insert(carries.begin(), select(continues, carry_.get(), sweep_.neutral()));
      carry_.set(total = sweep_.join(carries[0], total));
    }
    sweep_.write_total(frame_, piece, total);
    if (!sweep_.writes_prefixes()) return;
    for_each_vector(run, [&](const Place& terms, Pointer slot) {
      write_along_row(frame_, sweep_, terms, load(slot, width_for(terms.count)), carries);
    });
  }

  Frame& frame_;
  const Sweep& sweep_;
  const int width_;
  const Size length_, runs_, squares_;
  const int64_t pitch_;
  const Pointer tile_, totals_;
  const Variable carry_;
};

Step scan_rows(const Sweep& sweep, int widest, int64_t cost) {
  const Size length = min(sweep.shape().length, sweep.piece());
  const int width =
      std::min({widest, kRowScanBytes / std::max(4, size_of(sweep.dtype())), width_for(length)});
  const Size pieces = sweep.shape().outer * sweep.pieces();
  // A task has enough runs for its lanes. A long piece is a task of its own.
  static_assert(kTaskCost <= kLongPiece);
  const Size least = parts_of(width, parts_of(length, kChainRun));
  const Size per_task = parts_of(parts_of(kTaskCost, length * cost), least) * least;
  const Size long_pieces = sweep.piece() == kLongPiece ? sweep.shape().length / kLongPiece : 0;
  const auto emit = [=](Frame& frame) {
    const Index first = frame.variable(frame.value(frame.task() * per_task), pieces);
    const Reg number = frame.value(first % sweep.pieces());
    const auto scan_long = [&] {
      scan_long_piece(frame, sweep,
                      {first / sweep.pieces(), frame.variable(number, long_pieces), 0}, width);
    };
    const auto scan_short = [&] {
      RowScan(frame, sweep, width).emit(first, frame.clamp(first + per_task, pieces + 1));
    };
    if (long_pieces == 0) return scan_short();
    if (long_pieces == sweep.pieces()) return scan_long();
    if_then(number < frame.value(long_pieces, number.dtype()), scan_long, scan_short);
  };
  return {parts_of(pieces, per_task), emit};
}

/// Scans a block of neighbouring columns with vectors across them. It takes a few terms of each at
/// a time, so that it reads long contiguous spans and its states stay in cache.
class ColumnScan {
 public:
  ColumnScan(Frame& frame, const Sweep& sweep, const Tiling& vectors, Index block)
      : frame_(frame),
        sweep_(sweep),
        vectors_(vectors),
        block_(std::move(block)),
        running_(frame.allocate(sweep.dtype(), vectors.block_size())),
        carry_(frame.allocate(sweep.dtype(), vectors.block_size())) {}

  void emit(const Index& outer, const Index& piece) {
    const Size length = sweep_.shape().length, whole = length / kChainRun;
    const int64_t runs_per_piece = sweep_.piece() / kChainRun;
    outer_ = outer;
    piece_ = piece;
    reset(carry_);
    frame_.loop(frame_.value(piece * runs_per_piece),
                minimum(frame_.value((piece + 1) * runs_per_piece), frame_.value(whole)), whole,
                [&](const Index& run) { scan_run(run, kChainRun); });
    if (length % kChainRun != 0) {
      frame_.only_if(equals(piece, sweep_.pieces() - 1),
                     [&] { scan_run(whole, length % kChainRun); });
    }
    if (!sweep_.writes_totals()) return;
    for_each_vector([&](const Place& place, const Index& offset) {
      sweep_.write_total(frame_, place, state(carry_, place, offset));
    });
  }

 private:
  static constexpr int64_t kTermsPerVisit = 4;

  /// Visits the block's places in the current piece, each with the offset of its states.
  void for_each_vector(const std::function<void(const Place&, const Index&)>& visit) {
    vectors_.for_each(frame_, block_,
                      [&](const Index& start, const Index& offset, const Size& size) {
                        visit({outer_, piece_, start, size}, offset);
                      });
  }

  Reg state(Pointer states, const Place& place, const Index& offset) {
    return load(frame_.address(states, offset), width_for(place.count));
  }

  void reset(Pointer states) {
    for_each_vector([&](const Place& place, const Index& offset) {
      store(frame_.address(states, offset), sweep_.neutral(width_for(place.count)));
    });
  }

  void scan_run(const Index& run, const Size& size) {
    reset(running_);
    for_each_batch(frame_, size, kTermsPerVisit, [&](const Index& first, int64_t count) {
      for_each_vector([&](const Place& place, const Index& offset) {
        take_terms(place, offset, run * kChainRun + first, count);
      });
    });
    for_each_vector([&](const Place& place, const Index& offset) {
      store(frame_.address(carry_, offset),
            sweep_.join(state(carry_, place, offset), state(running_, place, offset)));
    });
  }

  /// The CPU itself would be slow to start on each of the spans.
  void prefetch_next_visit(const Place& place, const Index& first, int64_t count) {
    const ScanShape& shape = sweep_.shape();
    frame_.if_sizes(vectors_.blocks > 1, [&] {
      for (int64_t i = 0; i < count; ++i) {
        const Index along = first + i + kTermsPerVisit;
        const Index next = (place.outer * shape.length + along) * shape.inner + place.inner;
        prefetch_terms(frame_, sweep_, next, 1);
        prefetch_prefixes(frame_, sweep_, next, 1);
      }
    });
  }

  void take_terms(Place place, const Index& offset, const Index& first, int64_t count) {
    std::vector<Reg> carries = sweep_.carries(frame_, place);
    if (sweep_.chains_runs()) carries.insert(carries.begin(), state(carry_, place, offset));
    Reg running = state(running_, place, offset);
    prefetch_next_visit(place, first, count);
    for (int64_t i = 0; i < count; ++i) {
      place.along = first + i;
      running = sweep_.join(running, sweep_.read(frame_, place));
      if (sweep_.writes_prefixes()) sweep_.write(frame_, place, running, carries);
    }
    store(frame_.address(running_, offset), running);
  }

  Frame& frame_;
  const Sweep& sweep_;
  const Tiling vectors_;
  const Index block_;
  const Pointer running_, carry_;
  Index outer_, piece_;
};

Step scan_columns(const Sweep& sweep, int width, int64_t cost) {
  constexpr int64_t kSpanBytes = 2048;
  const ScanShape& shape = sweep.shape();
  const auto vectors =
      Tiling::with_blocks_of(shape.inner, width, kSpanBytes / size_of(sweep.dtype()) / width);
  const Size piece_cost =
      min(vectors.tiles() * width, vectors.block_size()) * min(shape.length, sweep.piece()) * cost;
  const auto pieces =
      Tiling::with_blocks_of(shape.outer * sweep.pieces(), 1, kTaskCost / piece_cost);
  const auto emit = [=](Frame& frame) {
    ColumnScan scan(frame, sweep, vectors, frame.task() % vectors.blocks);
    pieces.for_each(frame, frame.task() / vectors.blocks,
                    [&](const Index& piece, const Index&, const Size&) {
                      scan.emit(piece / sweep.pieces(), piece % sweep.pieces());
                    });
  };
  return {pieces.blocks * vectors.blocks, emit};
}

}  // namespace

Schedule schedule_scan(const Kernel& kernel, const CpuMachine& machine) {
  const int width = machine.vector_bytes / std::max(4, size_of(kernel.node.type.dtype));
  const int64_t cost = cost_per_element(kernel) + 1;
  const auto step_of = [&](const Sweep& sweep) {
    return sweep.shape().inner == 1 ? scan_rows(sweep, width, cost)
                                    : scan_columns(sweep, width, cost);
  };
  return unless_empty(kernel, [&] { return Sweep::schedule(kernel, kLongPiece, step_of); });
}

}  // namespace detc::cpu
