#include "frontend/ops/call.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "frontend/ops/contractions.h"
#include "frontend/ops/form.h"
#include "frontend/ops/found_advice.h"
#include "frontend/ops/limits.h"

namespace detc {
namespace {

const OperandSpec& operand_spec(const OpSpec& spec, size_t i) {
  return spec.operands[std::min(i, spec.operands.size() - 1)];
}

std::string_view describe(Domain domain) {
  constexpr std::string_view kTexts[] = {
      "any dtype",        "a number dtype",           "a float dtype",
      "an integer dtype", "bool or an integer dtype", "bool"};
  return kTexts[static_cast<int>(domain)];
}

Domain domain_of(const OpSpec& spec, Role role) {
  if (role == Role::Data) return spec.domain;
  if (role == Role::Index || role == Role::Word) return Domain::Integers;
  return role == Role::Condition ? Domain::Bool : Domain::Any;
}

/// The dtype of each role that has an operand with a dtype.
std::map<Role, DType> dtypes_of_roles(const OpSpec& spec, const std::vector<Operand>& operands) {
  std::map<Role, DType> dtypes;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Role role = operand_spec(spec, i).role;
    const auto* value = std::get_if<Value>(&operands[i].content);
    if (value == nullptr || role == Role::Payload || role == Role::Word) continue;
    const DType first = dtypes.emplace(role, value->dtype()).first->second;
    if (first == value->dtype() || multiplies_mixed(spec, first, value->dtype())) continue;
    fail(spec.name, " mixes the dtypes ", first, " and ", value->dtype(),
         hint("nothing is promoted: add a \"convert\" node"));
  }
  return dtypes;
}

Value typed_operand(Builder& builder, const Operand& operand, Role role,
                    const std::map<Role, DType>& dtypes) {
  if (const auto* value = std::get_if<Value>(&operand.content)) return *value;
  const auto* literal = std::get_if<Literal>(&operand.content);
  DType dtype = DType::Bool;
  if (dtypes.contains(role)) {
    dtype = dtypes.at(role);
  } else if (role == Role::Index || role == Role::Word) {
    const bool is_huge = role == Role::Word && literal != nullptr && literal->number >= 0x1p63L;
    dtype = is_huge ? DType::U64 : DType::I64;
  } else if (role != Role::Condition && (literal == nullptr || !literal->is_boolean)) {
    const std::string text = literal != nullptr ? to_string(*literal) : operand.label;
    fail(
        "no other input tells the dtype of the literal ", text,
        hint("write it as {", literal != nullptr ? "\"value\": " + text : "\"dim\": " + quote(text),
             ", \"dtype\": \"f32\"}, or another dtype"));
  }
  return literal != nullptr ? builder.splat({dtype, {}}, literal_bits(*literal, dtype))
                            : size_literal(builder, std::get<Size>(operand.content), dtype);
}

std::vector<Value> typed_operands(Builder& builder, const OpSpec& spec,
                                  const std::vector<Operand>& operands) {
  const std::map<Role, DType> dtypes = dtypes_of_roles(spec, operands);
  std::vector<Value> values;
  for (size_t i = 0; i < operands.size(); ++i) {
    const OperandSpec& wanted = operand_spec(spec, i);
    values.push_back(typed_operand(builder, operands[i], wanted.role, dtypes));
    const Domain domain = domain_of(spec, wanted.role);
    if (!contains(domain, values.back().dtype())) {
      fail(spec.name, " needs ", describe(domain), " for ", quote(wanted.name), ", not ",
           values.back().dtype());
    }
  }
  return values;
}

/// A line for each of the first operands, in columns.
std::string list_operands(const OpSpec& spec, const std::vector<Operand>& operands) {
  constexpr size_t kShown = 12;
  const size_t shown = std::min(operands.size(), kShown);
  size_t name_width = 0;
  size_t label_width = 0;
  for (size_t i = 0; i < shown; ++i) {
    name_width = std::max(name_width, operand_spec(spec, i).name.size());
    label_width = std::max(label_width, operands[i].label.size());
  }
  std::string text;
  for (size_t i = 0; i < shown; ++i) {
    const std::string_view name = operand_spec(spec, i).name;
    const std::string& label = operands[i].label;
    text += cat("\n  ", name, std::string(name_width - name.size() + 2, ' '), label);
    if (const auto* value = std::get_if<Value>(&operands[i].content)) {
      text += cat(std::string(label_width - label.size() + 2, ' '), value->type());
    }
  }
  if (shown < operands.size()) text += cat("\n  and ", operands.size() - shown, " more");
  return text;
}

int64_t checked_axis(std::string_view name, int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    fail(quote(name), " has the axis ", axis, ", which is out of range for rank ", rank);
  }
  return axis < 0 ? axis + rank : axis;
}

std::string broadcast_fault(const Shape& a, const Shape& b, size_t back) {
  const Size &left = a[a.size() - back], &right = b[b.size() - back];
  const auto may_be_one = [](const Size& size) { return size.low() <= 1 && size.high() >= 1; };
  return cat("the shapes [", join(a), "] and [", join(b), "] do not broadcast: on axis -", back,
             " their sizes are ", left, " and ", right,
             may_be_one(left) || may_be_one(right) ? ", and a range never stretches from 1" : "");
}

}  // namespace

