#include "backend/cuda/scan/scan.h"

#include <algorithm>

#include "backend/cuda/common/vectors.h"
#include "backend/cuda/scan/look_back.h"
#include "backend/heroes/scan.h"
#include "backend/llvm/ptx_intrinsics.h"

namespace detc::cuda {
namespace {

constexpr int kThreads = LookBack::kThreads;
/// The most loads that a thread has in flight where their number depends on the run. Longer batches
/// would leave longer rests, and each needs code of its own.
constexpr int64_t kRangedBatch = 8;

/// The most neighbours that a thread moves at once, in an axis that it must divide.
int widest_vector(const Sweep& sweep, const Size& extent) {
  return dividing_width(extent, std::min(4, kAccessBytes / size_of(sweep.dtype())));
}

/// The last sweep starts with what the first left in the cache.
Index ordered_block(Frame& frame, const Sweep& sweep, const Size& blocks) {
  if (!sweep.writes_prefixes() || sweep.pieces() == 1) return frame.task();
  return frame.variable(frame.value(Index(blocks - 1) - frame.task()), blocks);
}

/// The runs that fit in a block's share of a multiprocessor's shared memory.
int64_t runs_per_tile(DType dtype) { return size_of(dtype) == 8 ? 16 : 32; }

/// A tile is `runs` neighbouring runs of each of `rows` rows. A block takes a section of its rows,
/// which is `tiles` tiles long.
struct Tile {
  static constexpr int64_t kMostSlots = 4 * kThreads;

  int width;
  /// The elements in a vector or in a bank's word, whichever is more.
  int unit;
  /// The most elements.
  int64_t capacity;
  Size run_length, runs, rows, tiles;

  /// The distance between runs in shared memory. An odd number of units meets every bank.
  Size pitch() const { return (ceil_div(run_length, unit) / 2 * 2 + 1) * unit; }
  Size span() const { return runs * run_length; }
  // The minima change nothing, but tell the bounds.
  Size slots() const {
    return min(rows * runs,
               std::min(kMostSlots, capacity / std::max<int64_t>(run_length.low(), 1)));
  }
  Size vectors() const { return min(slots() * run_length / width, capacity / width); }
  /// In shared memory, at any sizes.
  int64_t room() const {
    return std::min((slots() * pitch()).high(), capacity + slots().high() * 2 * unit);
  }
};

Tile choose_tile(const Sweep& sweep, const GpuMachine& machine) {
  const int64_t wanted_blocks = 2 * machine.multiprocessors;
  const ScanShape& shape = sweep.shape();
  const Size row_runs = sweep.chains_runs() ? parts_of(shape.length, kChainRun) : sweep.pieces();
  const int64_t most_runs = runs_per_tile(sweep.dtype());
  const int width = shape.inner == 1 ? widest_vector(sweep, shape.length) : 1;
  Tile tile{.width = width,
            .unit = std::max(width, 4 / size_of(sweep.dtype())),
            .capacity = most_runs * kChainRun,
            .run_length = row_runs == 1 ? min(shape.length, kChainRun) : kChainRun,
            .runs = min(row_runs, most_runs),
            .tiles = 1};
  if (sweep.chains_runs()) {
    tile.tiles = parts_of(row_runs, most_runs);
  } else {
    tile.runs = min(tile.runs, parts_of(row_runs * shape.columns(), wanted_blocks));
  }
  // It is 1 wherever a tile has only a part of a row.
  tile.rows = min(min(max(tile.capacity / tile.span(), 1), Tile::kMostSlots / tile.runs),
                  parts_of(shape.columns(), wanted_blocks));
  return tile;
}

/// All threads copy a tile to shared memory, with neighbours reading neighbours. There one thread
/// scans each run, and then all write the tile out with its carries.
class RowScan {
 public:
  RowScan(Frame& frame, const Sweep& sweep, const Tile& tile, const Index& row_group)
      : frame_(frame),
        sweep_(sweep),
        tile_(tile),
        thread_(frame.variable(thread_number(), kThreads)),
        first_row_(row_group * tile.rows),
        values_(frame.allocate(sweep.dtype(), tile.room())),
        carry_(sweep.neutral()) {}

