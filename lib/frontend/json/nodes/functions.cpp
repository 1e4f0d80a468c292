#include "frontend/json/nodes/functions.h"

#include <algorithm>

#include "frontend/json/nodes/control.h"
#include "frontend/json/nodes/node.h"
#include "frontend/ops/limits.h"

namespace detc {
namespace {

/// As a JSON pointer spells it.
std::string path_of_function(std::string_view name) {
  std::string path = "/functions/";
  for (const char letter : name) path += letter == '~' ? "~0" : letter == '/' ? "~1" : cat(letter);
  return path;
}

/// No more than the length of its text.
int64_t bytes_of(const Json& json) {
  int64_t bytes = 1 + std::ssize(text_of(&json));
  if (const auto* list = json.as<Json::List>()) {
    for (const Json& item : *list) bytes += bytes_of(item);
  } else if (const auto* members = json.as<Json::Object>()) {
    for (const auto& [key, value] : *members) bytes += key == "doc" ? 1 : bytes_of(value);
  }
  return bytes;
}

/// Of a graph or a function, if each function were written out where it is used.
struct Extent {
  int64_t nodes = 0;
  /// Its names, each of which grows by those of the nodes that lead to it.
  int64_t names = 0;
  int64_t bytes = 0;
  /// The functions on its longest chain of uses.
  int depth = 0;

  /// Fails past the limits, so no sum overflows.
  void add(const Extent& used, int64_t prefix) {
    nodes += used.nodes;
    names += used.names;
    bytes += used.bytes + used.names * prefix;
    depth = std::max(depth, used.depth + 1);
    constexpr const char* kWrittenOut =
        "with each function written out where it is used, the graph has more than ";
    if (nodes > kMaxNodes) fail(kWrittenOut, kMaxNodes, " nodes, which is the limit");
    if (bytes > kMaxJsonBytes) fail(kWrittenOut, kMaxJsonBytes >> 20, " MiB, which is the limit");
  }
};

/// Follows the uses of functions, and fails on recursion and past the limits.
class Survey {
 public:
  Survey(const Functions& functions, const Json& root, const std::string& file)
      : functions_(functions) {
    Extent whole;
    for (const char* list : {"inputs", "constants", "nodes"})
      whole.nodes += std::ssize(items(root, list));
    add_uses(Outline(root, file), whole);
    for (const auto& [name, function] : functions.all()) extent_of(function);
    // Each that nothing uses counts once, since checking it takes time too.
    for (const auto& [name, function] : functions.all()) {
      if (!used_.contains(&function)) whole.add(extents_.at(&function), 0);
    }
  }

  /// Each after those that it uses.
  const std::vector<const Function*>& order() const { return order_; }

 private:
  void add_uses(const Outline& user, Extent& extent) {
    user.for_each("nodes", [&](const Json& node, Entry) {
      for (const Function* function : functions_.used_by(node)) {
        used_.insert(function);
        extent.add(extent_of(*function), std::ssize(first_name(node)) + 1);
        check_depth(extent.depth);
      }
    });
  }

  /// `more` are the functions that follow those on the chain.
  void check_depth(int more) const {
    if (std::ssize(chain_) + more <= kMaxFunctionDepth) return;
    fail("the uses of functions lie more than ", kMaxFunctionDepth, " deep, which is the limit");
  }

  const Extent& extent_of(const Function& function) {
    if (const auto known = extents_.find(&function); known != extents_.end()) return known->second;
    const std::string name = quote(function.name);
    if (const auto start = std::ranges::find(chain_, name); start != chain_.end()) {
      fail("a function cannot use itself: ", join(std::vector(start, chain_.end()), " uses "),
           " uses ", name, hint("write a loop with \"while\" or \"scan\""));
    }
    check_depth(1);
    const Json& json = function.outline.json();
    Extent extent{.nodes = std::ssize(items(json, "nodes")), .bytes = bytes_of(json)};
    for (const Json& node : items(json, "nodes")) {
      extent.names += std::max<int64_t>(std::ssize(items(node, "name")), 1);
    }
    chain_.push_back(name);
    add_uses(function.outline, extent);
    chain_.pop_back();
    order_.push_back(&function);
    return extents_[&function] = extent;
  }

