#include "opt/stages/slots.h"

#include <algorithm>

namespace detc {

void Slots::make_room(int64_t slot, const ValueType& type) {
  Buffer& buffer = buffers[slot];
  if (buffer.space == Space::Arena)
    buffer.bytes = std::max(buffer.bytes, std::min(type.bytes().high(), type.high().bytes()));
}

SlotChooser::SlotChooser(const Graph& graph, const ReadsTable& reads, const BlockOrder& order,
                         const std::vector<Destination>& destinations, Slots& slots)
    : graph_(graph), reads_(reads), order_(order), slots_(slots) {
  for (const auto& [value, slot, occupant] : destinations) {
    const bool is_there = occupant && slots.locations.at(*occupant) == slot;
    held_[slot] = {occupant, value, is_there && occupant == value};
    if (is_there) owned_.insert(*occupant);
    preferences_.emplace(value, slot);
  }
  for (const Destination& destination : destinations) trace_preferences(destination);
}

void SlotChooser::trace_preferences(const Destination& destination) {
  for (std::vector<NodeId> open = {destination.value}; !open.empty();) {
    const Node& node = graph_.nodes[open.back()];
    open.pop_back();
    std::vector<NodeId> sources;
    if (node.op == Op::DynamicUpdateSlice || node.op == Op::Scatter) sources = {node.operands[0]};
    if (node.op == Op::Final) sources = graph_.nodes[node.operands[0]].operands;
    if (node.op == Op::Joined) sources = node.operands;
    for (const NodeId source : sources) {
      const NodeId base = reads_.unreshaped(source);
      if (same_bytes(graph_.nodes[base].type, node.type) &&
          preferences_.emplace(base, destination.slot).second)
        open.push_back(base);
    }
  }
}

std::optional<int64_t> SlotChooser::preferred_by(NodeId value) const {
  const auto found = preferences_.find(value);
  return found == preferences_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Write> SlotChooser::claim(std::optional<int64_t> slot, NodeId value,
                                        int64_t time) const {
  if (!slot || held_.at(*slot).is_settled) return std::nullopt;
  const std::optional<NodeId>& occupant = held_.at(*slot).occupant;
  if (!occupant) return Write{value, *slot};
  const int64_t last_read = order_.last_read(*occupant);
  if (last_read < time) return Write{value, *slot};
  if (last_read > time || !same_bytes(graph_.nodes[*occupant].type, graph_.nodes[value].type))
    return std::nullopt;
  return Write{value, *slot, occupant};
}

void SlotChooser::place(NodeId value, int64_t slot) {
  slots_.locations[value] = slot;
  slots_.make_room(slot, graph_.nodes[value].type);
  owned_.insert(value);
  if (const auto held = held_.find(slot); held != held_.end()) {
    held->second.occupant = value;
    held->second.is_settled = held->second.result == value;
  }
}

Write SlotChooser::store(NodeId value, int64_t time) {
  std::optional<Write> write = claim(preferred_by(value), value, time);
  if (!write) write = {value, slots_.add()};
  place(value, write->slot);
  return *write;
}

std::optional<Write> SlotChooser::give(const Destination& destination, int64_t time) {
  const auto& [value, slot, occupant] = destination;
  if (held_.at(slot).is_settled) return std::nullopt;
  std::optional<Write> write = claim(slot, value, time);
  held_.at(slot).is_settled = true;
  slots_.make_room(slot, graph_.nodes[value].type);
  if (write) return write;
  last_copies_.push_back({value, slot});
  if (last_sources_.contains(value)) return std::nullopt;
  if (owned_.contains(value) && !held_.contains(slots_.locations.at(value))) {
    last_sources_[value] = slots_.locations.at(value);
    owned_.erase(value);
    return std::nullopt;
  }
  const int64_t spare = last_sources_[value] = slots_.add();
  slots_.make_room(spare, graph_.nodes[value].type);
  return Write{value, spare};
}

bool SlotChooser::can_inherit(NodeId first, NodeId last, int64_t time) const {
  if (!owned_.contains(first) || order_.last_read(first) > time) return false;
  const auto held = held_.find(slots_.locations.at(first));
  if (held == held_.end()) return true;
  return !held->second.is_settled && held->second.occupant == first &&
         same_bytes(graph_.nodes[first].type, graph_.nodes[last].type);
}

std::optional<Write> SlotChooser::start_state(NodeId last, int64_t time) {
  const NodeId carried = graph_.nodes[last].operands[0];
  const NodeId first = reads_.unreshaped(graph_.nodes[carried].operands[0]);
  std::optional<Write> write;
  if (can_inherit(first, last, time)) {
    owned_.erase(first);
    place(last, slots_.locations.at(first));
  } else {
    write = claim(preferred_by(last), first, time);
    if (!write) write = {first, slots_.add()};
    slots_.make_room(write->slot, graph_.nodes[first].type);
    place(last, write->slot);
  }
  slots_.locations[carried] = slots_.locations.at(last);
  return write;
}

std::optional<NodeId> SlotChooser::place_exit(NodeId exit, int64_t time) {
  const bool joins = graph_.nodes[exit].op == Op::Joined;
  std::optional<int64_t> slot = preferred_by(exit);
  std::optional<NodeId> handed;
  if (slot) {
    const Held& held = held_.at(*slot);
    const int64_t last_read = held.occupant ? order_.last_read(*held.occupant) : -1;
    if (held.is_settled || last_read > time || (last_read == time && !joins)) slot.reset();
    if (slot && last_read == time) handed = held.occupant;
  }
  place(exit, slot ? *slot : slots_.add());
  return handed;
}

}  // namespace detc