std::vector<Value> lower(Builder& builder, const OpSpec& spec, const std::vector<Operand>& operands,
                         AttributeValues attributes) {
  check_operand_count(spec, operands.size());
  fill_defaults(spec, attributes);
  try {
    const Call call(builder, spec, operands, typed_operands(builder, spec, operands),
                    std::move(attributes));
    std::vector<Value> results = spec.lower(call).values;
    for (Value& result : results) {
      check_shape(result.shape());
      check_formulas(result.shape());
      const ValueType type{result.dtype(), tightened(result.shape())};
      result = is_empty(type.shape) ? builder.splat(type, 0) : conform(result, type.shape);
    }
    return results;
  } catch (const Error& error) {
    if (!error.origin().empty()) throw;  // It lies in a function that this node uses.
    std::string message = with_found_advice(error.what(), builder.control().found);
    message.insert(std::min(message.find('\n'), message.size()), list_operands(spec, operands));
    throw Error(error.kind(), message);
  }
}

int64_t Call::axis(std::string_view name, int64_t rank) const {
  return checked_axis(name, get<int64_t>(name), rank);
}

Dims Call::axes(std::string_view name, int64_t rank) const {
  Dims axes;
  for (int64_t given : get<Dims>(name)) {
    const int64_t axis = checked_axis(name, given, rank);
    if (has_axis(axes, axis)) fail(quote(name), " has the axis ", axis, " twice");
    axes.push_back(axis);
  }
  return axes;
}

Shape Call::per_axis(std::string_view name, int64_t count, int64_t least) const {
  Shape entries = has(name) ? sizes(name) : Shape(count, least);
  if (std::ssize(entries) != count) {
    fail(quote(name), " needs one entry per axis: ", count, ", not ", entries.size());
  }
  for (const Size& entry : entries) {
    builder_.require(entry >= least, [&] {
      return cat(quote(name), " has the entry ", entry, ", which is below ", least);
    });
  }
  return entries;
}

Dims Call::fixed_per_axis(std::string_view name, int64_t count, int64_t least) const {
  return per_axis(name, count, least).fixed();
}

void check_disjoint(std::string_view key, const Dims& axes, std::string_view other_key,
                    const Dims& others) {
  for (int64_t axis : axes) {
    if (has_axis(others, axis)) {
      fail(quote(key), " and ", quote(other_key), " both have the axis ", axis);
    }
  }
}

Size equated(Builder& builder, const Size& a, const Size& b,
             const std::function<std::string()>& reason) {
  if (a == b) return a;
  // The choice does not depend on the order of the two, so all nodes settle on one of them.
  const auto key = [](const Size& size) { return std::pair(!size.is_fixed(), size.high()); };
  const bool keeps_a = key(a) != key(b) ? key(a) < key(b) : std::is_lt(compare(a, b));
  builder.require(keeps_a ? same_size(b, a) : same_size(a, b), reason);
  return keeps_a ? a : b;
}

Shape equated(Builder& builder, const Shape& a, const Shape& b,
              const std::function<std::string()>& reason) {
  if (a.size() != b.size()) fail(reason());
  Shape shape = a;
  for (size_t i = 0; i < a.size(); ++i) shape[i] = equated(builder, a[i], b[i], reason);
  return shape;
}

Value required_as(Value x, const Shape& shape, const std::function<std::string()>& reason) {
  if (x.shape() == shape) return x;
  equated(x.builder(), x.shape(), shape, reason);
  return conform(x, shape);
}

Shape common_shape(Builder& builder, const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Size &left = a[a.size() - back], &right = b[b.size() - back];
    const auto reason = [&] { return broadcast_fault(a, b, back); };
    shape[shape.size() - back] = left == 1    ? right
                                 : right == 1 ? left
                                              : equated(builder, left, right, reason);
  }
  check_elements(shape);
  return shape;
}

Value broadcast_to(Value x, const Shape& shape) {
  const auto reason = [&] {
    return cat("the shape [", join(x.shape()), "] does not broadcast to [", join(shape), ']');
  };
  const int64_t rank = std::ssize(common_shape(x.builder(), x.shape(), shape));
  if (rank != std::ssize(shape)) fail(reason());
  const Dims axes = axis_range(rank - x.rank(), rank);
  Shape own = pick(shape, axes);
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (x.shape()[i] == 1) own[i] = 1;
  }
  return broadcast(required_as(x, own, reason), shape, axes);
}

Value checked_pad(Value x, Value scalar, const Shape& low, const Shape& high,
                  const Dims& interior) {
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Size gaps = max(shape[axis] - 1, 0);
    check_elements({gaps, interior[axis]});
    shape[axis] += low[axis] + high[axis] + gaps * interior[axis];
    x.builder().require(shape[axis] >= 0, [&] {
      return cat("the padding leaves an axis with the negative size ", shape[axis]);
    });
  }
  check_elements(shape);
  return pad(x, scalar, low, high, interior);
}

}  // namespace detc
