#include "frontend/json/reader.h"

#include <algorithm>
#include <unordered_map>

#include "frontend/json/constants.h"
#include "frontend/json/edits.h"
#include "frontend/json/inputs.h"
#include "frontend/json/node.h"
#include "frontend/json/warnings.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "support/files.h"

namespace detc {
namespace {

constexpr int kGraphFormat = 1;

/// An entry of one of the graph's lists.
struct Entry {
  std::string_view list;
  size_t index = 0;
};

std::string json_path(Entry entry) { return cat('/', entry.list, '/', entry.index); }

struct Definition {
  Entry entry;
  /// A node's results have none until it is lowered.
  std::optional<Value> value;
};

class Reader {
 public:
  Reader(const Json& root, const Adaptation& adaptation, const std::filesystem::path& path,
         Precision precision, std::map<std::string, Tensor> weights = {})
      : root_(root),
        adaptation_(adaptation),
        weights_(std::move(weights)),
        file_(path.string()),
        builder_(precision, adaptation.dims.values.ranges, adaptation.dims.requirements),
        dims_(adaptation.dims, builder_),
        files_(path) {}

  LoadedGraph read() && {
    read_header();
    for_each("constant_inputs", &Reader::read_constant_input);
    for_each("inputs", &Reader::read_input);
    for_each("requires", &Reader::read_requirement);
    for_each("constants", &Reader::read_constant_entry);
    for_each("nodes", &Reader::declare_node);
    lower_nodes();
    for_each("outputs", &Reader::read_output);
    const Json* name = root_.find("name");
    LoadedGraph loaded{
        std::move(builder_).finish(name != nullptr ? read_text(*name, "name") : "", dims_.finish()),
        files_.paths()};
    for (const auto& [input, value] : adaptation_.fixed) constant_inputs_.insert(input);
    loaded.graph.constant_inputs.assign(constant_inputs_.begin(), constant_inputs_.end());
    loaded.computed = std::move(computed_);
    loaded.weights = live_weights(loaded.graph);
    for (const std::string& warning : warnings_of(loaded.graph)) {
      loaded.warnings.push_back(cat(file_, ": ", warning));
    }
    return loaded;
  }

 private:
  std::map<std::string, Tensor> live_weights(const Graph& graph) const {
    const std::vector<bool> live = live_nodes(graph);
    std::map<std::string, Tensor> weights;
    for (const auto& [name, definition] : definitions_) {
      const bool constant =
          definition.entry.list == "constants" || adaptation_.fixed.contains(name);
      if (!constant || !live[definition.value->id()]) continue;
      const Node& node = graph.nodes[definition.value->id()];
      weights[name] =
          (node.op == Op::Broadcast ? graph.nodes[node.operands[0]] : node).get<Tensor>();
    }
    return weights;
  }

  const Json& json_at(Entry entry) const { return optional_list(root_, entry.list)[entry.index]; }

  /// The entry's name, or the first of its names, if it has one.
  const std::string* name_at(Entry entry) const {
    const Json* name = json_at(entry).find("name");
    if (name == nullptr) return nullptr;
    const auto* several = name->as<Json::List>();
    return (several != nullptr && !several->empty() ? several->front() : *name).as<std::string>();
  }

  std::string origin(Entry entry) const {
    const std::string* name = name_at(entry);
    return cat(file_, ": ", json_path(entry), name != nullptr ? cat(" (", quote(*name), ')') : "");
  }

  void for_each(std::string_view list, void (Reader::*read_entry)(const Json&, Entry)) {
    const Json::List& entries = optional_list(root_, list);
    for (size_t i = 0; i < entries.size(); ++i) {
      if (adaptation_.dropped.contains(&entries[i])) continue;
      placed([&] { return origin({list, i}); },
             [&] { (this->*read_entry)(entries[i], {list, i}); });
    }
  }

  void read_header() {
    // First, because a later format may have keys that this one does not know.
    const Json* format = root_.find("format");
    if (format != nullptr && read_integer(*format, "format") != kGraphFormat) {
      fail("the graph has format ", *format, ", and this detc reads format ", kGraphFormat);
    }
    check_keys(root_, "a graph",
               {"format", "name", "$schema", "dims", "requires", "inputs", "constant_inputs",
                "constants", "nodes", "outputs"});
    if (read_list(required(root_, "outputs"), "outputs").empty()) fail("\"outputs\" is empty");
    int64_t count = 0;
    for (const char* list : {"inputs", "constants", "nodes"})
      count += std::ssize(optional_list(root_, list));
    if (count > kMaxNodes) {
      fail("the graph has ", count, " inputs, constants and nodes, and the limit is ", kMaxNodes);
    }
    if (const Json* dims = root_.find("dims")) {
      placed([&] { return cat(file_, ": /dims"); }, [&] { dims_.read_declarations(*dims); });
    }
  }

