#include "frontend/ops/op_table.h"

#include "frontend/ops/quantized/block_dot.h"
#include "frontend/ops/selection/selection.h"
#include "support/error.h"
#include "support/suggest.h"

namespace detc {
namespace {

OpTable make_table() {
  OpTable table;
  for (auto* family :
       {elementwise_ops, view_ops, indexing_ops, reduction_ops, contraction_ops, block_dot_ops,
        attention_ops, random_ops, size_ops, selection_ops, check_ops}) {
    for (const OpSpec& spec : family()) table.emplace(spec.name, spec);
  }
  return table;
}

}  // namespace

bool contains(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::Any: return true;
    case Domain::Numbers: return dtype != DType::Bool;
    case Domain::Floats: return is_float(dtype);
    case Domain::Integers: return is_integer(dtype);
    case Domain::Bits: return !is_float(dtype);
    case Domain::Bool: return dtype == DType::Bool;
  }
  DETC_UNREACHABLE();
}

Size as_size(const AttributeValue& value) {
  const auto* number = std::get_if<int64_t>(&value);
  return number != nullptr ? *number : std::get<Size>(value);
}

Shape as_sizes(const AttributeValue& value) {
  const auto* numbers = std::get_if<Dims>(&value);
  return numbers != nullptr ? *numbers : std::get<Shape>(value);
}

const OpTable& op_table() {
  static const OpTable table = make_table();
  return table;
}

const OpSpec& find_op(std::string_view name) {
  if (const auto found = op_table().find(name); found != op_table().end()) return found->second;
  fail("unknown op ", quote(name), suggest(name, keys_of(op_table())));
}

}  // namespace detc
