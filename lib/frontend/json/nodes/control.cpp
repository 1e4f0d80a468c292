#include "frontend/json/nodes/control.h"

#include <algorithm>

#include "frontend/control/branches.h"
#include "frontend/control/loop.h"
#include "frontend/control/measure.h"
#include "frontend/ir/axes.h"
#include "frontend/json/nodes/node.h"
#include "frontend/ops/limits.h"
#include "tensor/checks.h"

namespace detc {
namespace {

using Values = std::vector<Value>;

OpTable make_table() {
  using enum AttributeKind;
  const auto any_number = [](std::string_view name) {
    return OperandSpec{name, Role::Payload, true};
  };
  const OpSpec specs[] = {
      {"call", Domain::Any, {any_number("argument")}, {{"function", Text}}},
      {"if",
       Domain::Any,
       {{"condition", Role::Condition}, any_number("argument")},
       {{"then", Text}, {"else", Text}}},
      {"while",
       Domain::Any,
       {any_number("input")},
       {{"condition", Text}, {"body", Text}, defaulted("carried", Axis), defaulted("count", Size)}},
      {"scan",
       Domain::Any,
       {any_number("input")},
       {{"body", Text},
        defaulted("carried", Axis, int64_t{0}),
        defaulted("scanned", Axis),
        defaulted("length", Size),
        defaulted("reverse", Flag, false)}},
      {"turn"}};
  OpTable table;
  for (const OpSpec& spec : specs) table.emplace(spec.name, spec);
  return table;
}

std::string counted(size_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

/// How a loop divides its inputs. The rest are further arguments.
struct LoopParts {
  size_t carried = 0, scanned = 0;
};

LoopParts read_parts(const Json& node) {
  const size_t inputs = optional_list(node, "inputs").size();
  const size_t results = read_result_names(node).size();
  const bool scans = text_of(node.find("op")) == "scan";
  const auto read = [&](std::string_view key, size_t fallback, size_t most,
                        std::string_view limit) {
    const Json* given = node.find(key);
    const int64_t count = given != nullptr ? read_integer(*given, key) : int64_t(fallback);
    if (count < 0) fail(quote(key), " is ", count, ", which is negative");
    if (size_t(count) <= most) return size_t(count);
    fail(quote(key), given != nullptr ? " is " : " is by default ", count,
         ", and the node has only ", counted(most, limit));
  };
  const size_t carried = read("carried", scans ? 0 : results, std::min(inputs, results),
                              inputs < results ? "input" : "result");
  return {carried, scans ? read("scanned", inputs - carried, inputs - carried,
                                carried > 0 ? "other input" : "input")
                         : 0};
}

/// The sizes in "bounds", by result and axis.
std::map<std::pair<size_t, int64_t>, const JsonMember*> bounds_in(const Json& node,
                                                                  size_t carried) {
  std::map<std::pair<size_t, int64_t>, const JsonMember*> bounds;
  const Json* json = node.find("bounds");
  if (json == nullptr) return bounds;
  const auto* members = json->as<Json::Object>();
  if (members == nullptr) fail("\"bounds\" needs an object, not ", *json);
  std::map<std::string, size_t> results;
  for (const std::string& name : read_result_names(node)) results.emplace(name, results.size());
  for (const JsonMember& member : *members) {
    if (member.key == "doc") continue;
    const auto split = split_axis(member.key);
    if (!split || !results.contains(split->first)) {
      fail("\"bounds\" has ", quote(member.key),
           ", which is not RESULT.AXIS for a result of this node",
           split ? suggest(split->first, keys_of(results)) : "");
    }
    const size_t result = results.at(split->first);
    if (result >= carried && split->second != 0) {
      fail("\"bounds\" has ", quote(member.key), ", and only axis 0 of a stack can have a bound");
    }
    if (!bounds.try_emplace({result, split->second}, &member).second) {
      fail("\"bounds\" has axis ", split->second, " of ", quote(split->first), " twice");
    }
  }
  return bounds;
}

void check_flag(Value flag, std::string_view subject) {
  if (flag.dtype() == DType::Bool && flag.type().elements() == 1) return;
  fail(subject, " must be a bool of one element, not ", flag.type());
}

Values lower_if(const Call& call, const ControlNode& node) {
  check_flag(call[0], "the condition");
  const Values arguments(call.operands().begin() + 1, call.operands().end());
  const auto branch = [&](std::string_view key) {
    return node.lower_function({key, key, arguments, node.turn});
  };
  const Size condition = truth_of(call[0], node.names[0]);
  if (condition.low() == condition.high()) {
    const bool holds = condition.low() != 0;
    node.bounds.excuse(node.names[0] + (holds ? "/else" : "/then"));
    return branch(holds ? "then" : "else");
  }
  Branches branches(call.builder(), node.names[0], condition);
  Values results = branch("then");
  branches.otherwise();
  const Values others = branch("else");
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = branches.join(node.names[i], results[i], others[i]);
  }
  return results;
}

/// What `while` and `scan` share: the state, the body, the stacks and their bounds.
class LoopNode {
 public:
  /// Enters the body.
  LoopNode(const Call& call, const ControlNode& node, const Size& count, const Size& starts)
      : node_(node),
        carried_(read_parts(node.json).carried),
        written_(bounds_in(node.json, carried_)),
        count_(count),
        ends_on_data_(call.op() == "while" || !call.builder().control().found_in(count).empty()),
        builder_(call.builder()),
        bounds_(read_bounds(call)),
        loop_(builder_, node.names[0], count, starts),
        arguments_(call.operands()) {
    for (size_t i = 0; i < carried_; ++i)
      arguments_[i] = loop_.carry(node.names[i], call[i], bounds_[i]);
  }

