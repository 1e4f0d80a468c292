#include "frontend/onnx/ops/recurrent.h"

#include <cctype>

#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/draft/regions.h"
#include "frontend/onnx/ops/activations.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

using Activation = std::function<Term(Term)>;

/// Hands the entries of a list attribute to the activations that take one, in order.
class Parameters {
 public:
  Parameters(const Site& site, std::string_view name) : name_(name) {
    if (site.has(name)) list_ = site.get<std::vector<double>>(name);
  }

  double next(std::optional<float> fallback = {}) {
    if (!list_.empty()) {
      if (used_ == list_.size()) fail(quote(name_), " has too few entries");
      return list_[used_++];
    }
    if (!fallback) fail("an activation needs ", quote(name_));
    return *fallback;
  }

 private:
  std::string_view name_;
  std::span<const double> list_;
  size_t used_ = 0;
};

Activation read_activation(std::string name, Parameters& alphas, Parameters& betas) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "relu" || name == "tanh" || name == "sigmoid")
    return [name](Term x) { return emit(name, {x}); };
  if (name == "softsign") return softsign;
  if (name == "softplus") return softplus;
  if (name == "elu") return [a = alphas.next(1)](Term x) { return elu(x, a); };
  if (name == "leakyrelu") return [a = alphas.next(0.01F)](Term x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu")
    return [a = alphas.next(1)](Term x) { return thresholded_relu(x, a); };
  if (name == "affine")
    return [a = alphas.next(), b = betas.next()](Term x) { return fma(x, a, b); };
  if (name == "scaledtanh")
    return [a = alphas.next(), b = betas.next()](Term x) { return tanh(x * b) * a; };
  if (name != "hardsigmoid") fail("unknown activation ", quote(shortened(name)));
  return [a = alphas.next(0.2F), b = betas.next(0.5F)](Term x) { return hard_sigmoid(x, a, b); };
}

/// The weights of one direction.
struct Cell {
  const Site& site;
  Size hidden;
  Projection recurrence;
  Term recurrence_bias;
  std::optional<Term> peepholes;
  std::span<const Activation> activations;

  /// Of gates that lie side by side on an axis.
  Term gates(Term x, int64_t first, int64_t count = 1) const {
    return slice_axis(x, -1, first * hidden, (first + count) * hidden);
  }
  Term recur(Term h, int64_t first, int64_t count) const {
    return recurrence(h, first * hidden, (first + count) * hidden) +
           gates(recurrence_bias, first, count);
  }
  Term activate(size_t which, Term x) const {
    const double limit = site.real("clip", 0);
    return activations[which](site.has("clip") ? clamp(x, -limit, limit) : x);
  }
};

/// The hidden state, and then an LSTM's cell state.
using State = std::vector<Term>;

State plain_step(const Cell& cell, Term input, const State& state) {
  return {cell.activate(0, input + cell.recur(state[0], 0, 1))};
}

State gru_step(const Cell& cell, Term input, const State& state) {
  const Term h = state[0];
  const Term both = cell.activate(0, cell.gates(input, 0, 2) + cell.recur(h, 0, 2));
  const Term update = cell.gates(both, 0);
  const Term reset = cell.gates(both, 1);
  const Term memory = cell.site.flag("linear_before_reset") ? reset * cell.recur(h, 2, 1)
                                                            : cell.recur(reset * h, 2, 1);
  return {(1 - update) * cell.activate(1, cell.gates(input, 2) + memory) + update * h};
}

State lstm_step(const Cell& cell, Term input, const State& state) {
  const Term sums = input + cell.recur(state[0], 0, 4);
  const auto gate = [&](int64_t i, Term c) {
    return cell.activate(0, cell.peepholes
                                ? cell.gates(sums, i) + cell.gates(*cell.peepholes, i) * c
                                : cell.gates(sums, i));
  };
  const Term enter = gate(0, state[1]);
  const Term forget = cell.site.flag("input_forget") ? 1 - enter : gate(2, state[1]);
  const Term c = forget * state[1] + enter * cell.activate(1, cell.gates(sums, 3));
  return {gate(1, c) * cell.activations[2](c), c};
}

struct Network {
  int64_t gates = 1;
  size_t states = 1;
  std::vector<std::string> activations;
  State (*step)(const Cell&, Term, const State&) = nullptr;
  /// Empty if W and R are floats.
  WeightReader read_weights;
};

