#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

using Data = std::vector<Datum>;

constexpr int64_t kMostUnrolled = 1 << 14;

Data part_of(const Data& data, size_t first, size_t last) {
  return {data.begin() + std::min(first, data.size()), data.begin() + std::min(last, data.size())};
}

bool is_true(const Site& site, const Datum& condition) {
  const Term flag = as_scalar(tensor_of(condition, "the condition"));
  if (flag.dtype() != DType::Bool) fail("the condition is ", flag.dtype(), ", not bool");
  return site.known_flag(flag, "the condition");
}

/// On a condition that depends on data, both branches run and their results are selected.
Outputs lower_if(const Site& site) {
  const auto run = [&](bool taken) {
    return site.surroundings().run(site.body(taken ? "then_branch" : "else_branch"), {},
                                   taken ? "then" : "else");
  };
  const std::string* input = site.draft().input_behind(site[0]);
  if (input == nullptr) return run(is_true(site, site[0]));
  const Term condition = as_scalar(site[0]);
  const auto run_guarded = [&](bool taken) {
    const std::optional<Term> outer = site.draft().guard();
    const std::shared_ptr<void> leave(nullptr, [&](void*) { site.draft().set_guard(outer); });
    const Term own = taken ? condition : emit("not", {condition});
    site.draft().set_guard(outer ? *outer & own : own);
    return run(taken);
  };
  Data results = run_guarded(true);
  const Data others = run_guarded(false);
  if (results.size() != others.size()) fail("its branches have different numbers of outputs");
  for (size_t i = 0; i < results.size(); ++i) {
    const Term a = tensor_of(results[i], "a branch's output");
    const Term b = tensor_of(others[i], "a branch's output");
    if (a.type() != b.type()) {
      const std::string reason =
          depends_on_data(cat("the choice between ", a.type(), " and ", b.type()), *input);
      if (a.dtype() != b.dtype()) fail(reason);
      require_equal(site.draft(), a.shape(), b.shape(), reason);
    }
    results[i] = select(condition, a, b);
  }
  return results;
}

/// The state of an unrolled loop, and what its turns have put out.
class Turns {
 public:
  Turns(const Site& site, Data state)
      : site_(site), body_(site.body("body")), state_(std::move(state)) {
    if (body_.outputs.size() < state_.size()) fail("its body has too few outputs");
    scans_.resize(body_.outputs.size() - state_.size());
  }

  const Data& state() const { return state_; }
  size_t scan_count() const { return scans_.size(); }

  /// The body takes `before`, the state and `after`.
  void turn(int64_t number, Data before, const Data& after) {
    if (number == kMostUnrolled) fail("it makes more turns than the limit of ", kMostUnrolled);
    before.insert(before.end(), state_.begin(), state_.end());
    before.insert(before.end(), after.begin(), after.end());
    const Data results = site_.surroundings().run(body_, before, cat(number));
    state_ = part_of(results, 0, state_.size());
    for (const Datum& datum : results) {
      if (std::holds_alternative<Failed>(datum)) throw Blocked();
    }
    for (size_t i = 0; i < scans_.size(); ++i) {
      scans_[i].push_back(tensor_of(results[state_.size() + i], "a scan output"));
    }
  }

  Term scan(size_t i, int64_t axis, bool backwards) const {
    std::vector<Term> parts = scans_[i];
    if (parts.empty()) fail("it makes no turn, so the shapes of its scan outputs are unknown");
    if (backwards) std::ranges::reverse(parts);
    return stack(parts, axis);
  }

 private:
  const Site& site_;
  const Body& body_;
  Data state_;
  std::vector<std::vector<Term>> scans_;
};

Outputs lower_loop(const Site& site) {
  const Dims counts = site.has_input(0) ? site.known_integers(0).fixed() : Dims{INT64_MAX};
  if (counts.size() != 1) fail("the trip count needs one element");
  const bool conditional = site.has_input(1);
  // The condition is the first part of the state.
  Data state = part_of(site.inputs(), 2, kAnyNumber);
  state.insert(state.begin(), conditional ? site[1] : scalar(site.draft(), DType::Bool, 1));
  Turns turns(site, state);
  for (int64_t i = 0; i < counts[0] && (!conditional || is_true(site, turns.state()[0])); ++i) {
    turns.turn(i, {scalar(site.draft(), DType::I64, i)}, {});
  }
  Data results = part_of(turns.state(), 1, kAnyNumber);
  for (size_t i = 0; i < turns.scan_count(); ++i) results.emplace_back(turns.scan(i, 0, false));
  return results;
}

Dims list_of(const Site& site, std::string_view name, size_t count) {
  Dims list = site.integers(name, Dims(count, 0));
  if (list.size() != count) fail(quote(name), " needs ", count, " entries, not ", list.size());
  return list;
}

Outputs lower_scan(const Site& site) {
  const int64_t count = site.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(site.inputs()))
    fail("\"num_scan_inputs\" does not fit its inputs");
  const size_t first = site.inputs().size() - count;
  const Dims axes = list_of(site, "scan_input_axes", count);
  const Dims backwards = list_of(site, "scan_input_directions", count);
  const int64_t length = site[first].size(axes[0]).fixed();
  Turns turns(site, part_of(site.inputs(), 0, first));
  for (int64_t i = 0; i < length; ++i) {
    Data slices;
    for (int64_t j = 0; j < count; ++j) {
      site.draft().require(same_size(site[first + j].size(axes[j]), length),
                           "its scan inputs differ in length");
      slices.emplace_back(
          element_of(site[first + j], axes[j], backwards[j] != 0 ? length - 1 - i : i));
    }
    turns.turn(i, {}, slices);
  }
  const Dims output_axes = list_of(site, "scan_output_axes", turns.scan_count());
  const Dims reversed = list_of(site, "scan_output_directions", turns.scan_count());
  Data results = turns.state();
  for (size_t i = 0; i < turns.scan_count(); ++i)
    results.emplace_back(turns.scan(i, output_axes[i], reversed[i] != 0));
  return results;
}

Outputs pass_on(const Site& site) { return site.inputs().empty() ? Data(1) : site.inputs(); }

Outputs lower_get_element(const Site& site) {
  if (!site.has_input(0)) fail("the optional is empty");
  return site.inputs();
}

}  // namespace

std::vector<OnnxOp> control_ops() {
  return {
      {"If", 1, "then_branch else_branch", lower_if},
      {"Loop", kAnyNumber, "body", lower_loop, {0, 1}},
      {"Scan",
       kAnyNumber,
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
       "scan_output_directions",
       lower_scan,
       {},
       9},
      {"Identity", 1, "", pass_on},
      {"Optional", 1, "type", pass_on},
      {"OptionalGetElement", 1, "", lower_get_element},
      {"OptionalHasElement", 1, "",
       [](const Site& site) { return scalar(site.draft(), DType::Bool, site.has_input(0)); }},
  };
}

}  // namespace detc::onnx