  const Functions& functions_;
  std::vector<std::string> chain_;
  std::unordered_map<const Function*, Extent> extents_;
  std::unordered_set<const Function*> used_;
  std::vector<const Function*> order_;
};

}  // namespace

Functions::Functions(const Json& root, const std::string& file) {
  const Json* json = root.find("functions");
  if (json == nullptr) return;
  const auto* members = json->as<Json::Object>();
  if (members == nullptr) fail("\"functions\" needs an object, not ", *json);
  const auto within = [&](const std::string& name, const auto& read) {
    placed([&] { return cat(file, ": ", path_of_function(name)); }, read);
  };
  for (const JsonMember& member : *members) {
    if (member.key == "doc" && member.value.as<Json::Object>() == nullptr) continue;
    within(member.key, [&] { add(member.key, member.value, file); });
  }
  std::set<std::string> constants;
  for (const Json& constant : items(root, "constants")) constants.insert(first_name(constant));
  const Survey survey(*this, root, file);
  for (const Function* function : survey.order()) {
    within(function->name, [&] { complete(functions_.at(function->name), constants); });
  }
}

void Functions::add(const std::string& name, const Json& json, const std::string& file) {
  if (name.empty()) fail("a function's name is empty");
  check_keys(json, "a function", {"inputs", "nodes", "outputs", "requires"});
  if (read_list(required(json, "outputs"), "outputs").empty()) fail("\"outputs\" is empty");
  Function function{name, Outline(json, file, path_of_function(name))};
  function.outline.for_each("inputs", [&](const Json& input, Entry entry) {
    function.outline.define(function.inputs.emplace_back(read_name(input, "inputs")), entry);
  });
  function.outline.for_each("outputs", [&](const Json& output, Entry) {
    function.outputs.push_back(read_name(output, "outputs"));
  });
  functions_.emplace(name, std::move(function));
}

void Functions::complete(Function& function, const std::set<std::string>& constants) {
  Outline& outline = function.outline;
  const auto use_constant = [&](const std::string& name) {
    if (!constants.contains(name)) outline.refuse_name(name, {constants.begin(), constants.end()});
    function.constants.insert(name);
  };
  const auto use_dims = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (!outline.has_dim(name)) function.dims.insert(name);
    }
  };
  outline.order_nodes({[&](const Json& node) { return dims_used_by(node); }, use_constant});
  outline.for_each("nodes", [&](const Json& node, Entry) {
    check_node(node);
    check_uses(node, *this);
    use_dims(dims_used_by(node));
    for (const Function* used : used_by(node)) {
      function.constants.insert(used->constants.begin(), used->constants.end());
    }
  });
  outline.for_each("requires", [&](const Json& requirement, Entry) {
    check_requirement(requirement);
    use_dims(Formula::parse(text_of(requirement.find("holds"))).names());
  });
  outline.for_each("outputs", [&](const Json& output, Entry) {
    if (outline.find(text_of(&output)) == nullptr) use_constant(text_of(&output));
  });
}

const Function& Functions::named_at(const Json& node, std::string_view key) const {
  const std::string& name = read_name(required(node, key), key);
  if (const auto found = functions_.find(name); found != functions_.end()) return found->second;
  fail(quote(key), " is ", quote(name), ", and \"functions\" has none of that name",
       suggest(name, keys_of(functions_)));
}

std::vector<const Function*> Functions::used_by(const Json& node) const {
  std::vector<const Function*> used;
  for (std::string_view key : function_keys(node)) {
    const auto found = functions_.find(text_of(node.find(key)));
    if (found != functions_.end()) used.push_back(&found->second);
  }
  return used;
}

std::vector<std::string> Functions::dims_used_by(const Json& node) const {
  std::vector<std::string> dims = dims_written_in(node);
  for (const Function* function : used_by(node)) {
    dims.insert(dims.end(), function->dims.begin(), function->dims.end());
  }
  return dims;
}

}  // namespace detc
