#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "frontend/ir/builder.h"

// The ops of the graph format, as data: what each takes, and how it becomes primitives.
namespace detc {

class Call;

/// A set of dtypes.
enum class Domain : uint8_t { Any, Numbers, Floats, Integers, Bits, Bool };
bool contains(Domain domain, DType dtype);

/// Operands of one role have one dtype, which is also that of the literals among them.
enum class Role : uint8_t {
  Data,       ///< In the op's domain.
  Condition,  ///< `bool`.
  Index,      ///< Any integer dtype: `i64` if all are literals.
  Payload,    ///< Any dtype, each its own.
  Word,       ///< Any integer dtype, each its own. A literal is `i64`, or else `u64`.
};

struct OperandSpec {
  std::string_view name;
  Role role = Role::Data;
  /// Only of the last operand: it stands for any number of them, or none.
  bool repeats = false;
  /// Only of the last operand: it may be left out.
  bool optional = false;
};

enum class AttributeKind : uint8_t {
  Flag,      ///< bool.
  Real,      ///< double, finite.
  Text,      ///< std::string.
  Type,      ///< DType.
  Combiner,  ///< Combine.
  Axis,      ///< int64_t.
  Size,      ///< Size or int64_t, which a formula may give.
  Word,      ///< int64_t: the bits of a `u64`.
  Axes,      ///< Dims.
  Sizes,     ///< Shape or Dims, which formulas may give.
  Padding,   ///< Likewise, flattened from [low, high] pairs.
};

using AttributeValue =
    std::variant<bool, double, DType, Combine, int64_t, Dims, std::string, Size, Shape>;
/// Of an attribute that holds a Size or an int64_t.
Size as_size(const AttributeValue& value);
/// Of one that holds a Shape or Dims.
Shape as_sizes(const AttributeValue& value);

/// By the name in the AttributeSpec.
using AttributeValues = std::map<std::string_view, AttributeValue>;

struct AttributeSpec {
  std::string_view name;
  AttributeKind kind = AttributeKind::Flag;
  bool required = true;
  /// Absent also where the default depends on the operands.
  std::optional<AttributeValue> fallback;
};

inline AttributeSpec defaulted(std::string_view name, AttributeKind kind,
                               std::optional<AttributeValue> fallback = {}) {
  return {name, kind, false, std::move(fallback)};
}

/// What a lowering returns: one value, or several.
struct Results {
  Results(Value value) : values{value} {}
  Results(std::vector<Value> several) : values(std::move(several)) {}
  std::vector<Value> values;
};

struct OpSpec {
  std::string_view name;
  Domain domain = Domain::Any;
  std::vector<OperandSpec> operands;
  std::vector<AttributeSpec> attributes;
  /// Checks shapes and attribute values, and adds the primitives. The number and dtypes of the
  /// operands, and the presence of required attributes, are already checked.
  std::function<Results(const Call&)> lower;
};

using OpTable = std::map<std::string_view, OpSpec>;

const OpTable& op_table();
/// Fails if there is none, naming the nearest.
const OpSpec& find_op(std::string_view name);

// The table's parts, each beside its lowerings.
std::vector<OpSpec> elementwise_ops();
std::vector<OpSpec> view_ops();
std::vector<OpSpec> indexing_ops();
std::vector<OpSpec> reduction_ops();
std::vector<OpSpec> contraction_ops();
std::vector<OpSpec> attention_ops();
std::vector<OpSpec> random_ops();
std::vector<OpSpec> size_ops();
std::vector<OpSpec> check_ops();

}  // namespace detc
