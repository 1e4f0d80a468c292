#include "backend/heroes/reduction.h"

#include <algorithm>
#include <bit>

#include "backend/emit/analysis.h"
#include "backend/emit/arithmetic.h"
#include "backend/emit/speculation.h"

namespace detc {
namespace {

DType key_dtype(DType dtype) { return dtype == DType::F32 ? DType::I32 : DType::I64; }

/// Turns a float's bits into an integer that orders as the float does, and back.
Reg flip_negatives(Reg bits) {
  const Reg sign = bits >> (8 * size_of(bits.dtype()) - 1);
  return bits ^ (sign & identity_bits(Combine::Min, bits.dtype()));
}

Moments as_moments(const State& state) { return {state[0], state[1]}; }
State as_state(const Moments& moments) { return {moments.squares, moments.mean}; }

}  // namespace

State map_state(State state, const std::function<Reg(Reg)>& change) {
  for (Reg& part : state) part = change(part);
  return state;
}

State select(Reg condition, State a, const State& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = select(condition, a[i], b[i]);
  return a;
}

void store_state(Pointer address, int64_t stride, const State& state) {
  for (size_t i = 0; i < state.size(); ++i) store(address + int64_t(i) * stride, state[i]);
}

State load_state(Pointer address, int64_t stride, State like) {
  for (size_t i = 0; i < like.size(); ++i)
    like[i] = load(address + int64_t(i) * stride, like[i].width());
  return like;
}

Reducer::Reducer(const Kernel& kernel, ExprId id)
    : expr_(&kernel[id]),
      id_(id),
      order_(kernel.order),
      keyed_(!current_target().features().ieee_minimum && is_float(expr_->dtype) &&
             (expr_->combine == Combine::Min || expr_->combine == Combine::Max)) {
  for (ExprId user = id; user < ExprId(kernel.exprs.size()); ++user) {
    if (kernel[user].kind == Expr::Kind::Mean && kernel[user].operands[0] == id) mean_ = user;
  }
}

State Reducer::start(int width) const {
  const DType dtype = expr_->dtype;
  Reg state = constant_bits(dtype, identity_bits(expr_->combine, dtype));
  if (keyed_) state = flip_negatives(bitcast(state, key_dtype(dtype)));
  // A chain starts from its first term, even if that is -0.
  if (order_ == Order::Chain && expr_->combine == Combine::Add) state = -state;
  return State(commutes() ? 1 : 2, splat(state, width));
}

Reg Reducer::term(Elements& at) const {
  const ExprId operand = expr_->operands[0];
  if (!keyed_) return at.padded(operand, kTerm, start()[0]);
  const DType dtype = expr_->dtype, key = key_dtype(dtype);
  const Reg x =
      at.padded(operand, kTerm, constant_bits(dtype, identity_bits(expr_->combine, dtype)));
  // The key that wins against all others, and is a NaN again when flipped back.
  const Reg winner = constant_bits(
      key, identity_bits(expr_->combine == Combine::Max ? Combine::Min : Combine::Max, key));
  return select(x != x, winner, flip_negatives(bitcast(x, key)));
}

Reg Reducer::combine(Reg a, Reg b) const {
  return emit_elementwise(op_of(expr_->combine), a.dtype(), {a, b});
}

State Reducer::take(const State& state, Elements& at) const {
  if (commutes()) return {combine(state[0], term(at))};
  const Moments next{splat(at[expr_->operands.back()], at.width()),
                     splat(at[expr_->operands[0]], at.width())};
  const Index& term = at.position()[kTerm];
  return as_state(
      take_moments(as_moments(state), next, terms_of(at, term / kLaneBlock), term % kLaneBlock));
}

Tally Reducer::terms_of(const Elements& row, const Index& block) const {
  return {&row.frame(), expr_->total, expr_->unit,
          substitute(expr_->index, row.position()) + block};
}

Tally Reducer::blocks_of(const Elements& row) const {
  return {&row.frame(), expr_->total, expr_->unit * kLaneBlock};
}

State Reducer::join(const State& a, const State& b, const Tally& tally, const Index& lane,
                    int half) const {
  if (commutes()) return {combine(a[0], b[0])};
  return as_state(join_moments(as_moments(a), as_moments(b), tally, lane, half));
}

State Reducer::fold(std::vector<State> states, const Tally& tally, const Index& first,
                    int stride) const {
  for (int half = int(states.size()) / 2; half > 0; half /= 2) {
    for (int j = 0; j < half; ++j) {
      states[j] = join(states[j], states[j + half], tally, first + j * stride, half * stride);
    }
  }
  return states[0];
}

State Reducer::fold_lanes(State states, const Tally& tally, int left) const {
  for (int half = states[0].width() / 2; half >= left; half /= 2) {
    const auto from = [&](int first) {
      return map_state(states, [&](Reg x) { return sub_lanes(x, first, half); });
    };
    const State low = from(0), high = from(half);
    states = join(low, high, tally, lanes(half), half);
  }
  return states;
}

void Reducer::finish(const State& state, Elements& row) const {
  row.provide(id_, keyed_ ? bitcast(flip_negatives(state[0]), expr_->dtype) : state[0]);
  if (mean_ >= 0) row.provide(mean_, as_moments(state).mean);
}

Accumulators::Accumulators(std::vector<Reducer> reducers, int width)
    : reducers_(std::move(reducers)), width_(width) {
  for (const Reducer& reducer : reducers_) {
    const State start = reducer.start(width);
    states_.emplace_back(start.begin(), start.end());
  }
}

void Accumulators::take(Elements& at) const {
  for (size_t i = 0; i < states_.size(); ++i) set(i, reducers_[i].take((*this)[i], at));
}

State Accumulators::operator[](size_t i) const {
  State state;
  for (const Variable& part : states_[i]) state.push_back(part.get());
  return state;
}

void Accumulators::set(size_t i, const State& state) const {
  for (size_t part = 0; part < state.size(); ++part) states_[i][part].set(state[part]);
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
      ids.insert(ids.end(), kernel_[id].operands.begin(), kernel_[id].operands.end());
    }
  }
  for (const Store& store : kernel_.stores) {
    if (stage == count_ && store.varies_with(kTerm)) ids.push_back(store.value);
  }
  return ids;
}

