#include "frontend/json/nodes/node.h"

#include <algorithm>
#include <cmath>

#include "frontend/json/nodes/control.h"
#include "frontend/ops/form.h"

namespace detc {
namespace {

Combine read_combiner(const Json& json, std::string_view key) {
  constexpr Combine kAll[] = {Combine::Set, Combine::Add, Combine::Mul, Combine::Min, Combine::Max};
  for (Combine combine : kAll) {
    if (to_string(combine) == read_name(json, key)) return combine;
  }
  fail(quote(key), " is ", json, ", which is none of ", join(kAll));
}

int64_t read_word(const Json& json, std::string_view key) {
  const long double number = read_number(json, key);
  if (number < 0 || number >= 0x1p64L || std::trunc(number) != number) {
    fail(quote(key), " needs a whole number from 0 to 2^64 - 1, not ", json);
  }
  return static_cast<int64_t>(static_cast<uint64_t>(number));
}

Dims read_axes(const Json& json, std::string_view key) {
  Dims axes;
  for (const Json& axis : read_list(json, key)) axes.push_back(read_integer(axis, key));
  return axes;
}

using ReadSize = std::function<Size(const Json&, std::string_view key)>;

Shape read_sizes(const Json& json, std::string_view key, const ReadSize& read_size) {
  Shape sizes;
  for (const Json& size : read_list(json, key)) sizes.push_back(read_size(size, key));
  return sizes;
}

Shape read_pairs(const Json& json, std::string_view key, const ReadSize& read_size) {
  Shape flat;
  for (const Json& item : read_list(json, key)) {
    const auto* pair = item.as<Json::List>();
    if (pair == nullptr || pair->size() != 2) {
      fail(quote(key), " needs a list of [low, high] pairs, such as [[1, 1], [0, 0]]");
    }
    for (const Json& size : *pair) flat.push_back(read_size(size, key));
  }
  return flat;
}

AttributeValue read_attribute(const Json& json, const AttributeSpec& spec,
                              const ReadSize& read_size) {
  switch (spec.kind) {
    case AttributeKind::Flag: return read_flag(json, spec.name);
    case AttributeKind::Real: return static_cast<double>(read_number(json, spec.name));
    case AttributeKind::Text: return read_text(json, spec.name);
    case AttributeKind::Type: return read_dtype(json);
    case AttributeKind::Combiner: return read_combiner(json, spec.name);
    case AttributeKind::Axis: return read_integer(json, spec.name);
    case AttributeKind::Size: return read_size(json, spec.name);
    case AttributeKind::Word: return read_word(json, spec.name);
    case AttributeKind::Axes: return read_axes(json, spec.name);
    case AttributeKind::Sizes: return read_sizes(json, spec.name, read_size);
    case AttributeKind::Padding: return read_pairs(json, spec.name, read_size);
  }
  DETC_UNREACHABLE();
}

AttributeValues attributes_of(const Json& node, const OpSpec& spec, const ReadSize& read_size) {
  Names known = {"name", "op", "inputs"};
  for (const AttributeSpec& attribute : spec.attributes) known.push_back(attribute.name);
  if (is_loop(spec)) known.emplace_back("bounds");
  check_keys(node, cat("a node of the op ", spec.name), known);
  AttributeValues values;
  for (const AttributeSpec& attribute : spec.attributes) {
    if (const Json* json = node.find(attribute.name)) {
      values.emplace(attribute.name, read_attribute(*json, attribute, read_size));
    }
  }
  return values;
}

void check_literal(const Json& json) {
  if (json.as<long double>() != nullptr || json.as<bool>() != nullptr) return;
  if (json.as<Json::Object>() == nullptr) {
    fail("\"inputs\" needs names and scalar literals, not ", json);
  }
  check_keys(json, "a literal", {"value", "dim", "dtype"});
  if ((json.find("value") == nullptr) == (json.find("dim") == nullptr)) {
    fail(R"(a literal needs either "value" or "dim")");
  }
}

/// `{"value": ...}` or `{"dim": ...}`, with an optional dtype.
Operand read_long_literal(const Json& json, Builder& builder, DimTable& dims) {
  const Json* value = json.find("value");
  const Json* dim = json.find("dim");
  const Json* given = json.find("dtype");
  const Size size = dim != nullptr ? dims.read_size(*dim, "dim") : 0;
  if (!size.is_fixed()) {
    if (given == nullptr) return {to_string(size), size};
    return {to_string(size), size_literal(builder, size, read_dtype(*given))};
  }
  const Literal literal =
      value != nullptr ? read_literal(*value) : Literal{static_cast<long double>(size.fixed())};
  if (given == nullptr) return {to_string(literal), literal};
  const DType dtype = read_dtype(*given);
  return {to_string(literal), builder.splat({dtype, {}}, literal_bits(literal, dtype))};
}

Operand read_literal_operand(const Json& json, Builder& builder, DimTable& dims) {
  check_literal(json);
  if (json.as<Json::Object>() != nullptr) return read_long_literal(json, builder, dims);
  return {to_string(json), read_literal(json)};
}

const OpSpec* op_named(std::string_view name) {
  for (const OpTable* table : {&op_table(), &control_ops()}) {
    if (const auto found = table->find(name); found != table->end()) return &found->second;
  }
  return nullptr;
}

/// A text is the name of a dimension, or else a formula.
void collect_dims(const Json* sizes, std::vector<std::string>& dims) {
  if (sizes == nullptr) return;
  if (const auto* text = sizes->as<std::string>()) {
    dims.push_back(*text);
    std::ranges::move(names_in(*text), std::back_inserter(dims));
  } else if (const auto* list = sizes->as<Json::List>()) {
    for (const Json& size : *list) collect_dims(&size, dims);
  } else if (const auto* members = sizes->as<Json::Object>()) {
    for (const auto& [key, size] : *members) {
      if (key != "doc") collect_dims(&size, dims);
    }
  }
}

}  // namespace

std::vector<std::string> read_result_names(const Json& node) {
  if (node.as<Json::Object>() == nullptr) fail("a node must be a JSON object, not ", node);
  const Json& name = required(node, "name");
  const auto* list = name.as<Json::List>();
  if (list == nullptr) return {read_name(name, "name")};
  if (list->empty()) fail("\"name\" is empty");
  std::vector<std::string> names;
  names.reserve(list->size());
  for (const Json& item : *list) names.push_back(read_name(item, "name"));
  return names;
}

const OpSpec& read_op(const Json& node) {
  const std::string& name = read_name(required(node, "op"), "op");
  if (const OpSpec* spec = op_named(name)) return *spec;
  Names known = keys_of(op_table());
  std::ranges::copy(keys_of(control_ops()), std::back_inserter(known));
  fail("unknown op ", quote(name), suggest(name, known));
}

AttributeValues read_attributes(const Json& node, const OpSpec& spec, DimTable& dims) {
  return attributes_of(node, spec, [&](const Json& size, std::string_view key) {
    return dims.read_size(size, key);
  });
}

std::vector<Operand> read_operands(const Json& node, Builder& builder, DimTable& dims,
                                   const std::function<Value(const std::string&)>& value_named) {
  std::vector<Operand> operands;
  for (const Json& input : optional_list(node, "inputs")) {
    const auto* name = input.as<std::string>();
    operands.push_back(name != nullptr ? Operand{quote(*name), value_named(*name)}
                                       : read_literal_operand(input, builder, dims));
  }
  return operands;
}

void check_node(const Json& node) {
  const OpSpec& spec = read_op(node);
  AttributeValues attributes =
      attributes_of(node, spec, [](const Json& size, std::string_view key) {
        return size.as<std::string>() != nullptr ? 0 : read_integer(size, key);
      });
  const Json::List& inputs = optional_list(node, "inputs");
  for (const Json& input : inputs) {
    if (input.as<std::string>() == nullptr) check_literal(input);
  }
  check_operand_count(spec, inputs.size());
  fill_defaults(spec, attributes);
}

void check_requirement(const Json& requirement) {
  check_keys(requirement, "a requirement", {"holds", "reason", "node"});
  read_name(required(requirement, "holds"), "holds");
  for (const char* key : {"reason", "node"}) {
    if (const Json* text = requirement.find(key)) read_text(*text, key);
  }
}

bool names_dimension(const Json& node) {
  const std::string& op = text_of(node.find("op"));
  return op == "measure" || op == "size_of" || op == "turn";
}

bool finds_size(const Json& node) {
  const OpSpec* spec = op_named(text_of(node.find("op")));
  return spec != nullptr && std::ranges::count(spec->attributes, "max", &AttributeSpec::name) > 0;
}

std::vector<std::string> dims_written_in(const Json& node) {
  using enum AttributeKind;
  std::vector<std::string> dims;
  const OpSpec* spec = op_named(text_of(node.find("op")));
  if (spec == nullptr) return dims;
  for (const AttributeSpec& attribute : spec->attributes) {
    if (attribute.kind == Size || attribute.kind == Sizes || attribute.kind == Padding) {
      collect_dims(node.find(attribute.name), dims);
    }
  }
  collect_dims(node.find("bounds"), dims);
  for (const Json& input : items(node, "inputs")) collect_dims(input.find("dim"), dims);
  return dims;
}

std::vector<std::string> dims_required_by(const Json& requirement) {
  return names_in(text_of(requirement.find("holds")));
}

}  // namespace detc
