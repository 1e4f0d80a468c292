#include "backend/emit/frame.h"

#include <cmath>

#include "support/error.h"

namespace detc {
namespace {

/// Where a 64-bit scalar is free, it saves widening it for each address.
DType index_dtype(const Index& index, bool vector = false) {
  return index.fits_32_bits() && (vector || !current_target().features().wide_scalars) ? DType::I32
                                                                                       : DType::I64;
}

}  // namespace

int width_of(const Index& index) {
  int width = 1;
  for_each_atom(index, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Variable && atom.id == kLaneVariable)
      width = int(atom.high.fixed()) + 1;
  });
  return width;
}

Reg both(Reg a, Reg b) { return !a.defined() ? b : !b.defined() ? a : a & b; }

Frame::Frame(const Kernel& kernel, const Primitives& primitives, const Entry& entry,
             const Size& tasks, const Variable* doubt)
    : kernel_(kernel),
      primitives_(primitives),
      buffers_(entry.arguments),
      scratch_(entry.scratch),
      doubt_(doubt),
      sizes_(entry.sizes) {
  task_ = variable(entry.task, tasks);
}

Pointer Frame::parameter(int number) const {
  return buffers_[number].as(kernel_.parameters[number].dtype);
}

Index Frame::variable(Reg value, const Size& extent) {
  variables_.push_back(value);
  return Index::variable(int(variables_.size()) - 1, extent);
}

Reg Frame::value(const Index& index, const DataReader& data) const {
  return value(index, index_dtype(index, width_of(index) > 1), data);
}

Reg Frame::atom_value(const Atom& atom, DType dtype, const DataReader& data) const {
  if (atom.kind == Atom::Kind::Data) return data(atom.id);
  if (atom.kind == Atom::Kind::Variable) {
    return atom.id == kLaneVariable ? lane_numbers(dtype, int(atom.high.fixed()) + 1)
                                    : variables_[atom.id];
  }
  DETC_ASSERT(atom.kind != Atom::Kind::Assumed);
  const bool is_quotient = atom.kind == Atom::Kind::Quotient;
  if (atom.divisor.is_fixed()) {
    const Reg dividend = as_unsigned(value(atom.inner, data));
    return is_quotient ? dividend / atom.divisor.fixed() : dividend % atom.divisor.fixed();
  }
  // A real division, which is quicker in 32 bits on any machine.
  const bool narrow = atom.inner.fits_32_bits() && Index(atom.divisor).fits_32_bits();
  const Reg dividend = value(atom.inner, narrow ? DType::I32 : DType::I64, data);
  const Reg quotient = sizes_.quotient(dividend, atom.divisor);
  return is_quotient ? quotient
                     : dividend - quotient * sizes_.value(atom.divisor, dividend.dtype());
}

Reg Frame::value(const Index& index, DType dtype, const DataReader& data) const {
  // Variables come last and in the order of their loops, so that partial sums can be hoisted.
  Reg sum = constant(dtype, 0);
  for (const bool variables : {false, true}) {
    for (const auto& [atom, coefficient] : index.terms()) {
      if ((atom->kind == Atom::Kind::Variable) != variables) continue;
      sum = sum + convert(atom_value(*atom, dtype, data), dtype) * sizes_.value(coefficient, dtype);
    }
  }
  return sum + sizes_.value(index.constant(), dtype);
}

Pointer Frame::address(Pointer base, const Index& index, const DataReader& data) const {
  // With the constant apart, neighbouring accesses share a register.
  const int64_t offset = index.constant().constant_term();
  return base + value(index - offset, data) + offset;
}

Reg Frame::holds(const Bound& bound, const DataReader& data) const {
  if (const std::optional<bool> known = bound.known()) {
    return *known ? Reg() : constant(DType::Bool, false);
  }
  if (const int width = width_of(bound.index); width > 1 && divides(width, bound.extent)) {
    const Index vector = bound.index / width;
    if (width_of(vector) == 1) return holds({vector, bound.extent / width}, data);
  }
  if (const int64_t low = bound.index.low(); low > 0 && !bound.index.fits_32_bits()) {
    return holds({bound.index - low, bound.extent - low}, data);
  }
  if (surely(bound.index.highest() < bound.extent)) return value(bound.index, data) >= 0;
  const Reg index = Index(bound.extent).fits_32_bits() ? value(bound.index, data)
                                                       : value(bound.index, DType::I64, data);
  return as_unsigned(index) < as_unsigned(sizes_.value(max(bound.extent, 0), index.dtype()));
}

void Frame::only_if(const Bound& bound, const Body& body) const {
  const Reg condition = holds(bound);
  condition.defined() ? if_then(condition, body) : body();
}

void Frame::if_sizes(const Condition& condition, const Body& then, const Body& otherwise) const {
  const bool known = surely(condition) || !maybe(condition);
  const Reg margin = value(condition.right - condition.left);
  if_then(known                   ? constant(DType::Bool, surely(condition))
          : condition.is_equality ? margin == 0
                                  : margin >= 0,
          then, otherwise);
}

Index Frame::clamp(const Index& index, const Size& extent) {
  if (surely(index.highest() < extent)) return index;
  const Reg unclamped = Index(extent).fits_32_bits() ? value(index) : value(index, DType::I64);
  return variable(minimum(unclamped, sizes_.value(extent - 1, unclamped.dtype())), extent);
}

void Frame::loop(Reg first, Reg last, const Size& extent,
                 const std::function<void(const Index&)>& body) {
  if (extent.high() <= 0) return;
  const DType dtype = index_dtype(extent);
  for_range(convert(first, dtype), convert(last, dtype),
            [&](Reg counter) { body(variable(counter, extent)); });
}

void Frame::loop(const Size& extent, const std::function<void(const Index&)>& body) {
  loop(value(0), value(extent), extent, body);
}

Pointer Frame::allocate(DType dtype, int64_t count) {
  const Pointer start = scratch_ + scratch_bytes_;
  scratch_bytes_ += round_up(count * size_of(dtype), kScratchAlignment);
  return start.as(dtype);
}

void Frame::confirm_finite(Reg x) const {
  if (doubt_ == nullptr) return;
  // Zero times x is NaN unless x is finite, so the test of a short row is one instruction.
  const bool is_plain = x.width() == 1 && x.dtype() == DType::F32;
  const Reg probe =
      is_plain ? x
               : select(any(x * 0 != 0), constant(DType::F32, INFINITY), constant(DType::F32, 0));
  doubt_->set(fma(probe, constant(DType::F32, 0), doubt_->get()));
}

}  // namespace detc
