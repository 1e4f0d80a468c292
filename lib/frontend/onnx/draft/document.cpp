#include "frontend/onnx/draft/document.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "frontend/ir/scalar.h"
#include "frontend/ops/literal.h"
#include "support/error.h"

namespace detc::onnx {
namespace {

using Entry = Draft::Entry;

constexpr int64_t kMostSpelledOut = 16;

Json number(long double value) { return {value}; }

Json size_json(const Size& size, const DimRanges& ranges) {
  return size.is_fixed() ? number(size.fixed()) : Json{size_text(size, ranges)};
}

Json sizes_json(std::span<const Size> sizes, const DimRanges& ranges) {
  Json::List list;
  list.reserve(sizes.size());
  for (const Size& size : sizes) list.push_back(size_json(size, ranges));
  return {std::move(list)};
}

/// With as few digits as give the element's bits back.
Json element(uint64_t bits, DType dtype) {
  if (dtype == DType::Bool) return {bits != 0};
  if (!is_float(dtype)) return number(integer_value(bits, dtype));
  const double exact = number_of(bits, dtype);
  if (!std::isfinite(exact)) return {cat(std::isnan(exact) ? "nan" : exact < 0 ? "-inf" : "inf")};
  char text[32];
  double brief = exact;
  std::from_chars(text, std::to_chars(text, std::end(text), static_cast<float>(exact)).ptr, brief);
  return number(bits_of(brief, dtype) == bits ? brief : exact);
}

/// JSON can say no NaN but the canonical one.
bool can_spell_out(const Tensor& tensor) {
  const TensorType& type = tensor.type();
  if (type.elements() > kMostSpelledOut) return false;
  for (int64_t i = 0; is_float(type.dtype) && i < type.elements(); ++i) {
    const uint64_t bits = tensor.bits(i);
    if (std::isnan(number_of(bits, type.dtype)) && bits != canonical_nan(type.dtype)) return false;
  }
  return true;
}

bool is_constant(const Entry& entry) {
  return entry.op == nullptr && entry.value.op() == Op::Constant;
}

bool is_literal(const Entry& entry) {
  return is_constant(entry) && entry.name.empty() && entry.value.rank() == 0 &&
         can_spell_out(entry.value.get<Tensor>());
}

Json attribute_json(const AttributeValue& value, AttributeKind kind, const DimRanges& ranges) {
  if (const auto* flag = std::get_if<bool>(&value)) return {*flag};
  if (const auto* text = std::get_if<std::string>(&value)) return {*text};
  if (const auto* dtype = std::get_if<DType>(&value)) return {cat(*dtype)};
  if (const auto* combine = std::get_if<Combine>(&value)) return {cat(*combine)};
  if (const auto* real = std::get_if<double>(&value)) return number(*real);
  if (const auto* whole = std::get_if<int64_t>(&value)) return number(*whole);
  if (const auto* size = std::get_if<Size>(&value)) return size_json(*size, ranges);
  const Shape list = as_sizes(value);
  if (kind != AttributeKind::Padding) return sizes_json(list, ranges);
  Json::List pairs;
  for (size_t i = 0; i < list.size(); i += 2)
    pairs.push_back(sizes_json(std::span(list).subspan(i, 2), ranges));
  return {std::move(pairs)};
}

Json::Object typed(const std::string& name, const ValueType& type, const DimRanges& ranges) {
  return {
      {"name", {name}}, {"dtype", {cat(type.dtype)}}, {"shape", sizes_json(type.shape, ranges)}};
}

class Writer {
 public:
  Writer(const Draft& draft, const std::string& weights_file)
      : draft_(draft),
        entries_(draft.entries()),
        weights_file_(weights_file),
        names_(entries_.size()) {}