  void emit(const Index& section) {
    frame_.loop(tile_.tiles, [&](const Index& number) {
      first_run_ = (section * tile_.tiles + number) * tile_.runs;
      fill();
      block_barrier();
      for_each_slot([&](const Index& slot) { keep_total(slot, scan_run(slot)); });
      if (sweep_.chains_runs()) {
        block_barrier();
        for_each_slot([&](const Index& slot) {
          const Reg chain = chain_runs(slot, carry_.get());
          frame_.if_sizes(tile_.tiles > 1, [&] { carry_.set(chain); });
        });
      }
      if (!sweep_.writes_prefixes()) return;
      block_barrier();
      drain();
      if (tile_.tiles != 1) block_barrier();
    });
  }

  /// For a tile of one row, whose carries come from the blocks of the tiles before it.
  void emit_in_one_pass(const LookBack& others, const Index& number) {
    first_run_ = number * tile_.runs;
    fill();
    block_barrier();
    totals_ = allocate_slots();
    for_each_slot([&](const Index& slot) {
      const Reg total = scan_run(slot);
      store(frame_.address(totals_, slot), total);
      others.publish(frame_, 0, first_row_, run_of(slot), total);
    });
    // The chain up to the tile's end, at the level that was last collected.
    const Variable total(sweep_.neutral());
    int64_t runs_per_total = 1;
    for (int level = 0; level < others.levels(); ++level, runs_per_total *= kChainRun) {
      const Index own = first_run_ / runs_per_total;
      if (level > 0) {
        frame_.only_if(equals((first_run_ + tile_.runs) % runs_per_total + thread_, 0),
                       [&] { others.publish(frame_, level, first_row_, own, total.get()); });
      }
      const Pointer earlier = others.collect(frame_, thread_, level, first_row_, own);
      for_each_slot([&](const Index& slot) {
        const Reg carry = others.chain(frame_, earlier, own);
        if (level > 0) keep_carry(slot, carry, carries_.size());
        total.set(level == 0 ? chain_runs(slot, carry) : sweep_.join(carry, total.get()));
      });
    }
    block_barrier();
    drain();
  }

 private:
  /// One of a thread's vectors. Past the tile's end, `number` is too large.
  struct Vector {
    Index number, row, along, slot, offset;
  };

  Size vectors() const { return tile_.vectors(); }
  Pointer allocate_slots() { return frame_.allocate(sweep_.dtype(), tile_.slots().high()); }

  /// The tile's vector that is dealt out as `number`. Where rows do not start sectors, each stretch
  /// of adjacent vectors is rotated, so that no two warps share a sector.
  Index dealt(const Index& number) const {
    const ScanShape& shape = sweep_.shape();
    const Size row_bytes = shape.length * size_of(frame_.parameter(0).dtype());
    const Size stretch = tile_.span() == shape.length ? vectors() : tile_.span() / tile_.width;
    // A stretch that the run chooses would cost more in divisions than the sectors save.
    if (shape.inner != 1 || divides(kSectorBytes, row_bytes) || shape.outer == 1 ||
        !stretch.is_fixed() || stretch.fixed() <= kWarp) {
      return number;
    }
    const Index own = frame_.clamp(number, vectors());
    const Index skew = (first_row_ + own / stretch) * (shape.length / tile_.width) % kWarp;
    return own / stretch * stretch + (own % stretch - skew + stretch) % stretch;
  }

  /// Visits the thread's vectors: all at once, unless their number depends on the run.
  void for_own_vectors(const std::function<void(const std::vector<Vector>&)>& visit) const {
    const Size count = ceil_div(vectors(), kThreads);
    const int64_t most = vectors().is_fixed() ? count.fixed() : kRangedBatch;
    for_each_batch(frame_, count, most, [&](const Index& first, int64_t size) {
      std::vector<Vector> own;
      for (int64_t i = 0; i < size; ++i) {
        const Index number = (first + i) * kThreads + thread_;
        const Index element = dealt(number) * tile_.width;
        const Index slot = element / tile_.run_length, in_run = element % tile_.run_length;
        const Index in_span = flatten({slot % tile_.runs, in_run}, {tile_.runs, kChainRun});
        own.push_back({number, first_row_ + slot / tile_.runs, first_run_ * kChainRun + in_span,
                       slot, slot * tile_.pitch() + in_run});
      }
      visit(own);
    });
  }

