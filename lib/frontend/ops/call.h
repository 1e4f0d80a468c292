#pragma once

#include <string>
#include <variant>
#include <vector>

#include "frontend/ops/literal.h"
#include "frontend/ops/op_table.h"
#include "support/error.h"

namespace detc {

struct Operand {
  /// How messages name it: a quoted name, or a literal's text.
  std::string label;
  std::variant<Value, Literal> content;
};

/// Adds the primitives of one use of an op, and returns its results. Fails if the operands or the
/// attributes do not suit it, with a message that lists the operands.
std::vector<Value> lower(Builder& builder, const OpSpec& spec, const std::vector<Operand>& operands,
                         AttributeValues attributes);

/// What a lowering sees of the node that it lowers. The accessors fail on a value out of range.
class Call {
 public:
  Call(Builder& builder, const OpSpec& spec, const std::vector<Operand>& sources,
       std::vector<Value> operands, AttributeValues attributes)
      : builder_(builder),
        spec_(spec),
        sources_(sources),
        operands_(std::move(operands)),
        attributes_(std::move(attributes)) {}

  Builder& builder() const { return builder_; }
  std::string_view op() const { return spec_.name; }
  const std::vector<Value>& operands() const { return operands_; }
  Value operator[](size_t i) const { return operands_[i]; }
  const std::string& label(size_t i) const { return sources_[i].label; }

  bool has(std::string_view name) const { return attributes_.contains(name); }
  template <class T>
  const T& get(std::string_view name) const {
    return std::get<T>(attributes_.at(name));
  }
  /// An axis of a tensor of this rank, made non-negative.
  int64_t axis(std::string_view name, int64_t rank) const;
  /// Distinct axes, in the order given.
  Dims axes(std::string_view name, int64_t rank) const;
  /// `count` entries, none below `least`. All are `least` if the attribute is absent.
  Dims per_axis(std::string_view name, int64_t count, int64_t least) const;

 private:
  Builder& builder_;
  const OpSpec& spec_;
  const std::vector<Operand>& sources_;
  std::vector<Value> operands_;
  AttributeValues attributes_;
};

/// Ends a message with advice, which is shown below the operands.
template <class... Parts>
std::string hint(const Parts&... parts) {
  return cat("\n  hint: ", parts...);
}

/// Fails if two attributes share an axis.
void check_disjoint(std::string_view key, const Dims& axes, std::string_view other_key,
                    const Dims& others);
/// The shape that NumPy broadcasts both to. Fails if there is none.
Dims common_shape(const Dims& a, const Dims& b);
/// Broadcasts along the leading axes and those of size 1. Fails unless x fits the shape.
Value broadcast_to(Value x, const Dims& shape);
/// `pad`, which fails if a size would be negative or too large.
Value checked_pad(Value x, Value scalar, const Dims& low, const Dims& high, const Dims& interior);

}  // namespace detc
