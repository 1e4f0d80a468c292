#include "backend/cpu/scan/long_scan.h"

#include "backend/cpu/common/memory.h"
#include "backend/cpu/common/tiling.h"
#include "backend/cpu/scan/scan.h"
#include "backend/emit/arithmetic.h"
#include "backend/llvm/x86_intrinsics.h"

namespace detc::cpu {
namespace {

class LongScan {
 public:
  LongScan(Frame& frame, const Sweep& sweep, const Place& piece, int width)
      : frame_(frame),
        sweep_(sweep),
        piece_(piece),
        width_(width),
        tile_(width * kChainRun),
        // An odd number of vectors spreads the lanes over the cache's sets.
        pitch_(kChainRun + width),
        carries_(sweep.carries(frame, piece)),
        prefixes_(frame.allocate(sweep.dtype(), 2 * width * pitch_)),
        run_carries_(frame.allocate(sweep.dtype(), width)),
        total_(sweep.neutral()) {}

  void emit() {
    const int64_t tiles = kLongPiece / tile_, squares = kChainRun / width_;
    frame_.loop(tiles, [&](const Index& tile) {
      const Variable running(sweep_.neutral(width_));
      frame_.loop(squares, [&](const Index& square) {
        scan_square(tile, square, running);
        if (!sweep_.writes_prefixes()) return;
        frame_.only_if({tile - 1, tiles},
                       [&] { write_part(frame_.variable(frame_.value(tile - 1), tiles), square); });
      });
      for (int i = 0; i < width_; ++i) {
        store(run_carries_ + i, total_.get());
        total_.set(sweep_.join(total_.get(), lane(running.get(), i)));
      }
    });
    sweep_.write_total(frame_, piece_, total_.get());
    if (!sweep_.writes_prefixes()) return;
    frame_.loop(squares, [&](const Index& part) { write_part(tiles - 1, part); });
  }

 private:
  Place terms_at(const Index& offset) const {
    return {piece_.outer, piece_.along * kLongPiece + offset, 0, width_};
  }

  Pointer slot(const Index& tile, const Index& run, const Index& offset) const {
    return frame_.address(prefixes_, (tile % 2 * width_ + run) * pitch_ + offset);
  }

  void scan_square(const Index& tile, const Index& square, const Variable& running) {
    const int64_t area = int64_t{width_} * width_;
    const Index later = terms_at((tile + 1) * tile_ + square * area).along;
    prefetch_terms(frame_, sweep_, piece_.outer * sweep_.shape().length + later, area);
    std::vector<Reg> vectors(width_);
    for (int i = 0; i < width_; ++i) {
      vectors[i] = sweep_.read(frame_, terms_at(tile * tile_ + i * kChainRun + square * width_));
    }
    vectors = transposed(vectors);
    for (Reg& terms : vectors) running.set(terms = sweep_.join(running.get(), terms));
    if (!sweep_.writes_prefixes()) return;
    vectors = transposed(vectors);
    for (int i = 0; i < width_; ++i) store(slot(tile, i, square * width_), vectors[i]);
  }

  /// Writes as many prefixes as a square has, in the order of memory.
  void write_part(const Index& tile, const Index& part) {
    const Index first = part * width_ * width_, run = first / kChainRun;
    std::vector<Reg> carries = carries_;
    carries.insert(carries.begin(), load(frame_.address(run_carries_, run)));
    frame_.loop(width_, [&](const Index& vector) {
      const Reg prefixes = load(slot(tile, run, first % kChainRun + vector * width_), width_);
      write_along_row(frame_, sweep_, terms_at(tile * tile_ + first + vector * width_), prefixes,
                      carries);
    });
  }

  Frame& frame_;
  const Sweep& sweep_;
  const Place piece_;
  const int width_;
  const int64_t tile_, pitch_;
  const std::vector<Reg> carries_;
  /// Within their runs, for this tile and the one before it.
  const Pointer prefixes_;
  /// What the piece's earlier runs add to each run of the tile that is being written.
  const Pointer run_carries_;
  const Variable total_;
};

}  // namespace

void scan_long_piece(Frame& frame, const Sweep& sweep, const Place& piece, int width) {
  LongScan(frame, sweep, piece, width).emit();
}

void write_along_row(Frame& frame, const Sweep& sweep, const Place& terms, Reg prefixes,
                     const std::vector<Reg>& carries) {
  const Pointer result = frame.parameter(0);
  const Size& length = sweep.shape().length;
  const int64_t bytes = size_of(result.dtype());
  if (result.dtype() != sweep.dtype() || sweep.scans_totals() || length.high() < kChainRun ||
      terms.count != prefixes.width() || prefixes.width() * bytes % kRowScanBytes != 0 ||
      !should_stream(frame.kernel(), 0, int(current_target().cpu().cache_line_bytes / bytes))) {
    return sweep.write(frame, terms, prefixes, carries);
  }
  for (const Reg carry : carries) prefixes = sweep.join(splat(carry, prefixes.width()), prefixes);
  store_streaming(frame.address(result, terms.outer * length + terms.along), canonical(prefixes));
}

}  // namespace detc::cpu
