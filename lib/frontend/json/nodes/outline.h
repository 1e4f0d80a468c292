#pragma once

#include <functional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "frontend/json/fields.h"

namespace detc {

/// An entry of one of the lists of a graph or a function.
struct Entry {
  std::string_view list;
  size_t index = 0;
};

/// What does not depend on types in the graph, or in one function: its names, and an order in which
/// its nodes can be lowered. It refers to the JSON.
class Outline {
 public:
  struct Definition {
    Entry entry;
    /// Counts the names from 0, in the order in which they were defined.
    size_t number = 0;
  };
  /// What the nodes need to know of the rest of the file.
  struct Surroundings {
    /// What may be the name of a dimension in a node, or in the functions that it uses.
    std::function<std::vector<std::string>(const Json& node)> dims_used_by;
    /// Takes each operand that is not defined here, and fails unless it is known.
    std::function<void(const std::string& name)> use_outer;
  };

  /// `path` is the JSON path of `json`. The entries in `dropped` are passed over.
  Outline(const Json& json, std::string file, std::string path = {},
          std::unordered_set<const Json*> dropped = {});

  const Json& json() const { return json_; }
  const Json& at(Entry entry) const { return optional_list(json_, entry.list)[entry.index]; }
  /// Such as `/nodes/2 ("scores")`.
  std::string place(Entry entry) const;
  /// Runs `read`, and gives an Error from it the entry as its origin.
  template <class Read>
  void within(Entry entry, const Read& read) const {
    placed([&] { return cat(file_, ": ", place(entry)); }, read);
  }
  void for_each(std::string_view list, const std::function<void(const Json&, Entry)>& read) const;

  /// Fails if the name is taken.
  void define(const std::string& name, Entry entry);
  const Definition* find(const std::string& name) const;
  const std::unordered_map<std::string, Definition>& definitions() const { return definitions_; }
  /// For a name that is not defined. `others` are those that it could also have been.
  [[noreturn]] void refuse_name(const std::string& name, Names others = {}) const;

  /// Whether a node here names this dimension.
  bool has_dim(const std::string& name) const { return dim_nodes_.contains(name); }
  /// Whether an entry of "requires" has such a dimension, and is thus one of the `steps`.
  bool waits_for_nodes(const Json& requirement) const;

  /// Defines the results of the nodes, and finds the steps. Fails on a cycle.
  void order_nodes(const Surroundings& surroundings);
  /// Each node and requirement after the nodes that it needs, and otherwise in the order written.
  const std::vector<Entry>& steps() const { return steps_; }

 private:
  /// A node that waits for others, and how many of those are known to have their place.
  struct Visit {
    size_t node = 0;
    std::vector<size_t> needed;
    size_t ready = 0;
  };

  std::string path_of(Entry entry) const { return cat(path_, '/', entry.list, '/', entry.index); }
  std::vector<size_t> nodes_of_dims(const std::vector<std::string>& names) const;
  Visit visit(size_t node, const Surroundings& surroundings) const;
  std::vector<size_t> sorted_nodes(const Surroundings& surroundings) const;
  [[noreturn]] void refuse_cycle(const std::vector<Visit>& path, size_t start) const;

  const Json& json_;
  std::string file_, path_;
  std::unordered_set<const Json*> dropped_;
  std::unordered_map<std::string, Definition> definitions_;
  /// The index of the node that names each dimension.
  std::unordered_map<std::string, size_t> dim_nodes_;
  std::vector<Entry> steps_;
};

}  // namespace detc