  Definition& define(const std::string& name, Entry entry) {
    const auto [found, is_new] = definitions_.try_emplace(name, Definition{entry});
    if (!is_new)
      fail("the name ", quote(name), " is already used at ", json_path(found->second.entry));
    return found->second;
  }

  const Definition& definition_of(const std::string& name) const {
    const auto found = definitions_.find(name);
    if (found == definitions_.end()) {
      fail("no input, constant or node is named ", quote(name),
           suggest(name, keys_of(definitions_)));
    }
    return found->second;
  }

  void read_input(const Json& json, Entry entry) {
    const InputSpec spec = read_input_spec(json, builder_, dims_);
    if (constant_inputs_.contains(spec.name)) {
      fail(quote(spec.name), " is also in \"constant_inputs\"");
    }
    const auto fixed = adaptation_.fixed.find(spec.name);
    define(spec.name, entry).value = fixed == adaptation_.fixed.end()
                                         ? builder_.input(spec)
                                         : fixed_input(fixed->second, spec, builder_);
  }

  void read_requirement(const Json& json, Entry) {
    check_keys(json, "a requirement", {"holds", "reason", "node"});
    const Json& holds = required(json, "holds");
    const Json *reason = json.find("reason"), *node = json.find("node");
    const std::string why = reason != nullptr ? read_text(*reason, "reason") : "";
    builder_.set_names({node != nullptr ? read_text(*node, "node") : ""});
    // An input that a cut has dropped needs no sizes.
    if (!adaptation_.dropped.empty() && !dims_.has_values_for(read_name(holds, "holds"))) return;
    const Condition condition = dims_.read_condition(holds, "holds");
    if (!maybe(condition)) {
      fail("the sizes do not meet the requirement ", holds, why.empty() ? "" : ": ", why);
    }
    builder_.require(condition, [&] { return why.empty() ? "the graph requires it" : why; });
  }

  void read_constant_input(const Json& json, Entry) {
    constant_inputs_.insert(read_name(json, "constant_inputs"));
  }

  void read_constant_entry(const Json& json, Entry entry) {
    check_keys(json, "a constant", {"name", "dtype", "shape", "value", "file", "key"});
    const std::string& name = read_name(required(json, "name"), "name");
    builder_.set_names({name});
    const auto given = weights_.find(name);
    define(name, entry).value = given != weights_.end()
                                    ? builder_.constant(given->second)
                                    : read_constant(json, builder_, dims_, files_);
  }

  void declare_node(const Json& json, Entry entry) {
    for (const std::string& name : read_result_names(json)) define(name, entry);
  }

  /// A node that waits for its operands, and how many of them are known to be lowered.
  struct Visit {
    size_t node = 0;
    size_t ready = 0;
  };
  enum class Progress : uint8_t { Unseen, Waiting, Lowered };

  /// Lowers each node after its operands, and otherwise in the order written.
  void lower_nodes() {
    std::vector<Progress> progress(optional_list(root_, "nodes").size(), Progress::Unseen);
    std::vector<Visit> path;
    for (size_t first = 0; first < progress.size(); ++first) {
      if (adaptation_.dropped.contains(&json_at({"nodes", first}))) continue;
      if (progress[first] == Progress::Unseen) path.push_back({first});
      while (!path.empty()) {
        const Entry entry{"nodes", path.back().node};
        placed([&] { return origin(entry); }, [&] { advance(path, progress); });
      }
    }
  }