void Stages::hoist(int stage, Elements& row) const {
  for (ExprId id = 0; id < ExprId(depth_.size()); ++id) {
    if (depth_[id] <= stage && !kernel_[id].varies_with(kTerm)) row[id];
    if (stage >= count_ && is_guess(kernel_[id]))
      row.frame().confirm_finite(row[kernel_[id].operands[0]]);
  }
}

int Stages::largest_state_bytes() const {
  int bytes = 0;
  for (const Expr& expr : kernel_.exprs) {
    if (expr.kind != Expr::Kind::Reduce) continue;
    bytes = std::max(bytes, size_of(expr.dtype) * (expr.combine == Combine::Moments ? 2 : 1));
  }
  return bytes;
}

void Stages::store_terms(Elements& at) const {
  for (const Store& store : kernel_.stores) {
    if (store.varies_with(kTerm)) at.store(store);
  }
}

void Stages::store_row(Elements& row) const {
  for (const Store& store : kernel_.stores) {
    if (!store.varies_with(kTerm)) row.store(store);
  }
}

int lanes_in_use(const Kernel& kernel, const Size& length) {
  if (kernel.order == Order::Chain) return 1;
  return int(std::bit_ceil(uint64_t(std::min(length.high(), kLanes))));
}

Schedule by_length(const Kernel& kernel, const Dims& limits, const RowScheduler& schedule) {
  const Size& length = kernel.extents[kTerm];
  if (limits.empty()) return schedule(length);
  return by_size(
      length <= limits[0], [&] { return schedule(min(length, limits[0])); },
      [&] { return by_length(kernel, {limits.begin() + 1, limits.end()}, schedule); });
}

bool reduces_columns(const Kernel& kernel) {
  constexpr int64_t kTinyRow = 4;
  const int64_t length = kernel.extents[kTerm].high();
  if (kernel.order == Order::Chain) return true;
  if (length > kLaneBlock || kernel.extents[kRow] == 1) return false;
  const Stages stages(kernel);
  const std::vector<ExprId> terms = stages.roots(0);
  return length <= kTinyRow || (!stages.stores_terms() &&
                                contiguity(kernel, terms, kRow) > contiguity(kernel, terms, kTerm));
}

int64_t narrow_columns(const Kernel& kernel) {
  constexpr int64_t kMostColumns = 16;
  const Size run = straight_run(kernel, kRow);
  if (!run.is_fixed()) return 0;
  const int64_t columns = run.fixed();
  const Stages stages(kernel);
  const auto alternates = [&](ExprId id) {
    const Expr& expr = kernel[id];
    return expr.kind != Expr::Kind::Load || !expr.varies_with(kTerm) ||
           (stride_along(kernel, expr, kRow) == 1 && stride_along(kernel, expr, kTerm) == columns);
  };
  const bool narrow = columns > 1 && columns <= kMostColumns && kernel.order == Order::Lanes &&
                      kernel.extents[kTerm].high() >= 2 * kLanes && stages.is_one_pass() &&
                      reduces_columns(kernel) &&
                      std::ranges::all_of(needed_by(kernel, stages.roots(0)), alternates);
  return narrow ? columns : 0;
}

}  // namespace detc
