#include "backend/heroes/scan.h"

#include "backend/emit/arithmetic.h"
#include "backend/emit/elements.h"

namespace detc {

ScanShape scan_shape(const Kernel& kernel) {
  const std::span<const Size> shape(kernel.node.type.shape);
  const int64_t axis = kernel.node.get<ScanAttributes>().axis;
  return {product(shape.first(axis)), shape[axis], product(shape.subspan(axis + 1))};
}

Index Sweep::Level::index(const Place& place) const {
  return flatten({place.outer, place.along, place.inner}, {shape.outer, shape.length, shape.inner});
}

Sweep::Sweep(const Kernel& kernel, const Level& terms, int64_t piece)
    : dtype_(kernel.node.type.dtype == DType::Bool ? DType::U8 : kernel.node.type.dtype),
      combine_(kernel.node.get<ScanAttributes>().combine),
      terms_(terms),
      piece_(piece),
      pieces_(parts_of(terms.shape.length, piece)) {}

Sweep Sweep::of_whole_axis(const Kernel& kernel, int64_t piece) {
  Sweep sweep(kernel, {scan_shape(kernel)}, piece);
  sweep.pieces_ = 1;
  return sweep;
}

Reg Sweep::neutral(int width) const {
  const Reg identity = constant_bits(dtype_, identity_bits(combine_, dtype_));
  return splat(combine_ == Combine::Add ? -identity : identity, width);
}

Reg Sweep::join(Reg a, Reg b) const { return emit_elementwise(op_of(combine_), dtype_, {a, b}); }

Pointer Sweep::address(Frame& frame, const Level& level, const Place& place) const {
  const Pointer base = frame.workspace().as(DType::U8) + level.offset.value_or(0);
  return frame.address(base.as(dtype_), level.index(place));
}

Reg Sweep::read(Frame& frame, const Place& terms) const {
  if (terms_.offset) return load_some(frame, address(frame, terms_, terms), terms.count);
  Elements at = Elements(frame, {terms_.index(terms) + lanes(width_for(terms.count))})
                    .limit_lanes(terms.count);
  return splat(convert(at[frame.kernel().operands[0]], dtype_), width_for(terms.count));
}

std::vector<Reg> Sweep::carries(Frame& frame, const Place& piece) const {
  std::vector<Reg> carries;
  Index number = piece.along;
  for (const Level& level : carries_) {
    // The first of a run has no carry at this level.
    const Reg in_run = frame.value(number % kChainRun);
    const Reg own = frame.value(number);
    Place before = piece;
    before.along = frame.variable(select(own > 0, own - 1, own), level.shape.length);
    const Variable carry(neutral(width_for(piece.count)));
    frame.if_sizes(level.shape.length > 1, [&] {
      const Reg total = load_some(frame, address(frame, level, before), before.count);
      carry.set(select(in_run > 0, total, carry.get()));
    });
    carries.push_back(carry.get());
    number = number / kChainRun;
  }
  return carries;
}

void Sweep::write(Frame& frame, const Place& terms, Reg prefixes,
                  const std::vector<Reg>& carries) const {
  for (Reg carry : carries) prefixes = join(splat(carry, prefixes.width()), prefixes);
  if (terms_.offset) return store_some(frame, address(frame, terms_, terms), terms.count, prefixes);
  // The result may be narrower than the terms: see `narrow_scans`.
  const Pointer result = frame.address(frame.parameter(0), terms_.index(terms));
  store_some(frame, result, terms.count, canonical(convert(prefixes, result.dtype())));
}

void Sweep::write_total(Frame& frame, const Place& piece, Reg total) const {
  if (totals_) store_some(frame, address(frame, *totals_, piece), piece.count, total);
}

Schedule Sweep::schedule(const Kernel& kernel, int64_t piece,
                         const std::function<Step(const Sweep&)>& step_of) {
  constexpr int64_t kLevelAlignment = 256;
  Schedule schedule{"scan"};
  Sweep last(kernel, {scan_shape(kernel)}, piece);
  Sweep sweep = last;
  sweep.writes_prefixes_ = false;
  // A sweep over totals runs if there are several, and so does the one that writes them.
  const auto add_step = [&] {
    schedule.steps.push_back(step_of(sweep));
    schedule.steps.back().when.push_back(
        (sweep.scans_totals() ? sweep.shape().length : sweep.pieces()) > 1);
  };
  while (sweep.pieces().high() > 1) {
    const Level totals{{sweep.shape().outer, sweep.pieces(), sweep.shape().inner},
                       schedule.workspace_bytes};
    const Size bytes = totals.shape.columns() * sweep.pieces() * size_of(sweep.dtype_);
    schedule.workspace_bytes += round_up(bytes.high(), kLevelAlignment);
    sweep.totals_ = totals;
    add_step();
    last.carries_.push_back(totals);
    sweep = Sweep(kernel, totals, kChainRun);
  }
  if (!last.carries_.empty()) add_step();
  schedule.steps.push_back(step_of(last));
  return schedule;
}

}  // namespace detc