  Document write(const std::vector<Term>& outputs) && {
    const std::vector<size_t> order = needed_in_order(outputs);
    choose_names(outputs, order);
    Json::List inputs, constants, nodes, output_names;
    for (Term input : draft_.inputs())
      inputs.push_back({typed(names_[input.id()], input.type(), draft_.ranges())});
    for (size_t id : order) {
      const Entry& entry = entries_[id];
      if (is_constant(entry)) constants.push_back(constant_json(id));
      if (entry.op != nullptr && entry.place == 0) nodes.push_back(node_json(id));
    }
    for (Term output : outputs) output_names.push_back({names_[output.id()]});
    Json::Object root;
    root.push_back({"inputs", {std::move(inputs)}});
    root.push_back({"constants", {std::move(constants)}});
    root.push_back({"nodes", {std::move(nodes)}});
    root.push_back({"outputs", {std::move(output_names)}});
    return {{std::move(root)}, std::move(weights_), std::move(stored_)};
  }

 private:
  size_t first_result(size_t id) const { return id - entries_[id].place; }

  /// The model's values in the model's order, each after its steps. Those are in the order of
  /// operands, since C++ leaves open in which order a lowering's expression makes them.
  std::vector<size_t> needed_in_order(const std::vector<Term>& outputs) const {
    std::vector<bool> pending(entries_.size());
    for (Term output : outputs) pending[output.id()] = true;
    for (size_t id = entries_.size(); id-- > 0;) {
      if (!pending[id]) continue;
      pending[first_result(id)] = true;
      for (Term operand : entries_[id].operands)
        pending[operand.id()] = !is_literal(draft_[operand]);
    }
    std::vector<size_t> order;
    for (size_t id = 0; id < entries_.size(); ++id) {
      if (pending[id] && !entries_[id].name.empty()) append(first_result(id), pending, order);
    }
    return order;
  }

  void append(size_t root, std::vector<bool>& pending, std::vector<size_t>& order) const {
    // Each with the number of its operands that are dealt with.
    std::vector<std::pair<size_t, size_t>> path = {{root, 0}};
    while (!path.empty()) {
      const auto [id, done] = path.back();
      const Entry& entry = entries_[id];
      if (done < entry.operands.size()) {
        ++path.back().second;
        const size_t operand = first_result(entry.operands[done].id());
        if (pending[operand]) path.emplace_back(operand, 0);
        continue;
      }
      for (size_t result = id; result < id + entry.results; ++result) {
        pending[result] = false;
        order.push_back(result);
      }
      path.pop_back();
    }
  }

  void claim(size_t id, const std::string& wanted) {
    if (!names_[id].empty()) return;
    const std::string base = as_utf8(wanted);
    std::string name = base;
    while (!uses_.emplace(name, 1).second) name = cat(base, '_', ++uses_.at(base));
    names_[id] = std::move(name);
  }

  /// Where names clash, inputs and outputs keep theirs, and then the model's other values.
  void choose_names(const std::vector<Term>& outputs, const std::vector<size_t>& order) {
    for (const auto* terms : {&draft_.inputs(), &outputs}) {
      for (Term term : *terms) claim(term.id(), draft_[term].name);
    }
    uses_.emplace("__metadata__", 1);  // Safetensors reserves it.
    for (size_t id : order) {
      if (!entries_[id].name.empty()) claim(id, entries_[id].name);
    }
    for (size_t id : order) {
      const Entry& entry = entries_[id];
      if (!entry.name.empty()) continue;
      claim(id, cat(*entry.stem, '/', entry.op != nullptr ? entry.op->name : "constant"));
    }
  }

  Json constant_json(size_t id) {
    const Tensor& tensor = entries_[id].value.get<Tensor>();
    const TensorType& type = tensor.type();
    Json::Object json = typed(names_[id], type, {});
    if (entries_[id].is_stored) stored_.insert(names_[id]);
    if (!can_spell_out(tensor)) {
      weights_.emplace(names_[id], tensor);
      json.push_back({"file", {weights_file_}});
      return {std::move(json)};
    }
    Json::List values;
    values.reserve(type.elements());
    for (int64_t i = 0; i < type.elements(); ++i)
      values.push_back(element(tensor.bits(i), type.dtype));
    json.push_back({"value", type.rank() == 0 ? values[0] : Json{values}});
    return {std::move(json)};
  }

