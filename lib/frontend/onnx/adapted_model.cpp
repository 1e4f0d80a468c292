#include "frontend/onnx/adapted_model.h"

#include <algorithm>

#include "frontend/onnx/model/cut.h"
#include "frontend/onnx/model/input_sizes.h"
#include "frontend/onnx/walker.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

using Initializers = std::map<std::string_view, const Stored*>;

void check_kept(const std::set<std::string>& kept, const std::vector<Port>& inputs,
                const Initializers& initializers) {
  std::set<std::string> keepable;
  for (const Port& port : inputs) {
    if (initializers.contains(port.name)) keepable.insert(port.name);
  }
  for (const std::string& name : kept) {
    if (keepable.contains(name)) continue;
    if (initializers.contains(name)) {
      fail("--keep-input: ", quote(name), " is an initializer, and not an input of the model");
    }
    if (std::ranges::count(inputs, name, &Port::name) > 0) {
      fail("--keep-input: ", quote(name), " has no initializer, so it is an input already");
    }
    fail("--keep-input: there is no input ", quote(name),
         nearest_or_all(name, keepable, "inputs that have an initializer"));
  }
}

/// Fills in what the port leaves unsaid.
void complete(Port& port, const TensorType& type) {
  if (!port.dtype) port.dtype = type.dtype;
  if (!port.shape) port.shape.emplace(type.shape.begin(), type.shape.end());
}

void edit_port(Port& port, const InterfaceEdits& edits, const Stored* initializer) {
  if (edits.shapes.contains(port.name)) port.shape = edits.shapes.at(port.name);
  const auto fixed = edits.fixed.find(port.name);
  const auto* tensor =
      fixed != edits.fixed.end() ? std::get_if<Tensor>(&fixed->second.content) : nullptr;
  if (tensor != nullptr) complete(port, tensor->type());
  if (initializer != nullptr && initializer->refusal.empty()) {
    if (!port.dtype) port.narrow_bits = initializer->narrow_bits;
    complete(port, initializer->tensor.type());
  }
  if (fixed != edits.fixed.end() && !port.shape) port.shape.emplace();
}

/// Exporters' formulas are not always true, so a flag may give one another size. For that they
/// count as dimensions that have defaults. No default is taken, as no flag names them.
DimValues overridable_formulas(const DeclaredShapes& declared, const InterfaceEdits& edits) {
  DimValues formulas;
  for (const auto& [input, shape] : declared) {
    for (const DeclaredSize& size : shape) {
      const auto* text = std::get_if<std::string>(&size);
      if (text != nullptr && names_in(*text) != std::vector{*text}) formulas[*text] = 0;
    }
  }
  for (const auto& [input, shape] : edits.shapes) {
    for (const DeclaredSize& size : shape) {
      if (const auto* text = std::get_if<std::string>(&size)) formulas.erase(*text);
    }
  }
  return formulas;
}

}  // namespace

AdaptedModel::AdaptedModel(Model original, const InterfaceEdits& edits)
    : model(std::move(original)) {
  Body& body = model.body;
  Initializers initializers;
  for (const auto& [name, stored] : body.initializers) initializers.emplace(name, &stored);
  check_kept(edits.kept, model.listed_inputs, initializers);

  std::set<std::string> inputs;
  body.inputs.clear();
  for (Port port : model.listed_inputs) {
    const auto initializer = initializers.find(port.name);
    const bool initialized = initializer != initializers.end();
    if (initialized && !edits.kept.contains(port.name) && !edits.fixed.contains(port.name)) {
      constant_inputs.push_back(port.name);
      continue;
    }
    inputs.insert(port.name);
    if (port.shape) declared[port.name] = *port.shape;
    edit_port(port, edits, initialized ? initializer->second : nullptr);
    if (port.shape) declared.emplace(port.name, *port.shape);
    body.inputs.push_back(std::move(port));
  }
  std::erase_if(body.initializers, [&](const auto& entry) { return inputs.contains(entry.first); });

  const bool draws = may_draw(model);
  if (!edits.outputs.empty()) cut(model, edits.outputs);
  if (draws) {
    inputs.insert(seed_name(model));
    declared[seed_name(model)] = {};
  }
  check_edits(edits, inputs, constant_inputs);
  model.fixed = edits.fixed;
  for (const auto& [name, value] : edits.fixed) constant_inputs.push_back(name);
}

SettledDims AdaptedModel::settle(const InterfaceEdits& edits, const DimChoices& given) const {
  SettledDims settled = settle_dims(declared, edits, given, overridable_formulas(declared, edits));
  for (const auto& [input, shape] : declared) {
    for (const DeclaredSize& size : shape) {
      if (const auto* name = std::get_if<std::string>(&size)) settled.mentioned.insert(*name);
    }
  }
  check_dims(settled.values, settled.mentioned);
  return settled;
}

}  // namespace detc::onnx
