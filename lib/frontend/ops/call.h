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
  /// A Size is a literal whose number may be chosen at run time.
  std::variant<Value, Literal, Size> content;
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
  Size size(std::string_view name) const { return as_size(attributes_.at(name)); }
  Shape sizes(std::string_view name) const { return as_sizes(attributes_.at(name)); }
  /// An axis of a tensor of this rank, made non-negative.
  int64_t axis(std::string_view name, int64_t rank) const;
  /// Distinct axes, in the order given.
  Dims axes(std::string_view name, int64_t rank) const;
  /// `count` entries, none below `least`. All are `least` if the attribute is absent.
  Shape per_axis(std::string_view name, int64_t count, int64_t least) const;
  /// Likewise, for entries that cannot be chosen at run time.
  Dims fixed_per_axis(std::string_view name, int64_t count, int64_t least) const;

  /// `Builder::require`, with the reason in parts.
  template <class... Parts>
  void require(const Condition& condition, const Parts&... reason) const {
    builder_.require(condition, [&] { return cat(reason...); });
  }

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

/// Requires that two sizes are equal, and gives the one of them that tells more.
Size equated(Builder& builder, const Size& a, const Size& b,
             const std::function<std::string()>& reason);
/// Likewise for each axis. Fails if the ranks differ.
Shape equated(Builder& builder, const Shape& a, const Shape& b,
              const std::function<std::string()>& reason);
/// Requires that x has this shape, and conforms it.
Value required_as(Value x, const Shape& shape, const std::function<std::string()>& reason);
/// The shape that NumPy broadcasts both to. Only a size that is always 1 stretches: any other two
/// are required to be equal.
Shape common_shape(Builder& builder, const Shape& a, const Shape& b);
/// Broadcasts along the leading axes and those of size 1. Requires that x fits the shape.
Value broadcast_to(Value x, const Shape& shape);
/// `pad`, which requires that no size is negative or too large.
Value checked_pad(Value x, Value scalar, const Shape& low, const Shape& high, const Dims& interior);

}  // namespace detc