  /// A row past the last is the last again.
  Place place(const Index& row, const Index& along, int64_t count = 1) {
    const Index column = frame_.clamp(row, sweep_.shape().columns());
    return {column / sweep_.shape().inner, along, column % sweep_.shape().inner, count};
  }

  Place terms_of(const Vector& vector) {
    const int width = tile_.width;
    return place(vector.row,
                 frame_.clamp(vector.along / width, sweep_.shape().length / width) * width, width);
  }

  Index run_of(const Index& slot) const { return first_run_ + slot % tile_.runs; }
  Place piece_of(const Index& slot) {
    return place(first_row_ + slot / tile_.runs,
                 frame_.clamp(run_of(slot) / (sweep_.piece() / kChainRun), sweep_.pieces()));
  }

  void for_each_slot(const std::function<void(const Index&)>& visit) {
    frame_.loop(ceil_div(tile_.slots(), kThreads), [&](const Index& turn) {
      const Index slot = turn * kThreads + thread_;
      frame_.only_if({slot, tile_.slots()},
                     [&] { visit(frame_.variable(frame_.value(slot), tile_.slots())); });
    });
  }

  /// Gives each run of the tile one more carry, at this place among those that it has.
  void keep_carry(const Index& slot, Reg carry, size_t place) {
    const Pointer carries = allocate_slots();
    store(frame_.address(carries, slot), carry);
    carries_.insert(carries_.begin() + std::ptrdiff_t(place), carries);
  }

  void fill() {
    for_own_vectors([&](const std::vector<Vector>& own) {
      std::vector<Reg> terms;
      terms.reserve(own.size());
      for (const Vector& vector : own) terms.push_back(sweep_.read(frame_, terms_of(vector)));
      // Where this is the only batch, the carries load while it does.
      if (vectors().is_fixed()) keep_earlier_pieces();
      for (size_t i = 0; i < own.size(); ++i) {
        frame_.only_if({own[i].number, vectors()},
                       [&] { store(frame_.address(values_, own[i].offset), terms[i]); });
      }
    });
    if (!vectors().is_fixed()) keep_earlier_pieces();
  }

  void keep_earlier_pieces() {
    for_each_slot([&](const Index& slot) {
      for (Reg carry : sweep_.carries(frame_, piece_of(slot))) {
        keep_carry(slot, carry, carries_.size());
      }
    });
  }

  /// Returns its total.
  Reg scan_run(const Index& slot) {
    constexpr int64_t kBatchedTerms = 32;
    const int width = tile_.width;
    const Variable running(sweep_.neutral());
    const auto scan_batch = [&](const Index& start, int64_t size) {
      const Pointer first = frame_.address(values_, slot * tile_.pitch() + start * width);
      std::vector<Reg> terms(size);
      for (int64_t i = 0; i < size; ++i) terms[i] = load(first + i * width, width);
      for (int64_t i = 0; i < size; ++i) {
        std::vector<Reg> prefixes(width);
        for (int j = 0; j < width; ++j) {
          running.set(prefixes[j] = sweep_.join(running.get(), lane(terms[i], j)));
        }
        if (sweep_.writes_prefixes()) store(first + i * width, from_lanes(prefixes));
      }
    };
    for_each_batch(frame_, tile_.run_length / width, kBatchedTerms / width, scan_batch);
    return running.get();
  }

  void keep_total(const Index& slot, Reg total) {
    if (sweep_.chains_runs()) {
      totals_ = allocate_slots();
      store(frame_.address(totals_, slot), total);
    } else if (sweep_.writes_totals()) {
      frame_.only_if({first_row_ + slot / tile_.runs, sweep_.shape().columns()}, [&] {
        frame_.only_if({run_of(slot), sweep_.pieces()},
                       [&] { sweep_.write_total(frame_, piece_of(slot), total); });
      });
    }
  }

  /// Each run's thread chains all the totals of its row in the tile to `chain`, keeps what
  /// precedes its own, and returns the whole.
  Reg chain_runs(const Index& slot, Reg earlier) {
    const Pointer totals = frame_.address(totals_, slot / tile_.runs * tile_.runs);
    const Reg own = frame_.value(slot % tile_.runs);
    const Variable chain(earlier), carry(earlier);
    for_each_batch(frame_, tile_.runs, tile_.runs.high(), [&](const Index& first, int64_t size) {
      for (int64_t i = 0; i < size; ++i) {
        chain.set(sweep_.join(chain.get(), load(frame_.address(totals, first + i))));
        carry.set(select(own > frame_.value(first + i, own.dtype()), chain.get(), carry.get()));
      }
    });
    keep_carry(slot, carry.get(), 0);
    return chain.get();
  }

