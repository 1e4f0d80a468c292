#include "frontend/json/nodes/outline.h"

#include <algorithm>
#include <map>

#include "frontend/json/nodes/node.h"

namespace detc {

Outline::Outline(const Json& json, std::string file, std::string path,
                 std::unordered_set<const Json*> dropped)
    : json_(json), file_(std::move(file)), path_(std::move(path)), dropped_(std::move(dropped)) {
  for_each("nodes", [&](const Json& node, Entry entry) {
    if (names_dimension(node)) dim_nodes_.emplace(read_result_names(node)[0], entry.index);
  });
}

std::string Outline::place(Entry entry) const {
  const std::string& name = first_name(at(entry));
  return cat(path_of(entry), name.empty() ? "" : cat(" (", quote(name), ')'));
}

void Outline::for_each(std::string_view list,
                       const std::function<void(const Json&, Entry)>& read) const {
  const Json::List& entries = optional_list(json_, list);
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!dropped_.contains(&entries[i])) within({list, i}, [&] { read(entries[i], {list, i}); });
  }
}

void Outline::define(const std::string& name, Entry entry) {
  const auto [found, is_new] =
      definitions_.try_emplace(name, Definition{entry, definitions_.size()});
  if (!is_new) fail("the name ", quote(name), " is already used at ", path_of(found->second.entry));
}

const Outline::Definition* Outline::find(const std::string& name) const {
  const auto found = definitions_.find(name);
  return found != definitions_.end() ? &found->second : nullptr;
}

void Outline::refuse_name(const std::string& name, Names others) const {
  std::ranges::copy(keys_of(definitions_), std::back_inserter(others));
  fail("no input, constant or node is named ", quote(name), suggest(name, others),
       path_.empty() ? "" : hint("a function sees only its own names and the graph's constants"));
}

std::vector<size_t> Outline::nodes_of_dims(const std::vector<std::string>& names) const {
  std::vector<size_t> nodes;
  for (const std::string& name : names) {
    if (has_dim(name)) nodes.push_back(dim_nodes_.at(name));
  }
  return nodes;
}

bool Outline::waits_for_nodes(const Json& requirement) const {
  return !dim_nodes_.empty() && !nodes_of_dims(dims_required_by(requirement)).empty();
}

Outline::Visit Outline::visit(size_t node, const Surroundings& surroundings) const {
  const Entry entry{"nodes", node};
  Visit visit{node};
  within(entry, [&] {
    for (const Json& input : optional_list(at(entry), "inputs")) {
      const auto* name = input.as<std::string>();
      if (name == nullptr) continue;
      const Definition* operand = find(*name);
      if (operand == nullptr) {
        surroundings.use_outer(*name);
      } else if (operand->entry.list == "nodes") {
        visit.needed.push_back(operand->entry.index);
      }
    }
  });
  if (!dim_nodes_.empty()) {
    std::ranges::copy(nodes_of_dims(surroundings.dims_used_by(at(entry))),
                      std::back_inserter(visit.needed));
  }
  return visit;
}

std::vector<size_t> Outline::sorted_nodes(const Surroundings& surroundings) const {
  enum class Progress : uint8_t { Unseen, Waiting, Placed };
  std::vector<Progress> progress(optional_list(json_, "nodes").size(), Progress::Unseen);
  std::vector<size_t> sorted;
  std::vector<Visit> path;
  const auto enter = [&](size_t node) {
    if (progress[node] == Progress::Waiting) {
      within({"nodes", path.back().node}, [&] { refuse_cycle(path, node); });
    }
    if (progress[node] == Progress::Placed) return;
    progress[node] = Progress::Waiting;
    path.push_back(visit(node, surroundings));
  };
  for_each("nodes", [&](const Json&, Entry first) {
    for (enter(first.index); !path.empty();) {
      Visit& last = path.back();
      if (last.ready < last.needed.size()) {
        enter(last.needed[last.ready++]);
        continue;
      }
      progress[last.node] = Progress::Placed;
      sorted.push_back(last.node);
      path.pop_back();
    }
  });
  return sorted;
}

void Outline::order_nodes(const Surroundings& surroundings) {
  for_each("nodes", [&](const Json& node, Entry entry) {
    for (const std::string& name : read_result_names(node)) define(name, entry);
  });
  const std::vector<size_t> sorted = sorted_nodes(surroundings);
  std::vector<size_t> places(optional_list(json_, "nodes").size());
  for (size_t place = 0; place < sorted.size(); ++place) places[sorted[place]] = place;

  // By the place of the last node that they need.
  std::multimap<size_t, Entry> requirements;
  for_each("requires", [&](const Json& requirement, Entry entry) {
    if (!waits_for_nodes(requirement)) return;
    size_t last = 0;
    for (size_t node : nodes_of_dims(dims_required_by(requirement)))
      last = std::max(last, places[node]);
    requirements.emplace(last, entry);
  });
  auto next = requirements.begin();
  for (size_t place = 0; place < sorted.size(); ++place) {
    steps_.push_back({"nodes", sorted[place]});
    for (; next != requirements.end() && next->first == place; ++next)
      steps_.push_back(next->second);
  }
}

void Outline::refuse_cycle(const std::vector<Visit>& path, size_t start) const {
  constexpr size_t kShown = 8;
  std::vector<std::string> names;
  auto visit = std::ranges::find(path, start, &Visit::node);
  for (; visit != path.end() && names.size() < kShown; ++visit) {
    names.push_back(quote(first_name(at({"nodes", visit->node}))));
  }
  if (visit != path.end()) names.push_back(cat(path.end() - visit, " more"));
  fail("the nodes form a cycle: ", join(names, " needs "), " needs ", names[0]);
}

}  // namespace detc