enum Input : uint8_t { kX, kW, kR, kB, kLengths, kFirstState, kPeepholes = 7 };

/// So few steps are unrolled, so that they can share kernels with their neighbours.
constexpr int64_t kShortSequence = 2;

/// One direction, with its steps in the order in which it makes them.
struct Pass {
  Cell cell;
  bool backwards = false;
  /// For each step: x · Wᵀ + Wb, and with "sequence_lens" whether each row is still running.
  std::vector<Term> tables;
  State state;
  /// The outputs of all steps, if they are wanted.
  Term sequence;
};

/// One node. Inside, time is the first axis.
class Recurrence {
 public:
  Recurrence(const Site& site, const Network& network)
      : site_(site),
        network_(network),
        batch_first_(site.flag("layout")),
        direction_(site.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        x_(time_first(site[kX])),
        hidden_(site.has("hidden_size") ? site.integer("hidden_size")
                                        : site[kR].size(network.read_weights ? 1 : -1)) {
    expect_rank(x_, 3, 3, "X");
    if (site.has_input(kLengths)) {
      lengths_ = reshape(checked(site[kLengths], 0, x_.size(0) + 1), {x_.size(1), 1});
    }
    read_activations();
  }

  std::vector<Datum> run() const {
    std::vector<Pass> passes;
    passes.reserve(directions_);
    for (int64_t direction = 0; direction < directions_; ++direction)
      passes.push_back(make_pass(direction));
    const Size& length = x_.size(0);
    length.is_fixed() && length != 0 && length.fixed() <= kShortSequence ? unroll(passes)
                                                                         : scan(passes);
    const auto stacked = [&](int64_t axis, const std::function<Term(const Pass&)>& part) {
      std::vector<Term> parts;
      parts.reserve(passes.size());
      for (const Pass& pass : passes) parts.push_back(cast(part(pass), site_[kX].dtype()));
      return stack(parts, axis);
    };
    std::vector<Datum> outputs(1);
    if (site_.wants(0)) {
      const Term sequence =
          stacked(1, [](const Pass& pass) { return in_order(pass, pass.sequence); });
      outputs[0] = batch_first_ ? move_axis(sequence, 2, 0) : sequence;
    }
    for (size_t i = 0; i < network_.states; ++i)
      outputs.emplace_back(
          stacked(batch_first_ ? 1 : 0, [&](const Pass& pass) { return pass.state[i]; }));
    return outputs;
  }

 private:
  Term time_first(Term x) const { return wide(batch_first_ ? move_axis(x, 1, 0) : x); }

  void read_activations() {
    std::vector<std::string> names = network_.activations;
    names.insert(names.end(), network_.activations.begin(), network_.activations.end());
    const size_t count = directions_ * network_.activations.size();
    if (site_.has("activations")) names = site_.get<std::vector<std::string>>("activations");
    if (names.size() < count) fail("it needs ", count, " activations, not ", names.size());
    Parameters alphas(site_, "activation_alpha"), betas(site_, "activation_beta");
    for (size_t i = 0; i < count; ++i)
      activations_.push_back(read_activation(names[i], alphas, betas));
  }

  /// One direction's part of an input, or zeros.
  Term part(size_t input, int64_t direction, const Shape& shape) const {
    if (input > kR && !site_.has_input(input)) return filled(site_.draft(), {x_.dtype(), shape}, 0);
    const bool is_state = input >= kFirstState && input < kPeepholes;
    const Term whole = is_state ? time_first(site_[input]) : wide(site_[input]);
    expect_shape(whole, joined<Shape>({directions_}, shape), cat("input ", input));
    return element_of(whole, 0, direction);
  }

  Projection projection(size_t input, int64_t direction, const Size& depth) const {
    const Size width = network_.gates * hidden_;
    if (network_.read_weights)
      return network_.read_weights(input, {directions_, depth, width}, direction);
    return [w = part(input, direction, {width, depth})](Term x, const Size& from, const Size& to) {
      return emit("dot", {x, slice_axis(w, 0, from, to)},
                  {{"lhs_contracting", Dims{-1}}, {"rhs_contracting", Dims{1}}});
    };
  }

  static Term in_order(const Pass& pass, Term x) { return pass.backwards ? reverse(x, {0}) : x; }

  Pass make_pass(int64_t direction) const {
    const Size width = network_.gates * hidden_;
    const size_t count = network_.activations.size();
    const Term biases = part(kB, direction, {2 * width});
    Cell cell{site_,
              hidden_,
              projection(kR, direction, hidden_),
              slice_axis(biases, 0, width, 2 * width),
              {},
              std::span(activations_).subspan(direction * count, count)};
    if (site_.has_input(kPeepholes)) cell.peepholes = part(kPeepholes, direction, {3 * hidden_});
    Pass pass{cell, direction == 1 || direction_ == "reverse"};
    pass.tables.push_back(projection(kW, direction, x_.size(2))(in_order(pass, x_), 0, width) +
                          slice_axis(biases, 0, 0, width));
    if (lengths_) {
      const Term times = along(in_order(pass, iota(site_.draft(), x_.size(0))), 0, 3);
      pass.tables.push_back(gt(cast(*lengths_, DType::I64), times));
    }
    for (size_t i = 0; i < network_.states; ++i)
      pass.state.push_back(part(kFirstState + i, direction, {x_.size(1), hidden_}));
    return pass;
  }

  /// Makes one step with a row of each table, and returns its output. A row of the batch that has
  /// ended keeps its state, and puts out zeros.
  Term advance(Pass& pass, const std::function<Term(Term)>& row_of) const {
    const State next = network_.step(pass.cell, row_of(pass.tables[0]), pass.state);
    if (!lengths_) return (pass.state = next)[0];
    const Term running = row_of(pass.tables[1]);
    for (size_t i = 0; i < next.size(); ++i)
      pass.state[i] = select(running, next[i], pass.state[i]);
    return select(running, next[0], 0);
  }

  void unroll(std::vector<Pass>& passes) const {
    for (Pass& pass : passes) {
      std::vector<Term> steps(x_.size(0).fixed());
      for (int64_t i = 0; i < std::ssize(steps); ++i)
        steps[i] = advance(pass, [&](Term table) { return element_of(table, 0, i); });
      pass.sequence = stack(steps, 0);
    }
  }

  /// Both directions share one loop, so that they can run side by side.
  void scan(std::vector<Pass>& passes) const {
    DraftLoop loop(site_.draft(), x_.size(0));
    for (Pass& pass : passes) {
      for (Term& state : pass.state) state = loop.carry("the state", state);
    }
    std::vector<Term> next;
    std::vector<DraftLoop::Row> rows;
    for (Pass& pass : passes) {
      const Term output = advance(pass, [&](Term table) { return loop.scan(table); });
      if (site_.wants(0)) rows.push_back({output});
      next.insert(next.end(), pass.state.begin(), pass.state.end());
    }
    const std::vector<Term> results = loop.finish(next, rows);
    for (size_t i = 0; i < passes.size(); ++i) {
      std::copy_n(&results[i * network_.states], network_.states, passes[i].state.begin());
      if (site_.wants(0)) passes[i].sequence = results[next.size() + i];
    }
  }

  const Site& site_;
  const Network& network_;
  bool batch_first_;
  std::string_view direction_;
  int64_t directions_;
  Term x_;
  Size hidden_;
  std::optional<Term> lengths_;
  std::vector<Activation> activations_;
};

OnnxOp recurrent(std::string_view name, size_t inputs, std::string_view attributes,
                 const Network& network) {
  return {name,       inputs,
          attributes, [network](const Site& site) { return Recurrence(site, network).run(); },
          {},         7};
}

Network lstm_network(WeightReader read_weights = {}) {
  return {4, 2, {"sigmoid", "tanh", "tanh"}, lstm_step, std::move(read_weights)};
}

}  // namespace

Outputs lstm_with(const Site& site, WeightReader read_weights) {
  return Recurrence(site, lstm_network(std::move(read_weights))).run();
}

std::vector<OnnxOp> recurrent_ops() {
  return {
      recurrent("RNN", 6,
                "activation_alpha activation_beta activations clip direction hidden_size layout",
                {1, 1, {"tanh"}, plain_step}),
      recurrent("GRU", 6,
                "activation_alpha activation_beta activations clip direction hidden_size layout "
                "linear_before_reset",
                {3, 1, {"sigmoid", "tanh"}, gru_step}),
      recurrent("LSTM", 8,
                "activation_alpha activation_beta activations clip direction hidden_size layout "
                "input_forget",
                lstm_network()),
  };
}

}  // namespace detc::onnx
