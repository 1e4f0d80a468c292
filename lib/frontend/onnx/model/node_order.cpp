#include "frontend/onnx/model/node_order.h"

#include <unordered_set>

namespace detc::onnx {

NodeOrder::Names NodeOrder::needs_of(const Operation& operation) {
  Names names;
  for (const std::string& name : operation.inputs) {
    if (!name.empty()) names.push_back(&name);
  }
  for (const Attribute& attribute : operation.attributes) {
    if (const auto* body = std::get_if<std::shared_ptr<const Body>>(&attribute.content)) {
      const Names& outer = outer_names_of(**body);
      names.insert(names.end(), outer.begin(), outer.end());
    }
  }
  return names;
}

const NodeOrder::Names& NodeOrder::outer_names_of(const Body& body) {
  if (outer_names_.contains(&body)) return outer_names_.at(&body);
  std::unordered_set<std::string_view> seen = {""};
  for (const Port& port : body.inputs) seen.insert(port.name);
  for (const auto& [name, stored] : body.initializers) seen.insert(name);
  for (const Operation& operation : body.operations) {
    seen.insert(operation.outputs.begin(), operation.outputs.end());
  }
  Names names;
  for (const Operation& operation : body.operations) {
    for (const std::string* name : needs_of(operation)) {
      if (seen.insert(*name).second) names.push_back(name);
    }
  }
  for (const Port& port : body.outputs) {
    if (seen.insert(port.name).second) names.push_back(&port.name);
  }
  return outer_names_[&body] = std::move(names);
}

const std::vector<NodeOrder::Step>& NodeOrder::of(
    const Body& body, const std::function<bool(const std::string&)>& is_outer) {
  if (orders_.contains(&body)) return orders_.at(&body);
  const std::vector<Operation>& operations = body.operations;
  std::unordered_map<std::string_view, size_t> givers;
  for (size_t i = 0; i < operations.size(); ++i) {
    for (const std::string& name : operations[i].outputs) givers.emplace(name, i);
  }

  enum class State : uint8_t { Unseen, Waiting, Placed };
  struct Waiter {
    size_t node = 0;
    Names needs;
    size_t next = 0;
    const std::string* cycle = nullptr;
  };
  std::vector<State> states(operations.size());
  std::vector<Waiter> waiters;
  const auto open = [&](size_t node) {
    if (states[node] != State::Unseen) return;
    states[node] = State::Waiting;
    waiters.push_back({node, needs_of(operations[node])});
  };

  std::vector<Step>& order = orders_[&body];
  for (size_t first = 0; first < operations.size(); ++first) {
    for (open(first); !waiters.empty();) {
      Waiter& last = waiters.back();
      if (last.next == last.needs.size()) {
        states[last.node] = State::Placed;
        order.push_back({&operations[last.node], last.cycle});
        waiters.pop_back();
        continue;
      }
      const std::string* name = last.needs[last.next++];
      const auto giver = givers.find(*name);
      if (giver == givers.end() || (giver->second >= last.node && is_outer(*name))) continue;
      if (states[giver->second] == State::Waiting) last.cycle = name;
      open(giver->second);
    }
  }
  return order;
}

}  // namespace detc::onnx
