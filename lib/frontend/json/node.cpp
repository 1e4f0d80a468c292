#include "frontend/json/node.h"

#include <cmath>

#include "frontend/ops/call.h"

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

Shape read_pairs(const Json& json, std::string_view key, DimTable& dims) {
  Shape flat;
  for (const Json& item : read_list(json, key)) {
    const auto* pair = item.as<Json::List>();
    if (pair == nullptr || pair->size() != 2) {
      fail(quote(key), " needs a list of [low, high] pairs, such as [[1, 1], [0, 0]]");
    }
    for (const Json& size : *pair) flat.push_back(dims.read_size(size, key));
  }
  return flat;
}

AttributeValue read_attribute(const Json& json, const AttributeSpec& spec, DimTable& dims) {
  switch (spec.kind) {
    case AttributeKind::Flag: return read_flag(json, spec.name);
    case AttributeKind::Real: return static_cast<double>(read_number(json, spec.name));
    case AttributeKind::Text: return read_text(json, spec.name);
    case AttributeKind::Type: return read_dtype(json);
    case AttributeKind::Combiner: return read_combiner(json, spec.name);
    case AttributeKind::Axis: return read_integer(json, spec.name);
    case AttributeKind::Size: return dims.read_size(json, spec.name);
    case AttributeKind::Word: return read_word(json, spec.name);
    case AttributeKind::Axes: return read_axes(json, spec.name);
    case AttributeKind::Sizes: return dims.read_sizes(json, spec.name);
    case AttributeKind::Padding: return read_pairs(json, spec.name, dims);
  }
  DETC_UNREACHABLE();
}

AttributeValues read_attributes(const Json& node, const OpSpec& spec, DimTable& dims) {
  Names known = {"name", "op", "inputs"};
  for (const AttributeSpec& attribute : spec.attributes) known.push_back(attribute.name);
  check_keys(node, cat("a node of the op ", spec.name), known);
  AttributeValues values;
  for (const AttributeSpec& attribute : spec.attributes) {
    if (const Json* json = node.find(attribute.name)) {
      values.emplace(attribute.name, read_attribute(*json, attribute, dims));
    }
  }
  return values;
}

/// `{"value": ...}` or `{"dim": ...}`, with an optional dtype.
Operand read_long_literal(const Json& json, Builder& builder, DimTable& dims) {
  check_keys(json, "a literal", {"value", "dim", "dtype"});
  const Json* value = json.find("value");
  const Json* dim = json.find("dim");
  if ((value == nullptr) == (dim == nullptr)) fail(R"(a literal needs either "value" or "dim")");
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
  if (json.as<Json::Object>() != nullptr) return read_long_literal(json, builder, dims);
  if (json.as<long double>() == nullptr && json.as<bool>() == nullptr) {
    fail("\"inputs\" needs names and scalar literals, not ", json);
  }
  return {to_string(json), read_literal(json)};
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

std::vector<Value> read_node(const Json& node, Builder& builder, DimTable& dims,
                             const std::function<Value(const std::string&)>& value_named) {
  const OpSpec& spec = find_op(read_name(required(node, "op"), "op"));
  const std::vector<std::string> names = read_result_names(node);
  // Every step bears every name, unless that would be many steps times many names.
  constexpr size_t kMostShared = 8;
  const bool are_shared = names.size() <= kMostShared;
  builder.set_names(are_shared ? names : std::vector{names[0]});
  AttributeValues attributes = read_attributes(node, spec, dims);
  std::vector<Operand> operands;
  for (const Json& input : optional_list(node, "inputs")) {
    const auto* name = input.as<std::string>();
    operands.push_back(name != nullptr ? Operand{quote(*name), value_named(*name)}
                                       : read_literal_operand(input, builder, dims));
  }
  std::vector<Value> results = lower(builder, spec, operands, std::move(attributes));
  if (results.size() != names.size()) {
    fail("\"name\" needs one name per result of ", spec.name, ": ", results.size(), ", not ",
         names.size());
  }
  for (size_t i = 1; i < names.size() && !are_shared; ++i)
    builder.add_names(results[i], {names[i]});
  return results;
}

}  // namespace detc