  void drain() {
    for_own_vectors([&](const std::vector<Vector>& own) {
      for (const Vector& vector : own) write(vector);
    });
  }

  void write(const Vector& vector) {
    const Reg inside = both(both(frame_.holds({vector.number, vectors()}),
                                 frame_.holds({vector.row, sweep_.shape().columns()})),
                            frame_.holds({vector.along, sweep_.shape().length}));
    if_then(both(inside, constant(DType::Bool, true)), [&] {
      std::vector<Reg> carries;
      carries.reserve(carries_.size());
      for (Pointer level : carries_) carries.push_back(load(frame_.address(level, vector.slot)));
      sweep_.write(frame_, terms_of(vector),
                   load(frame_.address(values_, vector.offset), tile_.width), carries);
    });
  }

  Frame& frame_;
  const Sweep& sweep_;
  const Tile tile_;
  const Index thread_, first_row_;
  const Pointer values_;
  /// From the section's earlier tiles.
  const Variable carry_;
  Index first_run_;
  Pointer totals_;
  std::vector<Pointer> carries_;
};

Step scan_rows(const Sweep& sweep, const GpuMachine& machine) {
  const Tile tile = choose_tile(sweep, machine);
  const Size sections = parts_of(sweep.pieces(), tile.runs);
  const Size columns = sweep.shape().columns();
  const Size groups = tile.rows == 1 ? columns : parts_of(columns, tile.rows);
  const auto emit = [=](Frame& frame) {
    // Rows that are interleaved in memory are scanned at about the same time.
    const Size together = tile.rows == 1 ? sweep.shape().inner : 1;
    const Position at = unflatten(ordered_block(frame, sweep, groups * sections),
                                  {groups / together, sections, together});
    RowScan(frame, sweep, tile, at[0] * together + at[2]).emit(at[1]);
  };
  return {groups * sections, emit, kThreads};
}

/// Long rows, each of whose terms is read once.
Schedule scan_in_one_pass(const Kernel& kernel, const GpuMachine& machine) {
  const Sweep sweep = Sweep::of_runs(kernel);
  Tile tile = choose_tile(sweep, machine);
  // A tile never spans two chains of runs, and has enough terms to outweigh the totals it reads.
  const int64_t most = runs_per_tile(sweep.dtype());
  tile.runs = tile.runs.high() == most ? most : most / 2;
  tile.rows = 1;
  const Shape blocks = {sweep.shape().columns(), ceil_div(sweep.pieces(), tile.runs)};
  const LookBack others(sweep, blocks[1] * tile.runs);
  const auto emit = [=](Frame& frame) {
    const Index thread = frame.variable(thread_number(), kThreads);
    const Position at = unflatten(others.draw_ticket(frame, thread, product(blocks)), blocks);
    RowScan(frame, sweep, tile, at[0]).emit_in_one_pass(others, at[1]);
  };
  return {"scan", {others.clear(), {product(blocks), emit, kThreads}}, others.workspace_bytes()};
}

/// A thread walks down one piece of `piece.count` neighbouring columns.
void scan_column(Frame& frame, const Sweep& sweep, const Place& piece) {
  constexpr int64_t kBytesInFlight = 128;
  const int width = int(piece.count.fixed());
  const int64_t batch = kBytesInFlight / (width * std::max(4, size_of(sweep.dtype())));
  const Size length = sweep.shape().length, whole = length / kChainRun;
  const int64_t runs_per_piece = sweep.piece() / kChainRun;
  const std::vector<Reg> outer_carries = sweep.carries(frame, piece);
  const Variable carry(sweep.neutral(width)), running(sweep.neutral(width));

  const auto scan_batch = [&](const Index& first, int64_t size) {
    std::vector<Reg> carries = outer_carries, terms(size);
    if (sweep.chains_runs()) carries.insert(carries.begin(), carry.get());
    const auto at = [&](int64_t i) { return Place{piece.outer, first + i, piece.inner, width}; };
    for (int64_t i = 0; i < size; ++i) terms[i] = sweep.read(frame, at(i));
    for (int64_t i = 0; i < size; ++i) {
      running.set(sweep.join(running.get(), terms[i]));
      if (sweep.writes_prefixes()) sweep.write(frame, at(i), running.get(), carries);
    }
  };
  const auto scan_run = [&](const Index& run, const Size& size) {
    running.set(sweep.neutral(width));
    const int64_t most = size.is_fixed() ? batch : std::min(batch, kRangedBatch);
    for_each_batch(frame, size, most, [&](const Index& first, int64_t count) {
      scan_batch(run * kChainRun + first, count);
    });
    carry.set(sweep.join(carry.get(), running.get()));
  };
  const Reg first = frame.value(piece.along * runs_per_piece, DType::I64);
  frame.loop(first, minimum(first + runs_per_piece, frame.value(whole, DType::I64)), whole,
             [&](const Index& run) { scan_run(run, kChainRun); });
  if (length % kChainRun != 0) {
    frame.only_if(equals(piece.along, sweep.pieces() - 1),
                  [&] { scan_run(whole, length % kChainRun); });
  }
  sweep.write_total(frame, piece, carry.get());
}

Step scan_columns(const Sweep& sweep, const GpuMachine& machine) {
  constexpr int kColumnThreads = 128;
  const ScanShape& shape = sweep.shape();
  const Size pieces = shape.columns() * sweep.pieces();
  int width = widest_vector(sweep, shape.inner);
  while (width > 1 && pieces.high() / width < machine.busy_threads()) width /= 2;
  const Size threads = pieces / width, blocks = ceil_div(threads, kColumnThreads);
  const auto emit = [=](Frame& frame) {
    const Index thread = ordered_block(frame, sweep, blocks) * kColumnThreads +
                         frame.variable(thread_number(), kColumnThreads);
    frame.only_if({thread, threads}, [&] {
      const Position at = unflatten(frame.variable(frame.value(thread), threads),
                                    {shape.outer, sweep.pieces(), shape.inner / width});
      scan_column(frame, sweep, {at[0], at[1], at[2] * width, width});
    });
  };
  return {blocks, emit, kColumnThreads};
}

/// Whether too few columns lie side by side for their threads to share whole sectors.
bool is_rows(const ScanShape& shape) {
  constexpr int64_t kNarrow = 4;
  return shape.inner == 1 || (shape.inner.high() < kNarrow && shape.length.high() >= kWarp);
}

/// The longest axis that is one piece. That takes one sweep, but needs many rows or columns to fill
/// the device, unless they are short.
Size longest_whole_axis(const Kernel& kernel, const GpuMachine& machine) {
  const ScanShape shape = scan_shape(kernel);
  const int64_t many = (is_rows(shape) ? 2 : 128) * machine.multiprocessors;
  const int64_t short_axis =
      is_rows(shape) ? 2 * kChainRun * runs_per_tile(kernel.node.type.dtype) : kChainRun;
  return (shape.columns() >= many).indicator() * (kLongPiece - short_axis) + short_axis;
}

}  // namespace

Schedule schedule_scan(const Kernel& kernel, const GpuMachine& machine) {
  const ScanShape shape = scan_shape(kernel);
  const auto step_of = [&](const Sweep& sweep) {
    return is_rows(sweep.shape()) ? scan_rows(sweep, machine) : scan_columns(sweep, machine);
  };
  const auto up_to = [&](int64_t piece) {
    return [&, piece] { return Schedule{"scan", {step_of(Sweep::of_whole_axis(kernel, piece))}}; };
  };
  // A tile of short rows and one of long rows each need one ranged divisor, and not both.
  const auto whole = [&] {
    if (!is_rows(shape)) return up_to(kLongPiece)();
    return by_size(shape.length <= kChainRun, up_to(kChainRun), up_to(kLongPiece));
  };
  const auto in_runs = [&] {
    return shape.inner == 1 && size_of(kernel.node.type.dtype) <= 4
               ? scan_in_one_pass(kernel, machine)
               : Sweep::schedule(kernel, kChainRun, step_of);
  };
  return unless_empty(kernel, [&] {
    return by_size(shape.length <= longest_whole_axis(kernel, machine), whole, in_runs);
  });
}

}  // namespace detc::cuda