  Json::List operands_json(const Entry& node) const {
    const auto is_data = [&](size_t i) {
      return node.op->operands[std::min(i, node.op->operands.size() - 1)].role == Role::Data;
    };
    bool dtype_is_told = false;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      dtype_is_told |= is_data(i) && !is_literal(draft_[node.operands[i]]);
    }
    Json::List list;
    for (Term operand : node.operands) {
      if (!is_literal(draft_[operand])) {
        list.push_back({names_[operand.id()]});
        continue;
      }
      const Json value = element(draft_[operand].value.get<Tensor>().bits(0), operand.dtype());
      const bool bare = dtype_is_told && is_data(list.size()) && value.as<std::string>() == nullptr;
      list.push_back(
          bare ? value : Json{Json::Object{{"value", value}, {"dtype", {cat(operand.dtype())}}}});
    }
    return list;
  }

  Json node_json(size_t id) const {
    const Entry& node = entries_[id];
    Json::List names;
    names.reserve(node.results);
    for (size_t i = 0; i < node.results; ++i) names.push_back({names_[id + i]});
    Json::Object json = {{"name", node.results == 1 ? names[0] : Json{names}},
                         {"op", {cat(node.op->name)}}};
    if (!node.operands.empty()) json.push_back({"inputs", {operands_json(node)}});
    for (const AttributeSpec& spec : node.op->attributes) {
      const auto found = node.attributes.find(spec.name);
      if (found == node.attributes.end() || found->second == spec.fallback) continue;
      json.push_back({cat(spec.name), attribute_json(found->second, spec.kind, draft_.ranges())});
    }
    return {std::move(json)};
  }

  const Draft& draft_;
  const std::deque<Entry>& entries_;
  const std::string& weights_file_;
  std::vector<std::string> names_;
  /// For each name that is taken, the last number that was put after it.
  std::unordered_map<std::string, int64_t> uses_;
  std::map<std::string, Tensor> weights_;
  std::set<std::string> stored_;
};

std::string one_line(const Json& json) {
  std::vector<std::string> parts;
  if (const auto* list = json.as<Json::List>()) {
    for (const Json& item : *list) parts.push_back(one_line(item));
    return cat('[', join(parts), ']');
  }
  if (const auto* object = json.as<Json::Object>()) {
    for (const auto& [key, value] : *object)
      parts.push_back(cat(quote(key), ": ", one_line(value)));
    return cat('{', join(parts), '}');
  }
  if (const auto* text = json.as<std::string>()) return quote(*text);
  const auto* value = json.as<long double>();
  return value != nullptr && *value == 0 && std::signbit(*value) ? "-0.0" : cat(json);
}

}  // namespace

Document make_document(const Draft& draft, const std::vector<Term>& outputs,
                       const std::string& weights_file) {
  return Writer(draft, weights_file).write(outputs);
}

std::string size_text(const Size& size, const DimRanges& ranges) {
  std::string text = to_string(size);
  std::string first = size.dims().begin()->first;
  if (text == Formula::spell(first)) return first;
  // A text that is the name of a dimension is read as that dimension.
  while (ranges.contains(text)) text = cat('(', text, ')');
  return text;
}

std::string document_text(const Json& root) {
  std::vector<std::string> members;
  for (const auto& [key, value] : *root.as<Json::Object>()) {
    const auto* list = value.as<Json::List>();
    std::vector<std::string> lines;
    if (list != nullptr) {
      for (const Json& item : *list) lines.push_back(one_line(item));
    }
    members.push_back(
        cat(quote(key), ": ",
            lines.empty() ? one_line(value) : cat("[\n    ", join(lines, ",\n    "), "\n  ]")));
  }
  return cat("{\n  ", join(members, ",\n  "), "\n}\n");
}

std::string as_utf8(const std::string& text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return text;
  return *parse_json(quote(text), "").as<std::string>();
}

}  // namespace detc::onnx