  /// Goes down to an operand of the path's last node, or lowers that node and goes back up.
  void advance(std::vector<Visit>& path, std::vector<Progress>& progress) {
    Visit& visit = path.back();
    const Json& node = json_at({"nodes", visit.node});
    const Json::List& inputs = optional_list(node, "inputs");
    progress[visit.node] = Progress::Waiting;
    for (; visit.ready < inputs.size(); ++visit.ready) {
      const auto* name = inputs[visit.ready].as<std::string>();
      if (name == nullptr || definition_of(*name).value) continue;
      const size_t operand = definition_of(*name).entry.index;
      if (progress[operand] == Progress::Waiting) fail_on_cycle(path, operand);
      path.push_back({operand});
      return;
    }
    const std::vector<Value> results = read_node(
        node, builder_, dims_, [&](const std::string& name) { return *definition_of(name).value; });
    const std::vector<std::string> names = read_result_names(node);
    for (size_t i = 0; i < names.size(); ++i) {
      definitions_.at(names[i]).value = results[i];
      computed_.emplace_back(names[i], results[i].id());
    }
    progress[visit.node] = Progress::Lowered;
    path.pop_back();
  }

  [[noreturn]] void fail_on_cycle(const std::vector<Visit>& path, size_t start) const {
    constexpr size_t kShown = 8;
    std::vector<std::string> names;
    auto visit = std::ranges::find(path, start, &Visit::node);
    for (; visit != path.end() && names.size() < kShown; ++visit) {
      names.push_back(quote(*name_at({"nodes", visit->node})));
    }
    if (visit != path.end()) names.push_back(cat(path.end() - visit, " more"));
    fail("the nodes form a cycle: ", join(names, " needs "), " needs ", names[0]);
  }

  void read_output(const Json& json, Entry) {
    const bool is_object = json.as<Json::Object>() != nullptr;
    if (is_object) check_keys(json, "an output", {"name", "alias"});
    const std::string& name =
        is_object ? read_name(required(json, "name"), "name") : read_name(json, "outputs");
    Value value = *definition_of(name).value;
    if (!outputs_.insert(name).second) fail(quote(name), " is an output twice");
    std::optional<std::string> alias;
    if (const Json* input = json.find("alias")) {
      alias = read_name(*input, "alias");
      builder_.set_names({name});
      value = claim_buffer(*alias, value);
    }
    builder_.output(name, value, alias);
  }

  /// Gives the output in the shape of the input `name`.
  Value claim_buffer(const std::string& name, Value output) {
    const Definition& input = definition_of(name);
    if (input.entry.list != "inputs") fail("the alias ", quote(name), " is not an input");
    const ValueType& type = input.value->type();
    const auto reason = [&] {
      return cat("the output is ", output.type(), ", and its alias ", quote(name), " is ", type);
    };
    if (output.dtype() != type.dtype) fail(reason());
    const Value conformed = required_as(output, type.shape, reason);
    if (!aliased_.insert(name).second) fail(quote(name), " is already another output's alias");
    return conformed;
  }

  const Json& root_;
  const Adaptation& adaptation_;
  std::map<std::string, Tensor> weights_;
  std::string file_;
  Builder builder_;
  DimTable dims_;
  WeightFiles files_;
  std::unordered_map<std::string, Definition> definitions_;
  std::vector<std::pair<std::string, NodeId>> computed_;
  std::set<std::string> constant_inputs_;
  std::set<std::string> outputs_;
  std::set<std::string> aliased_;
};

}  // namespace

LoadedGraph read_graph(const std::filesystem::path& path, const DimChoices& dims,
                       Precision precision) {
  // A file is mapped, so that one past the limit is refused unread. A pipe cannot be.
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored))
    return parse_graph(map_file(path)->text(), dims, path, precision);
  return parse_graph(read_file(path), dims, path, precision);
}

LoadedGraph parse_graph(std::string_view text, const DimChoices& dims,
                        const std::filesystem::path& path, Precision precision,
                        const InterfaceEdits& edits) {
  Json root = parse_json(text, path.string());
  LoadedGraph loaded =
      placed([&] { return path.string(); },
             [&] { return Reader(root, adapt_graph(root, edits, dims), path, precision).read(); });
  loaded.files.merge(fixed_files(edits));
  return loaded;
}

LoadedGraph lower_graph(const Json& root, const std::map<std::string, Tensor>& weights,
                        const std::filesystem::path& path, Precision precision,
                        const DimRanges& ranges) {
  Adaptation adaptation{.dims = {.values = {.ranges = ranges}}};
  for (const auto& [name, range] : ranges) adaptation.dims.mentioned.insert(name);
  return placed([&] { return path.string(); },
                [&] { return Reader(root, adaptation, path, precision, weights).read(); });
}

}  // namespace detc
