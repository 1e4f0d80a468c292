#include "frontend/json/nodes/scope.h"

#include "frontend/control/measure.h"
#include "frontend/json/nodes/node.h"

namespace detc {
namespace {

/// Of a result of `Builder::size`.
Size size_in(Value x) {
  return x.op() == Op::Size ? x.get<SizeAttributes>().size : known_size(x).value();
}

/// Where the results of an op that finds a size have that size: the axis, by result.
std::map<size_t, int64_t> axes_found_by(const OpSpec& spec, const std::vector<Operand>& operands,
                                        const AttributeValues& attributes) {
  if (spec.name == "measure") return {};
  int64_t axis = spec.name == "nonzero" ? 1 : 0;
  if (const auto given = attributes.find("axis"); given != attributes.end()) {
    const Value* x = operands.empty() ? nullptr : std::get_if<Value>(&operands[0].content);
    axis = std::get<int64_t>(given->second);
    if (axis < 0 && x != nullptr) axis += x->rank();
  }
  if (spec.name == "unique") return {{0, axis}, {1, 0}, {3, 0}};
  return {{0, axis}};
}

/// A node may give back a constant, or a value from outside of its loop or branch. A tap of it
/// still has a row for each turn.
Value in_present_region(Value x) {
  Builder& builder = x.builder();
  return x.node().region == builder.region() ? x : builder.add(Op::Reshape, x.type(), {x});
}

}  // namespace

Scope::Scope(Lowering& lowering, const Outline& outline, bool is_cut)
    : lowering_(lowering), outline_(outline), graph_(*this), is_cut_(is_cut) {}

Scope::Scope(const Scope& caller, const Function& function, std::string prefix,
             std::optional<Size> turn)
    : lowering_(caller.lowering_),
      outline_(function.outline),
      graph_(caller.graph_),
      prefix_(std::move(prefix)),
      turn_(std::move(turn)) {}

Scope::~Scope() {
  for (const std::string& name : dims_) lowering_.dims.forget(name);
}

void Scope::set(const std::string& name, Value value) {
  values_.resize(outline_.definitions().size());
  values_[outline_.find(name)->number] = value;
}

Value Scope::operator[](const std::string& name) const {
  if (const Outline::Definition* own = outline_.find(name)) return values_[own->number];
  if (&graph_ == this) outline_.refuse_name(name);
  return graph_[name];
}

std::string Scope::claim_name(const std::string& name) {
  if (prefix_.empty()) return name;
  const std::string wanted = cat(prefix_, '/', name);
  std::string unique = wanted;
  std::unordered_set<std::string>& taken = lowering_.inner_names;
  for (size_t number = taken.size();
       graph_.outline_.find(unique) != nullptr || !taken.insert(unique).second; ++number) {
    unique = cat(wanted, '#', number);
  }
  return unique;
}

void Scope::read_requirements() {
  outline_.for_each("requires", [&](const Json& json, Entry) {
    if (!outline_.waits_for_nodes(json)) read_requirement(json);
  });
}

void Scope::lower_steps() {
  for (const Entry entry : outline_.steps()) {
    outline_.within(entry, [&] {
      entry.list == "nodes" ? lower_node(entry) : read_requirement(outline_.at(entry));
    });
  }
}

void Scope::read_requirement(const Json& json) {
  check_requirement(json);
  const Json& holds = required(json, "holds");
  const std::string &why = text_of(json.find("reason")), &node = text_of(json.find("node"));
  lowering_.builder.set_names({cat(prefix_, prefix_.empty() || node.empty() ? "" : "/", node)});
  // An input that a cut has dropped needs no sizes, and a node that it has dropped finds none.
  if (is_cut_ && !lowering_.dims.has_values_for(text_of(&holds))) return;
  const Condition condition = lowering_.dims.read_condition(holds, "holds");
  if (!maybe(condition)) {
    fail("the sizes do not meet the requirement ", holds, why.empty() ? "" : ": ", why);
  }
  lowering_.builder.require(condition, [&] { return why.empty() ? "the graph requires it" : why; });
}

void Scope::lower_node(Entry entry) {
  Builder& builder = lowering_.builder;
  const Json& node = outline_.at(entry);
  const std::vector<std::string> own = read_result_names(node);
  std::vector<std::string> names;
  names.reserve(own.size());
  for (const std::string& name : own) names.push_back(claim_name(name));
  // Every step bears every name, unless that would be many steps times many names.
  constexpr size_t kMostShared = 8;
  const bool are_shared = names.size() <= kMostShared;
  builder.set_names(are_shared ? names : std::vector{names[0]});

  std::vector<Value> results = lower_op(entry, names);
  if (results.size() != names.size()) {
    fail("\"name\" needs one name per result of ", read_op(node).name, ": ", results.size(),
         ", not ", names.size());
  }
  lowering_.bounds.tighten(names, results);
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0 && !are_shared) builder.add_names(results[i], {names[i]});
    set(own[i], results[i]);
    const bool is_top = builder.region() == kTopLevel;
    lowering_.computed.emplace_back(names[i],
                                    (is_top ? results[i] : in_present_region(results[i])).id());
  }
  if (outline_.has_dim(own[0]))
    lowering_.dims.define(dims_.emplace_back(own[0]), size_in(results[0]));
}

std::vector<Value> Scope::lower_op(Entry entry, const std::vector<std::string>& names) {
  const Json& node = outline_.at(entry);
  const OpSpec& spec = read_op(node);
  AttributeValues attributes = read_attributes(node, spec, lowering_.dims);
  const std::vector<Operand> operands =
      read_operands(node, lowering_.builder, lowering_.dims,
                    [&](const std::string& name) { return (*this)[name]; });
  if (finds_size(node)) {
    const std::string& label = text_of(node.find("label"));
    const auto most = lowering_.bounds.of_node(names, {label, outline_.find(label) != nullptr},
                                               axes_found_by(spec, operands, attributes));
    if (most) attributes["max"] = *most;
  }
  if (spec.lower) return lower(lowering_.builder, spec, operands, std::move(attributes));

  const ControlNode control{
      node, names, turn_, lowering_.dims, lowering_.bounds, [&](const FunctionUse& use) {
        return lower_function(entry, names[0], use);
      }};
  OpSpec bound = spec;
  bound.lower = [&](const Call& call) { return lower_control(call, control); };
  return lower(lowering_.builder, bound, operands, std::move(attributes));
}

std::vector<Value> Scope::lower_function(Entry user, const std::string& user_name,
                                         const FunctionUse& use) try {
  const Function& function = lowering_.functions.named_at(outline_.at(user), use.key);
  const std::vector<std::string> names = lowering_.builder.names();
  Scope inside(*this, function, cat(user_name, use.part.empty() ? "" : "/", use.part), use.turn);
  for (size_t i = 0; i < use.arguments.size(); ++i)
    inside.set(function.inputs[i], use.arguments[i]);
  inside.read_requirements();
  inside.lower_steps();
  lowering_.builder.set_names(names);
  std::vector<Value> results;
  results.reserve(function.outputs.size());
  for (const std::string& name : function.outputs) results.push_back(inside[name]);
  return results;
} catch (const Error& error) {
  throw Error(error.kind(),
              cat(error.what(), "\n  in the ", quote(use.key), " of ", outline_.place(user)),
              error.origin());
}

}  // namespace detc
