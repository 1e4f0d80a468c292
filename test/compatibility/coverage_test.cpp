#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "frontend/json/json.h"
#include "frontend/json/nodes/control.h"
#include "frontend/json/nodes/node.h"
#include "frontend/json/reader.h"
#include "frontend/ops/op_table.h"
#include "support/files.h"
#include "support/text.h"

namespace detc {
namespace {

namespace fs = std::filesystem;

constexpr DType kMainDTypes[] = {DType::Bool, DType::U8,   DType::I32, DType::I64,
                                 DType::F16,  DType::BF16, DType::F32, DType::F64};

/// The place of the first operand that has the op's dtype, if it has one.
std::optional<size_t> data_operand(const OpSpec& op) {
  const auto found = std::ranges::find(op.operands, Role::Data, &OperandSpec::role);
  if (found == op.operands.end()) return std::nullopt;
  return found - op.operands.begin();
}

/// Adds "OP" for each node that is an output of a function.
void add_uses(const Json::Object& functions, std::set<std::string>& uses) {
  for (const JsonMember& function : functions) {
    for (const Json& node : *function.value.find("nodes")->as<Json::List>()) {
      const auto is_node = [&](const Json& output) {
        return *output.as<std::string>() == read_result_names(node)[0];
      };
      if (std::ranges::any_of(*function.value.find("outputs")->as<Json::List>(), is_node))
        uses.emplace(read_op(node).name);
    }
  }
}

/// Adds "OP" and "OP on DTYPE" for each node that is an output.
void add_uses(const fs::path& path, std::set<std::string>& uses) {
  const Graph graph = read_graph(path).graph;
  std::map<std::string, DType> dtypes;
  for (const InputSpec& input : graph.inputs) dtypes[input.name] = input.type.dtype;
  for (const OutputSpec& output : graph.outputs) dtypes[output.name] = output.type.dtype;

  const Json json = parse_json(read_file(path), path.string());
  if (const Json* functions = json.find("functions"))
    add_uses(*functions->as<Json::Object>(), uses);
  for (const Json& node : *json.find("nodes")->as<Json::List>()) {
    if (!dtypes.contains(read_result_names(node)[0])) continue;
    const OpSpec& op = read_op(node);
    uses.emplace(op.name);
    const std::optional<size_t> place = data_operand(op);
    if (!place) continue;
    const auto* operand = node.find("inputs")->as<Json::List>()->at(*place).as<std::string>();
    if (operand != nullptr && dtypes.contains(*operand)) {
      uses.insert(cat(op.name, " on ", dtypes.at(*operand)));
    }
  }
}

TEST_CASE("goldens cover every op in each main dtype, and bundles every op") {
  std::set<std::string> recorded;
  std::set<std::string> bundled;
  for (const fs::path& folder : fs::directory_iterator(FIXTURES)) {
    if (!fs::is_directory(folder) || !fs::exists(folder / "graph.json")) continue;
    add_uses(folder / "graph.json", recorded);
    if (fs::exists(folder / "bundle")) add_uses(folder / "graph.json", bundled);
  }

  OpTable ops = op_table();
  ops.insert(control_ops().begin(), control_ops().end());
  std::vector<std::string> missing;
  for (const auto& [name, op] : ops) {
    if (!bundled.contains(std::string(name))) missing.push_back(cat(name, " in a bundle"));
    if (!data_operand(op)) continue;
    for (const DType dtype : kMainDTypes) {
      const std::string use = cat(name, " on ", dtype);
      if (contains(op.domain, dtype) && !recorded.contains(use)) missing.push_back(use);
    }
  }
  CHECK_MESSAGE(missing.empty(), "add a fixture to remake.py for: ", join(missing));
}

}  // namespace
}  // namespace detc
