#include "frontend/onnx/draft/outline.h"

#include <algorithm>

#include <cmath>

#include "frontend/ir/scalar.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

using Entry = Draft::Entry;

constexpr int64_t kMostSpelledOut = 16;

}  // namespace

std::vector<std::string> found_dims_named_by(const Draft& draft, const Entry& node) {
  std::vector<std::string> dims;
  const auto add = [&](const Size& size) {
    std::ranges::move(draft.control().found_in(size), std::back_inserter(dims));
  };
  for (const auto& [name, value] : node.attributes) {
    if (const auto* size = std::get_if<Size>(&value)) add(*size);
    if (const auto* list = std::get_if<Shape>(&value)) std::ranges::for_each(*list, add);
  }
  if (node.control == nullptr) return dims;
  if (node.control->count) add(*node.control->count);
  for (const Control::Bound& bound : node.control->bounds) add(bound.most);
  return dims;
}

bool can_spell_out(const Tensor& tensor) {
  const TensorType& type = tensor.type();
  if (type.elements() > kMostSpelledOut) return false;
  // JSON can say no NaN but the canonical one.
  for (int64_t i = 0; is_float(type.dtype) && i < type.elements(); ++i) {
    const uint64_t bits = tensor.bits(i);
    if (std::isnan(number_of(bits, type.dtype)) && bits != canonical_nan(type.dtype)) return false;
  }
  return true;
}

bool is_literal(const Entry& entry) {
  return is_tensor(entry) && entry.name.empty() && entry.value.rank() == 0 &&
         can_spell_out(entry.value.get<Tensor>());
}

Outline::Outline(const Draft& draft, const std::vector<Term>& outputs)
    : draft_(draft),
      entries_(draft.entries()),
      blocks_(draft.control().regions.size() + 1),
      pending_(entries_.size()) {
  mark_needed(outputs);
  choose_guards();
  // The model's values in the model's order, each after its steps. Those are in the order of
  // operands, since C++ leaves open in which order a lowering's expression makes them.
  for (size_t id = 0; id < entries_.size(); ++id) {
    if (pending_[first_result(id)] && !entries_[id].name.empty()) append(first_result(id));
  }
}

const Draft::Origin* Outline::origin_of(const std::string& dim, RegionId region) const {
  for (auto [each, end] = draft_.origins().equal_range(dim); each != end; ++each) {
    // The origin inside a loop comes before the one after it.
    if (draft_.control().encloses(draft_[each->second.term].region, region)) return &each->second;
  }
  return nullptr;
}

std::vector<int64_t> Outline::named_axes(size_t id) const {
  std::vector<int64_t> axes;
  for (auto each = named_axes_.lower_bound({id, 0}); each != named_axes_.end() && each->first == id;
       ++each) {
    axes.push_back(each->second);
  }
  return axes;
}

Term Outline::name_dim(const std::string& dim, RegionId region) {
  const Draft::Origin* origin = origin_of(dim, region);
  DETC_ASSERT(origin != nullptr);
  if (origin->axis) named_axes_.emplace(origin->term.id(), *origin->axis);
  return origin->term;
}

std::vector<Term> Outline::needs_of(size_t id) {
  const Entry& node = entries_[id];
  std::vector<Term> needs = node.operands;
  if (node.control == nullptr)
    std::erase_if(needs, [&](Term operand) { return is_literal(draft_[operand]); });
  if (draft_.control().empty()) return needs;
  for (const std::string& dim : found_dims_named_by(draft_, node))
    needs.push_back(name_dim(dim, node.region));
  if (node.control == nullptr) return needs;
  for (const auto& [region, parameters, outputs] : node.control->subgraphs) {
    needed_regions_.insert(region);
    needs.insert(needs.end(), parameters.begin(), parameters.end());
    for (const Requirement* guard : block(region).guards) {
      for (const std::string& dim : guard->holds.names()) {
        if (draft_.control().found.contains(dim)) needs.push_back(name_dim(dim, region));
      }
    }
    needs.insert(needs.end(), outputs.begin(), outputs.end());
  }
  return needs;
}

void Outline::mark_needed(const std::vector<Term>& outputs) {
  for (Term output : outputs) pending_[first_result(output.id())] = true;
  for (size_t id = entries_.size(); id-- > 0;) {
    if (!pending_[id]) continue;
    for (Term need : needs_of(id)) pending_[first_result(need.id())] = true;
  }
}

/// No data is measured for the sake of a guard alone.
void Outline::choose_guards() {
  const ControlFlow& control = draft_.control();
  for (const auto& [region, requirement] : draft_.guards()) {
    std::vector<std::string> dims = requirement.holds.names();
    std::erase_if(dims, [&](const std::string& dim) { return !control.found.contains(dim); });
    const auto is_at_hand = [&, region = region](const std::string& dim) {
      const Draft::Origin* origin = origin_of(dim, region);
      return origin != nullptr && (pending_[first_result(origin->term.id())] ||
                                   has_only_turns(draft_, control.size_of(dim)));
    };
    if (!needed_regions_.contains(region) || !std::ranges::all_of(dims, is_at_hand)) continue;
    for (const std::string& dim : dims) pending_[first_result(name_dim(dim, region).id())] = true;
    blocks_[region + 1].guards.push_back(&requirement);
  }
}

void Outline::append(size_t root) {
  struct Visit {
    size_t id = 0;
    std::vector<Term> needs;
    size_t done = 0;
  };
  for (std::vector<Visit> path = {{root, needs_of(root)}}; !path.empty();) {
    if (Visit& visit = path.back(); visit.done < visit.needs.size()) {
      const size_t need = first_result(visit.needs[visit.done++].id());
      if (pending_[need]) path.push_back({need, needs_of(need)});
      continue;
    }
    const size_t id = path.back().id;
    path.pop_back();
    const Entry& node = entries_[id];
    pending_[id] = false;
    for (size_t i = 0; i < node.results; ++i) blocks_[node.region + 1].order.push_back(id + i);
    for (Term operand : node.operands) capture(operand, node.region);
    if (node.control == nullptr) continue;
    for (const Subgraph& subgraph : node.control->subgraphs) {
      for (Term output : subgraph.outputs) capture(output, subgraph.region);
    }
  }
}

void Outline::capture(Term term, RegionId user) {
  const ControlFlow& control = draft_.control();
  if (is_tensor(draft_[term])) return;
  for (; user != draft_[term].region; user = control[user].parent) {
    DETC_ASSERT(user != kTopLevel);
    const RegionId first = control[user].kind == Region::Kind::Else ? user - 1 : user;
    if (captured_.emplace(first, term.id()).second) blocks_[first + 1].captured.push_back(term);
  }
}

}  // namespace detc::onnx
