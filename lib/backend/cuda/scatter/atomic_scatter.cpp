#include <algorithm>

#include "backend/cuda/scatter/scatter.h"
#include "backend/emit/analysis.h"
#include "backend/heroes/scatter.h"
#include "backend/llvm/ptx_atomics.h"
#include "backend/llvm/ptx_intrinsics.h"
#include "opt/passes/scatter_expander.h"

// Integer sums, minima and maxima do not depend on the order of their terms, so integer atomics
// can combine them in cells. Where the result's dtype has atomics, its elements are the cells.
// Otherwise the cells are in the workspace, start at zero, and are joined to the operand
// afterwards:
//
//   add       the sum, in 32 bits
//   min, max  the largest key: a term's rank among the dtype's values, from 1 on, with NaN last
//   set       one cell for a whole slot, with the largest number of an update, from 1 on
//
// Atomics on one address take turns. So a block first combines in a table in shared memory, where
// an entry belongs to the first cell that asks for it, and a hot cell asks early.
namespace detc::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kTableBits = 11, kTableSize = 1 << kTableBits;

/// The floats in the order of unsigned integers, with -0 below +0.
Reg float_rank(Reg x) {
  const Reg bits = as_unsigned(x);
  const uint64_t sign = uint64_t{1} << (8 * size_of(x.dtype()) - 1);
  return select(bits >= sign, ~bits, bits | sign);
}

Reg float_of_rank(Reg rank, DType dtype) {
  const uint64_t sign = uint64_t{1} << (8 * size_of(dtype) - 1);
  return bitcast(select(rank >= sign, rank ^ sign, ~rank), dtype);
}

class AtomicScatter {
 public:
  explicit AtomicScatter(const Kernel& kernel)
      : shape_(kernel),
        combiner_(kernel),
        combine_(kernel.node.get<ScatterAttributes>().combine),
        direct_(combines_in_result(kernel.node.type.dtype, combine_)),
        in_place_(kernel.in_place),
        columns_(combiner_.replaces() ? 1 : shape_.columns),
        cell_(direct_                ? kernel.node.type.dtype
              : combiner_.replaces() ? DType::U32
                                     : unsigned_of_size(std::max(4, size_of(combiner_.wide())))),
        op_(direct_ || combine_ == Combine::Add ? op_of(combine_) : Op::Maximum),
        batch_(
            int(std::clamp<int64_t>(256 / std::max<int64_t>(cost_per_element(kernel), 1), 1, 4))) {}

  Schedule schedule(const GpuMachine& machine) const {
    const Size slots = shape_.batches * shape_.rows, elements = slots * shape_.columns;
    const int widest = kAccessBytes / std::max(size_of(cell_), size_of(combiner_.wide()));
    Schedule result{"scatter", {}, direct_ ? 0 : (slots * columns_).high() * size_of(cell_)};
    if (combiner_.replaces() && in_place_) {
      // Only the slots that have updates are visited, however large the operand.
      const Size updates = shape_.batches * shape_.updates;
      result.steps = {for_each_vector(updates, 1, 1, &AtomicScatter::start_own_slot),
                      combine_all(machine),
                      for_each_vector(updates * shape_.columns, shape_.columns, widest,
                                      &AtomicScatter::replace_if_last)};
      return result;
    }
    if (!direct_ || !in_place_) {
      result.steps.push_back(
          for_each_vector(slots * columns_, slots * columns_, widest, &AtomicScatter::start));
    }
    result.steps.push_back(combine_all(machine));
    if (direct_) return result;
    const Size run = combiner_.replaces() ? shape_.columns : elements;
    result.steps.push_back(for_each_vector(elements, run, widest, &AtomicScatter::finish));
    return result;
  }

 private:
  using Visitor = void (AtomicScatter::*)(Frame&, const Index& first, int width) const;

  /// Vectors divide `run`.
  Step for_each_vector(const Size& count, const Size& run, int widest, Visitor visit) const {
    const int width = dividing_width(run, widest);
    const auto emit = [*this, count, width, visit](Frame& frame) {
      const Index vector = frame.task() * kThreads + frame.variable(thread_number(), kThreads);
      frame.only_if({vector, count / width}, [&] {
        (this->*visit)(frame, frame.variable(frame.value(vector), count / width) * width, width);
      });
    };
    return {ceil_div(count / width, kThreads), emit, kThreads};
  }

  Pointer cells(Frame& frame) const {
    return direct_ ? frame.parameter(0) : frame.workspace().as(cell_);
  }
  Reg empty_cell() const { return direct_ ? combiner_.neutral() : constant(cell_, 0); }

  /// Between a rank and a key, of which the largest wins.
  Reg oriented(Reg rank) const { return combine_ == Combine::Min ? ~rank : rank; }

  /// What a narrow integer's rank is above its value.
  int64_t bias() const { return int64_t{1} << 8 * size_of(combiner_.wide()); }

  Reg encode(Reg term) const {
    if (direct_ || combine_ == Combine::Add) return convert(term, cell_);
    if (!is_float(term.dtype())) return oriented(as_unsigned(convert(term, DType::I32) + bias()));
    return select(term != term, ~empty_cell(), oriented(float_rank(term)));
  }

  Reg decode(Reg cell) const {
    const DType dtype = combiner_.wide();
    if (combine_ == Combine::Add) return convert(cell, dtype);
    return is_float(dtype) ? float_of_rank(oriented(cell), dtype)
                           : convert(oriented(cell) - bias(), dtype);
  }