  Size turn() const { return loop_.turn(); }
  /// Those of the body, and after `lower_body` those of the next turn.
  Values& arguments() { return arguments_; }

  void lower_body() {
    results_ = node_.lower_function({"body", "", arguments_, turn()});
    std::copy_n(results_.begin(), carried_, arguments_.begin());
  }

  /// Leaves the body, and gives the last state.
  Values leave(const Size& goes_on = 1) {
    return loop_.finish({results_.begin(), results_.begin() + ptrdiff_t(carried_)}, goes_on);
  }

  /// The last state, then the stacks.
  Values finish(const Size& goes_on = 1) {
    Values results = leave(goes_on);
    for (size_t i = carried_; i < results_.size(); ++i) results.push_back(stack(i));
    return results;
  }

 private:
  using AxisBounds = std::map<int64_t, int64_t>;

  /// Those in "bounds" for each result, and for the state with those of the flags.
  std::vector<AxisBounds> read_bounds(const Call& call) const {
    std::vector<AxisBounds> bounds(node_.names.size());
    for (const auto& [place, member] : written_) {
      const auto [result, axis] = place;
      if (result < carried_ && axis >= call[result].rank()) {
        fail("\"bounds\" has ", quote(member->key), ", and that state is ", call[result].type());
      }
      const int64_t most = node_.dims.read_size(member->value, member->key).high();
      if (most < 1)
        fail("the bound of ", quote(member->key), " is ", most, ", and must be at least 1");
      bounds[result][axis] = most;
    }
    for (size_t i = 0; i < carried_; ++i) add_flags(node_.names[i], call[i].shape(), bounds[i]);
    return bounds;
  }

  void add_flags(const std::string& name, Shape shape, AxisBounds& bounds) const {
    const Dims axes = axis_range(0, std::ssize(shape));
    Dims open = axes;
    if (!bounds.empty()) std::erase_if(open, [&](int64_t axis) { return !bounds.contains(axis); });
    for (const int64_t axis : axes) {
      if (const auto most = node_.bounds.of_axis(name, axis, open)) bounds[axis] = *most;
    }
    for (const auto& [axis, most] : bounds) shape[axis] = most;
    check_elements(shape);
  }

  Value stack(size_t result) {
    const Value row = results_[result];
    const std::string& name = node_.names[result];
    Dims open = ends_on_data_ ? Dims{0} : Dims();
    for (const int64_t axis : found_axes(row)) open.push_back(axis + 1);
    std::optional<int64_t> bound = node_.bounds.of_axis(name, 0, open);
    if (!bound && !bounds_[result].empty()) bound = bounds_[result].at(0);
    const int64_t most = std::min(count_.high(), bound.value_or(kMostTurns));
    if (most < kMostTurns) check_shape(joined<Shape>({most}, row.shape()));
    return loop_.stack(name, row, bound);
  }

