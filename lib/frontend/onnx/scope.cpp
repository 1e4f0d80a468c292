#include "frontend/onnx/scope.h"

namespace detc::onnx {

void Scope::define(const std::string& name, Datum datum) {
  if (name.empty() || values.emplace(name, std::move(datum)).second) return;
  fail("the name ", quote(shortened(name)), " is defined twice");
}

const Datum* Scope::lookup(const std::string& name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    const auto found = scope->values.find(name);
    if (found != scope->values.end()) return &found->second;
  }
  return nullptr;
}

const Datum& Scope::find(const std::string& name) const {
  if (const Datum* datum = lookup(name)) return *datum;
  fail("no input, initializer or node gives ", quote(shortened(name)));
}

bool lists_word(std::string_view words, std::string_view word) {
  return word.find(' ') == word.npos && !word.empty() &&
         cat(' ', words, ' ').find(cat(' ', word, ' ')) != std::string::npos;
}

std::string_view first_output(const Operation& operation) {
  for (const std::string& name : operation.outputs) {
    if (!name.empty()) return name;
  }
  return std::get<1>(operation.op);
}

std::string label_of(const Operation& operation, const std::string& prefix) {
  return prefix + shortened(operation.name.empty() ? first_output(operation) : operation.name);
}

Culprit describe(const Operation& operation, const std::string& prefix) {
  const auto& [domain, type, overload] = operation.op;
  const std::string op = quote(shortened(
      cat(domain, domain.empty() ? "" : ".", type, overload.empty() ? "" : ":", overload)));
  return {"node", label_of(operation, prefix), op.substr(1, op.size() - 2), operation.inputs};
}

BoundAttributes bind_attributes(const Operation& operation, const Scope& scope) {
  BoundAttributes bound;
  for (const Attribute& attribute : operation.attributes) {
    const AttributeContent* content = &attribute.content;
    if (!attribute.reference.empty()) {
      if (scope.arguments == nullptr) fail("an attribute refers to a caller's outside a function");
      const auto given = scope.arguments->find(attribute.reference);
      if (given == scope.arguments->end()) continue;
      content = given->second;
      if (std::holds_alternative<std::shared_ptr<const Body>>(*content)) {
        fail("a graph as a function's attribute is not supported");
      }
    }
    if (!bound.emplace(attribute.name, content).second) {
      fail("the attribute ", quote(shortened(attribute.name)), " is given twice");
    }
  }
  return bound;
}

void check_use(const OnnxOp& op, std::optional<int64_t> opset, size_t inputs,
               const BoundAttributes& attributes) {
  if (!opset) fail("the model imports no opset for ONNX's own ops");
  if (*opset < op.since) {
    fail("the op is supported from opset ", op.since, " on, and the model uses ", *opset);
  }
  if (inputs > op.most_inputs) fail("it has ", inputs, " inputs, and takes ", op.most_inputs);
  for (const auto& [name, content] : attributes) {
    // Before opset 6, "consumed_inputs" was a hint about memory.
    const bool old = (*opset < 7 && lists_word(op.old_attributes, name)) ||
                     (*opset < 6 && name == "consumed_inputs");
    if (!old && !lists_word(op.attributes, name))
      fail("unsupported attribute ", quote(shortened(name)));
  }
}

}  // namespace detc::onnx