  void start(Frame& frame, const Index& first, int width) const {
    store(
        frame.address(cells(frame), first),
        direct_ ? read(frame, ScatterOperand::Initial, first, width) : splat(empty_cell(), width));
  }

  void finish(Frame& frame, const Index& first, int width) const {
    const Pointer result = frame.address(frame.parameter(0), first);
    const auto initial = [&] { return read(frame, ScatterOperand::Initial, first, width); };
    if (combiner_.replaces()) {
      const Index slot = first / shape_.columns;
      const Reg last = load(frame.address(cells(frame), slot));
      const auto replace = [&] {
        const Index update =
            slot / shape_.rows * shape_.updates + frame.variable(last - 1, shape_.updates);
        const Index element = update * shape_.columns + first % shape_.columns;
        store(result, read(frame, ScatterOperand::Updates, element, width));
      };
      return if_then(last != 0, replace, [&] { store(result, initial()); });
    }
    const Reg cell = load(frame.address(cells(frame), first), width), before = initial();
    const Reg total = combiner_.finish(combiner_.join(combiner_.term(before), decode(cell)));
    store(result, select(cell != 0, total, before));
  }

  /// One update's part in one cell. `tag` is the cell's number plus one, or zero if it has none.
  struct Term {
    Reg tag, value;
  };

  Term term_at(Frame& frame, const Index& wanted) const {
    const Size count = shape_.batches * shape_.updates * columns_;
    const Index element = frame.clamp(wanted, count), update = element / columns_;
    const Reg slot = convert(read(frame, ScatterOperand::Slots, update), DType::U32);
    const Index corner = update / shape_.updates * shape_.rows * columns_ + element % columns_;
    const Reg tag = frame.value(corner + 1, DType::U32) + slot * frame.value(columns_, DType::U32);
    const Reg kept =
        both(slot < frame.value(shape_.rows, DType::U32), frame.holds({wanted, count}));
    return {select(kept, tag, constant(DType::U32, 0)),
            combiner_.replaces()
                ? frame.value(update % shape_.updates + 1, cell_)
                : encode(combiner_.term(read(frame, ScatterOperand::Updates, element)))};
  }

  void start_own_slot(Frame& frame, const Index& update, int) const {
    const Reg tag = term_at(frame, update).tag;
    if_then(tag != 0, [&] { atomic_store(cells(frame) + (tag - 1), empty_cell()); });
  }

  void replace_if_last(Frame& frame, const Index& first, int width) const {
    const Term term = term_at(frame, first / shape_.columns);
    if_then(term.tag != 0, [&] {
      const Index slot = frame.variable(term.tag - 1, shape_.batches * shape_.rows);
      if_then(load(frame.address(cells(frame), slot)) == term.value, [&] {
        store(frame.address(frame.parameter(0), slot * shape_.columns + first % shape_.columns),
              read(frame, ScatterOperand::Updates, first, width));
      });
    });
  }

  void combine_tile(Frame& frame, const Size& turns) const {
    const Index thread = frame.variable(thread_number(), kThreads);
    const Pointer tags = frame.allocate(DType::U32, kTableSize);
    const Pointer values = frame.allocate(cell_, kTableSize);
    const auto send = [&](const Term& term) {
      atomic_update(op_, cells(frame) + (term.tag - 1), term.value);
    };
    const auto take = [&](const Term& term) {
      // Neighbouring cells keep neighbouring entries, and strides of the table's size spread out.
      const Reg cell = term.tag - 1;
      const Reg entry = (cell ^ cell >> kTableBits ^ cell >> 2 * kTableBits) & (kTableSize - 1);
      const Reg owner = atomic_claim(tags + entry, term.tag);
      if_then((owner == 0) | (owner == term.tag),
              [&] { atomic_update(op_, values + entry, term.value); }, [&] { send(term); });
    };
    for (int first = 0; first < kTableSize; first += kThreads) {
      store(frame.address(tags, thread + first), constant(DType::U32, 0));
      store(frame.address(values, thread + first), empty_cell());
    }
    block_barrier();
    frame.loop(turns, [&](const Index& turn) {
      std::vector<Term> terms(batch_);
      for (int i = 0; i < batch_; ++i) {
        terms[i] = term_at(frame, ((frame.task() * turns + turn) * batch_ + i) * kThreads + thread);
      }
      for (const Term& term : terms) if_then(term.tag != 0, [&] { take(term); });
    });
    block_barrier();
    for (int first = 0; first < kTableSize; first += kThreads) {
      const Term term{load(frame.address(tags, thread + first)),
                      load(frame.address(values, thread + first))};
      if_then(term.tag != 0, [&] { send(term); });
    }
  }

  Step combine_all(const GpuMachine& machine) const {
    const Size batches = ceil_div(shape_.batches * shape_.updates * columns_, batch_ * kThreads);
    const int64_t most_blocks = machine.resident_threads() / kThreads;
    const Size turns = parts_of(batches, most_blocks);
    return {min(ceil_div(batches, turns), most_blocks),
            [*this, turns](Frame& frame) { combine_tile(frame, turns); }, kThreads};
  }

  RowShape shape_;
  Combiner combiner_;
  Combine combine_;
  bool direct_, in_place_;
  /// The cells of a slot.
  Size columns_;
  DType cell_;
  Op op_;
  /// The terms that a thread loads at a time.
  int batch_;
};

}  // namespace

Schedule schedule_atomic_scatter(const Kernel& kernel, const GpuMachine& machine) {
  return AtomicScatter(kernel).schedule(machine);
}

}  // namespace detc::cuda
