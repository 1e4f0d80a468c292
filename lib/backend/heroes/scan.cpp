#include "backend/heroes/scan.h"

#include <bit>

#include "backend/emit/arithmetic.h"
#include "backend/emit/elements.h"

namespace detc {
namespace {

int width_of(const Place& place) { return int(std::bit_ceil(uint64_t(place.count))); }

Reg load_place(Frame& frame, Pointer address, const Place& place) {
  const Reg mask = frame.holds({lanes(width_of(place)), place.count});
  return mask.defined() ? load_masked(address, mask) : load(address, width_of(place));
}

void store_place(Frame& frame, Pointer address, const Place& place, Reg value) {
  const Reg mask = frame.holds({lanes(width_of(place)), place.count});
  mask.defined() ? store_masked(address, value, mask) : store(address, value);
}

}  // namespace

ScanShape scan_shape(const Kernel& kernel) {
  const std::span<const Size> shape(kernel.node.type.shape);
  const int64_t axis = kernel.node.get<ScanAttributes>().axis;
  return {product(shape.first(axis)).fixed(), shape[axis].fixed(),
          product(shape.subspan(axis + 1)).fixed()};
}

Index Sweep::Level::index(const Place& place) const {
  return flatten({place.outer, place.along, place.inner}, {shape.outer, shape.length, shape.inner});
}

Sweep::Sweep(const Kernel& kernel, Level terms, int64_t piece)
    : dtype_(kernel.node.type.dtype == DType::Bool ? DType::U8 : kernel.node.type.dtype),
      combine_(kernel.node.get<ScanAttributes>().combine),
      terms_(terms),
      piece_(piece) {}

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
  if (terms_.offset) return load_place(frame, address(frame, terms_, terms), terms);
  Elements at =
      Elements(frame, {terms_.index(terms) + lanes(width_of(terms))}).limit_lanes(terms.count);
  return splat(convert(at[frame.kernel().operands[0]], dtype_), width_of(terms));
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
    carries.push_back(select(in_run > 0, load_place(frame, address(frame, level, before), before),
                             neutral(width_of(piece))));
    number = number / kChainRun;
  }
  return carries;
}

void Sweep::write(Frame& frame, const Place& terms, Reg prefixes,
                  const std::vector<Reg>& carries) const {
  for (Reg carry : carries) prefixes = join(splat(carry, prefixes.width()), prefixes);
  if (terms_.offset) return store_place(frame, address(frame, terms_, terms), terms, prefixes);
  // The result may be narrower than the terms: see `narrow_scans`.
  const Pointer result = frame.address(frame.parameter(0), terms_.index(terms));
  store_place(frame, result, terms, canonical(convert(prefixes, result.dtype())));
}

void Sweep::write_total(Frame& frame, const Place& piece, Reg total) const {
  if (totals_) store_place(frame, address(frame, *totals_, piece), piece, total);
}

Schedule Sweep::schedule(const Kernel& kernel, int64_t piece,
                         const std::function<Step(const Sweep&)>& step_of) {
  constexpr int64_t kLevelAlignment = 256;
  Schedule schedule{"scan"};
  Sweep last(kernel, {scan_shape(kernel)}, piece);
  Sweep sweep = last;
  sweep.writes_prefixes_ = false;
  while (sweep.pieces() > 1) {
    const Level totals{{sweep.shape().outer, sweep.pieces(), sweep.shape().inner},
                       schedule.workspace_bytes};
    schedule.workspace_bytes +=
        round_up(totals.shape.columns() * sweep.pieces() * size_of(sweep.dtype_), kLevelAlignment);
    sweep.totals_ = totals;
    schedule.steps.push_back(step_of(sweep));
    last.carries_.push_back(totals);
    sweep = Sweep(kernel, totals, kChainRun);
  }
  if (!last.carries_.empty()) schedule.steps.push_back(step_of(sweep));
  schedule.steps.push_back(step_of(last));
  return schedule;
}

}  // namespace detc