  const ControlNode& node_;
  size_t carried_;
  std::map<std::pair<size_t, int64_t>, const JsonMember*> written_;
  Size count_;
  bool ends_on_data_;
  Builder& builder_;
  std::vector<AxisBounds> bounds_;
  Loop loop_;
  Values arguments_, results_;
};

Size read_turns(const Call& call, std::string_view key) {
  const Size turns = call.size(key);
  call.require(turns >= 0, quote(key), " is ", turns, ", which is negative");
  return max(turns, 0);
}

Values lower_while(const Call& call, const ControlNode& node) {
  const auto holds = [&](std::string_view part, const Values& arguments, const Size& turn) {
    const Value flag = node.lower_function({"condition", part, arguments, turn})[0];
    check_flag(flag, "the result of \"condition\"");
    return truth_of(flag, cat(node.names[0], '/', part));
  };
  const Size count = call.has("count") ? read_turns(call, "count") : kMostTurns;
  LoopNode loop(call, node, count, holds("before", call.operands(), 0));
  loop.lower_body();
  Size goes_on;
  try {
    goes_on = holds("after", loop.arguments(), loop.turn() + 1);
  } catch (const Error&) {
    loop.leave();  // It passed on the first state, so the cause may be that the next does not fit.
    throw;
  }
  return loop.finish(goes_on);
}

/// x[turn]. Where there is no turn at all, any value of that type.
Value row_of(Value x, const Size& turn) {
  const ValueType type{x.dtype(), drop_axes(x.shape(), {0})};
  if (is_empty(x.shape())) return x.builder().splat(type, 0);
  return reshape(slice_axis(x, 0, turn, turn + 1), type.shape);
}

Values lower_scan(const Call& call, const ControlNode& node) {
  const auto [carried, scanned] = read_parts(node.json);
  std::optional<Size> length;
  if (call.has("length")) length = read_turns(call, "length");
  for (size_t i = carried; i < carried + scanned; ++i) {
    if (call[i].rank() == 0) {
      fail(call.label(i), " is a scalar, and has no rows to scan",
           hint("\"carried\" and \"scanned\" say how many inputs are the state, and how many are "
                "scanned"));
    }
    const Size& rows = call[i].shape()[0];
    length = equated(call.builder(), length.value_or(rows), rows, [&] {
      return cat("the scan has the length ", *length, ", and axis 0 of ", call.label(i),
                 " has the size ", rows);
    });
  }
  const bool reverses = call.get<bool>("reverse");
  const auto in_order = [&](Value x) { return reverses ? reverse(x, {0}) : x; };
  Values tables;
  for (size_t i = carried; i < carried + scanned; ++i) {
    tables.push_back(in_order(conform(call[i], with_entry(call[i].shape(), 0, *length))));
  }
  LoopNode loop(call, node, max(*length, 0), 1);
  for (size_t i = 0; i < scanned; ++i)
    loop.arguments()[carried + i] = row_of(tables[i], loop.turn());
  loop.lower_body();
  Values results = loop.finish();
  for (size_t i = carried; i < results.size(); ++i) results[i] = in_order(results[i]);
  return results;
}

}  // namespace

const OpTable& control_ops() {
  static const OpTable table = make_table();
  return table;
}

bool is_loop(const OpSpec& spec) { return spec.name == "while" || spec.name == "scan"; }

Names function_keys(const Json& node) {
  const std::string& op = text_of(node.find("op"));
  if (op == "call") return {"function"};
  if (op == "if") return {"then", "else"};
  if (op == "while") return {"condition", "body", "condition"};
  return op == "scan" ? Names{"body"} : Names();
}

void check_uses(const Json& node, const Functions& functions) {
  const OpSpec& spec = read_op(node);
  const size_t arguments = optional_list(node, "inputs").size() - (spec.name == "if" ? 1 : 0);
  const size_t results = read_result_names(node).size();
  for (std::string_view key : function_keys(node)) {
    const Function& function = functions.named_at(node, key);
    const std::string subject = cat("the function ", quote(function.name));
    if (function.inputs.size() != arguments) {
      fail(subject, " takes ", counted(function.inputs.size(), "input"), ", and the node gives it ",
           arguments);
    }
    const std::string gives = cat(subject, " has ", counted(function.outputs.size(), "output"));
    if (key == "condition") {
      if (function.outputs.size() != 1) fail(gives, ", and a condition needs 1");
    } else if (function.outputs.size() != results) {
      fail(gives, ", and the node has ", counted(results, "name"));
    }
  }
  if (!is_loop(spec)) return;
  const LoopParts parts = read_parts(node);
  if (spec.name == "scan" && parts.scanned == 0 && node.find("length") == nullptr) {
    fail("scan needs the attribute \"length\" if it scans no input");
  }
  bounds_in(node, parts.carried);
}

std::vector<Value> lower_control(const Call& call, const ControlNode& node) {
  if (call.op() == "call") return node.lower_function({"function", "", call.operands(), node.turn});
  if (call.op() == "if") return lower_if(call, node);
  if (call.op() == "while") return lower_while(call, node);
  if (call.op() == "scan") return lower_scan(call, node);
  if (!node.turn) fail("turn lies in no loop");
  return {call.builder().size(*node.turn)};
}

}  // namespace detc
