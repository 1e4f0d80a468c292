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
    if (atom.kind == Atom::Kind::Variable && atom.id == kLaneVariable) width = atom.high + 1;
  });
  return width;
}

Reg both(Reg a, Reg b) { return !a.defined() ? b : !b.defined() ? a : a & b; }

Frame::Frame(const Kernel& kernel, const Primitives& primitives, std::vector<Pointer> buffers,
             Reg task, int64_t tasks, Pointer scratch, const Variable* doubt)
    : kernel_(kernel),
      primitives_(primitives),
      buffers_(std::move(buffers)),
      scratch_(scratch),
      doubt_(doubt) {
  task_ = variable(task, tasks);
}

Pointer Frame::parameter(int number) const {
  return buffers_[number].as(kernel_.parameters[number].dtype);
}

Index Frame::variable(Reg value, int64_t extent) {
  variables_.push_back(value);
  return Index::variable(int(variables_.size()) - 1, extent);
}

Reg Frame::value(const Index& index, const DataReader& data) const {
  return value(index, index_dtype(index, width_of(index) > 1), data);
}

Reg Frame::value(const Index& index, DType dtype, const DataReader& data) const {
  const auto atom_value = [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Data) return data(atom.id);
    if (atom.kind == Atom::Kind::Variable) {
      return atom.id == kLaneVariable ? lane_numbers(dtype, int(atom.high) + 1)
                                      : variables_[atom.id];
    }
    DETC_ASSERT(atom.kind != Atom::Kind::Assumed);
    const Reg inner = value(atom.inner, data);
    const Reg dividend = as_unsigned(inner);
    return atom.kind == Atom::Kind::Quotient ? dividend / atom.divisor : dividend % atom.divisor;
  };
  // Variables come last and in the order of their loops, so that partial sums can be hoisted.
  Reg sum = constant(dtype, 0);
  for (const bool variables : {false, true}) {
    for (const auto& [atom, coefficient] : index.terms()) {
      if ((atom->kind == Atom::Kind::Variable) != variables) continue;
      sum = sum + convert(atom_value(*atom), dtype) * coefficient;
    }
  }
  return sum + index.constant();
}

Pointer Frame::address(Pointer base, const Index& index, const DataReader& data) const {
  // With the constant apart, neighbouring accesses share a register.
  return base + value(index - index.constant(), data) + index.constant();
}

Reg Frame::holds(const Bound& bound, const DataReader& data) const {
  if (const std::optional<bool> known = bound.known()) {
    return *known ? Reg() : constant(DType::Bool, false);
  }
  if (const int width = width_of(bound.index); width > 1 && bound.extent % width == 0) {
    const Index vector = bound.index / width;
    if (width_of(vector) == 1) return holds({vector, bound.extent / width}, data);
  }
  if (const int64_t low = bound.index.low(); low > 0 && !bound.index.fits_32_bits()) {
    return holds({bound.index - low, bound.extent - low}, data);
  }
  const Reg index = value(bound.index, data);
  if (bound.index.high() < bound.extent) return index >= 0;
  return as_unsigned(index) < bound.extent;
}

void Frame::only_if(const Bound& bound, const Body& body) const {
  const Reg condition = holds(bound);
  condition.defined() ? if_then(condition, body) : body();
}

Index Frame::clamp(const Index& index, int64_t extent) {
  if (index.high() < extent) return index;
  const Reg unclamped = value(index);
  return variable(minimum(unclamped, constant(unclamped.dtype(), extent - 1)), extent);
}

void Frame::loop(Reg first, Reg last, int64_t extent,
                 const std::function<void(const Index&)>& body) {
  if (extent == 0) return;
  const DType dtype = index_dtype(extent);
  for_range(convert(first, dtype), convert(last, dtype),
            [&](Reg counter) { body(variable(counter, extent)); });
}

void Frame::loop(int64_t extent, const std::function<void(const Index&)>& body) {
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
