#include "frontend/json/inputs.h"

#include <cmath>

#include "frontend/ir/scalar.h"
#include "frontend/ops/limits.h"
#include "tensor/element.h"

namespace detc {
namespace {

constexpr const char* kEmptyRange = " is empty: it includes low and excludes high";

/// A range's end, if it is a whole number that a formula can hold.
std::optional<Size> read_end(const Json& end, DimTable& dims) {
  if (end.as<std::string>() != nullptr) return dims.read_size(end, "range");
  const long double number = read_number(end, "range");
  if (std::trunc(number) != number || std::fabs(number) > kMaxElements) return std::nullopt;
  return static_cast<int64_t>(number);
}

void check_fixed_range(const ValueRange& range, DType dtype) {
  const std::string text = cat("the range [", Literal{range.low}, ", ", Literal{range.high}, ')');
  if (range.low >= range.high) fail(text, kEmptyRange);
  if (is_float(dtype)) return;
  if (std::trunc(range.low) != range.low || std::trunc(range.high) != range.high) {
    fail(text, " needs whole numbers for ", dtype);
  }
  if (range.high <= integer_value(lowest_integer(dtype), dtype) ||
      range.low > integer_value(highest_integer(dtype), dtype)) {
    fail(text, " holds no ", dtype);
  }
}

/// Only an input with no elements may have a range with no values.
void require_values(Builder& builder, const ValueType& type, const Size& low, const Size& high) {
  const auto reason = [&](const auto&... fault) {
    return [=] { return cat("the range [", low, ", ", high, ')', fault...); };
  };
  builder.require(low + has_elements(type.shape) <= high, reason(std::string(kEmptyRange)));
  if (is_float(type.dtype)) return;
  const auto [lowest, highest] = sizes_held_by(type.dtype);
  if (surely(low >= lowest) && surely(low <= highest)) return;
  builder.require(min(high - low, 1) <= max(min(high, highest + 1) - max(low, lowest), 0),
                  reason(cat(" holds no ", type.dtype)));
}

void read_range(const Json& json, const ValueType& type, Builder& builder, DimTable& dims,
                InputSpec& input) {
  const Json::List& ends = read_list(json, "range");
  if (ends.size() != 2) fail("\"range\" needs two numbers, low and high, not ", ends.size());
  const std::optional<Size> low = read_end(ends[0], dims), high = read_end(ends[1], dims);
  if (low && high) {
    require_values(builder, type, *low, *high);
    if (!maybe(*low < *high)) return;
    input.range = {static_cast<long double>(low->low()), static_cast<long double>(high->high())};
    if (!low->is_fixed() || !high->is_fixed()) {
      input.range_formulas = {low->formula(), high->formula()};
    }
    return;
  }
  const ValueRange range{low ? low->fixed() : read_number(ends[0], "range"),
                         high ? high->fixed() : read_number(ends[1], "range")};
  if (range.low == range.high && is_empty(type.shape)) return;
  check_fixed_range(range, type.dtype);
  input.range = range;
}

/// `fixed_tensor` has only held the elements to the widest range.
void require_in_range(Builder& builder, const Tensor& tensor, const FormulaRange& range) {
  if (tensor.type().elements() == 0) return;
  long double least = INFINITY, most = -INFINITY;
  for (int64_t i = 0; i < tensor.type().elements(); ++i) {
    least = std::min(least, value_at(tensor, i));
    most = std::max(most, value_at(tensor, i));
  }
  const DimChoices dims{.ranges = builder.ranges()};
  const auto reason = [&] {
    return cat("the value of --fix is outside the input's range [", range.low, ", ", range.high,
               ')');
  };
  builder.require(Size::of(range.low, dims) <= static_cast<int64_t>(std::floor(least)), reason);
  builder.require(Size::of(range.high, dims) > static_cast<int64_t>(std::floor(most)), reason);
}

}  // namespace

InputSpec read_input_spec(const Json& json, Builder& builder, DimTable& dims) {
  check_keys(json, "an input", {"name", "dtype", "shape", "range"});
  const std::string& name = read_name(required(json, "name"), "name");
  builder.set_names({name});
  const ValueType type{read_dtype(required(json, "dtype")),
                       dims.read_shape(required(json, "shape"))};
  InputSpec input{.name = name, .type = type.high(), .sizes = type.formulas()};
  if (const Json* range = json.find("range")) read_range(*range, type, builder, dims, input);
  return input;
}

Value fixed_input(const FixedValue& value, const InputSpec& input, Builder& builder) {
  const Tensor tensor = fixed_tensor(value, input);
  if (input.range_formulas) require_in_range(builder, tensor, *input.range_formulas);
  const ValueType type = type_of(input, builder.ranges());
  return type == tensor.type() ? builder.constant(tensor) : builder.splat(type, tensor.bits(0));
}

}  // namespace detc
