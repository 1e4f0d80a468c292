#include "backend/reduction.h"

#include <algorithm>
#include <bit>

#include "backend/analysis.h"
#include "backend/arithmetic.h"

namespace detc {
namespace {

DType key_dtype(DType dtype) { return dtype == DType::F32 ? DType::I32 : DType::I64; }

/// Turns a float's bits into an integer that orders as the float does, and back.
Reg flip_negatives(Reg bits) {
  const Reg sign = bits >> (8 * size_of(bits.dtype()) - 1);
  return bits ^ (sign & identity_bits(Combine::Min, bits.dtype()));
}

bool spans_terms(const Store& store) { return (store.axes >> kTerm & 1) != 0; }

}  // namespace

Reducer::Reducer(const Kernel& kernel, ExprId id)
    : id_(id),
      term_(kernel[id].operands[0]),
      dtype_(kernel[id].dtype),
      combine_(kernel[id].combine),
      order_(kernel.order),
      keyed_(current_target().architecture == Architecture::X86 && is_float(dtype_) &&
             (combine_ == Combine::Min || combine_ == Combine::Max)) {}

Reg Reducer::start(int width) const {
  Reg state = constant_bits(dtype_, identity_bits(combine_, dtype_));
  if (keyed_) state = flip_negatives(bitcast(state, key_dtype(dtype_)));
  // A chain starts from its first term, even if that is -0.
  if (order_ == Order::Chain && combine_ == Combine::Add) state = -state;
  return splat(state, width);
}

Reg Reducer::term(Elements& at) const {
  if (!keyed_) return at.padded(term_, kTerm, start());
  const Reg x = at.padded(term_, kTerm, finish(start()));
  const DType key = key_dtype(dtype_);
  // The key that wins against all others, and is a NaN again when flipped back.
  const Reg winner = constant_bits(
      key, identity_bits(combine_ == Combine::Max ? Combine::Min : Combine::Max, key));
  return select(x != x, winner, flip_negatives(bitcast(x, key)));
}

Reg Reducer::join(Reg a, Reg b) const {
  return emit_elementwise(op_of(combine_), a.dtype(), {a, b});
}

Reg Reducer::fold(std::vector<Reg> states) const {
  for (size_t half = states.size() / 2; half > 0; half /= 2) {
    for (size_t j = 0; j < half; ++j) states[j] = join(states[j], states[j + half]);
  }
  return states[0];
}

Reg Reducer::fold_lanes(Reg states) const {
  for (int half = states.width() / 2; half > 0; half /= 2) {
    states = join(sub_lanes(states, 0, half), sub_lanes(states, half, half));
  }
  return states;
}

Reg Reducer::finish(Reg state) const {
  return keyed_ ? bitcast(flip_negatives(state), dtype_) : state;
}

Accumulators::Accumulators(std::vector<Reducer> reducers, int width)
    : reducers_(std::move(reducers)), width_(width) {
  for (const Reducer& reducer : reducers_) states_.emplace_back(reducer.start(width));
}

void Accumulators::take(Elements& at) const {
  for (size_t i = 0; i < states_.size(); ++i) {
    states_[i].set(reducers_[i].join(states_[i].get(), reducers_[i].term(at)));
  }
}

void Accumulators::join(const std::vector<Reg>& states, Reg mask) const {
  for (size_t i = 0; i < states_.size(); ++i) {
    states_[i].set(
        reducers_[i].join(states_[i].get(), select(mask, states[i], reducers_[i].start())));
  }
}

std::vector<Reg> Accumulators::fold_lanes() const {
  std::vector<Reg> folded(states_.size());
  for (size_t i = 0; i < states_.size(); ++i) folded[i] = reducers_[i].fold_lanes(states_[i].get());
  return folded;
}

Stages::Stages(const Kernel& kernel) : kernel_(kernel) {
  for (const Expr& expr : kernel.exprs) {
    int depth = 0;
    for (ExprId dependency : dependencies(expr)) depth = std::max(depth, depth_[dependency]);
    depth_.push_back(depth + (expr.kind == Expr::Kind::Reduce ? 1 : 0));
    count_ = std::max(count_, depth_.back());
  }
}

std::vector<Reducer> Stages::reducers(int stage) const {
  std::vector<Reducer> result;
  for (ExprId id = 0; id < ExprId(depth_.size()); ++id) {
    if (kernel_[id].kind == Expr::Kind::Reduce && depth_[id] == stage + 1) {
      result.emplace_back(kernel_, id);
    }
  }
  return result;
}

std::vector<ExprId> Stages::roots(int stage) const {
  std::vector<ExprId> ids;
  for (ExprId id = 0; id < ExprId(depth_.size()); ++id) {
    if (kernel_[id].kind == Expr::Kind::Reduce && depth_[id] == stage + 1) {
      ids.push_back(kernel_[id].operands[0]);
    }
  }
  for (const Store& store : kernel_.stores) {
    if (stage == count_ && spans_terms(store)) ids.push_back(store.value);
  }
  return ids;
}

void Stages::hoist(int stage, Elements& row) const {
  for (ExprId id = 0; id < ExprId(depth_.size()); ++id) {
    if (depth_[id] <= stage && !kernel_[id].varies_with(kTerm)) row[id];
  }
}

void Stages::store_terms(Elements& at) const {
  for (const Store& store : kernel_.stores) {
    if (spans_terms(store)) at.store(store);
  }
}

void Stages::store_row(Elements& row) const {
  for (const Store& store : kernel_.stores) {
    if (!spans_terms(store)) row.store(store);
  }
}

int lanes_in_use(const Kernel& kernel) {
  if (kernel.order == Order::Chain) return 1;
  return int(std::bit_ceil(uint64_t(std::min(kernel.extents[kTerm], kLanes))));
}

bool reduces_columns(const Kernel& kernel) {
  constexpr int64_t kTinyRow = 4;
  const int64_t length = kernel.extents[kTerm];
  if (kernel.order == Order::Chain) return true;
  if (length > kLaneBlock || kernel.extents[kRow] == 1) return false;
  const Stages stages(kernel);
  const std::vector<ExprId> terms = stages.roots(0);
  return length <= kTinyRow || (!stages.stores_terms() &&
                                contiguity(kernel, terms, kRow) > contiguity(kernel, terms, kTerm));
}

}  // namespace detc
