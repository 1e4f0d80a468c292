#include <cfloat>
#include <cmath>

#include "frontend/ir/scalar.h"
#include "frontend/onnx/draft/narrow.h"
#include "frontend/onnx/ops/table.h"

namespace detc::onnx {
namespace {

OnnxOp unary(std::string_view name, std::string_view op) {
  return {name, 1, "", [op](const Site& site) { return emit(op, {site[0]}); }};
}

/// Before opset 7, "axis" tells with which axis of the first input the second begins.
Term second_operand(const Site& site) {
  if (!site.has("axis") || site[1].elements() == 1) return site[1];
  const int64_t after = site[0].rank() - site.axis(site[0].rank()) - site[1].rank();
  if (after < 0) fail(site[1].type(), " does not fit ", site[0].type(), " from \"axis\" on");
  return reshape(site[1], joined(site[1].shape(), Shape(after, 1)));
}

OnnxOp binary(std::string_view name, std::function<Term(Term, Term)> function) {
  const auto lowering = [function = std::move(function)](const Site& site) {
    return function(site[0], second_operand(site));
  };
  return {name, 2, "", lowering, {}, 1, "axis broadcast"};
}

OnnxOp binary(std::string_view name, std::string_view op) {
  return binary(name, [op](Term a, Term b) { return emit(op, {a, b}); });
}

/// The inputs, combined from left to right.
Term fold(const Site& site, std::string_view op, Term (*prepare)(Term)) {
  Term result = prepare(site[0]);
  for (size_t i = 1; i < site.inputs().size(); ++i) result = emit(op, {result, prepare(site[i])});
  return result;
}

OnnxOp extreme(std::string_view name, std::string_view op) {
  return {name, kAnyNumber, "",
          [op](const Site& site) { return fold(site, op, [](Term x) { return x; }); }};
}

Outputs lower_sum(const Site& site) { return cast(fold(site, "add", wide), site[0].dtype()); }

Outputs lower_mean(const Site& site) {
  return cast(fold(site, "add", wide) / site.inputs().size(), site[0].dtype());
}

Outputs lower_mod(const Site& site) {
  return site.flag("fmod") ? emit("rem", {site[0], site[1]}) : modulo(site[0], site[1]);
}

DType dtype_of_power(DType base, DType exponent) {
  if (base == exponent) return base;
  if (is_integer(base)) return is_float(exponent) ? DType::F64 : DType::I64;
  return exponent == DType::F64 ? DType::F64 : compute_dtype(base);
}

/// Whether an odd exponent may be even once it is a float.
bool may_lose_parity(Term exponent) {
  constexpr double kFirstGap = 0x1p24;
  if (!is_integer(exponent.dtype()) || size_of(exponent.dtype()) < 4) return false;
  const std::optional<Tensor> known =
      exponent.elements() == 1 ? exponent.draft().peek(exponent) : std::nullopt;
  return !known || std::abs(number_of(known->bits(0), exponent.dtype())) > kFirstGap;
}

Term power(Term base, Term exponent) {
  const DType dtype = dtype_of_power(base.dtype(), exponent.dtype());
  const Term x = cast(base, dtype);
  const Term y = emit("pow", {x, cast(exponent, dtype)});
  if (!is_float(dtype) || !may_lose_parity(exponent)) return cast(y, base.dtype());
  // The reciprocal of -0 is negative too.
  const Term negative = ne(emit("and", {exponent, 1}), 0) & (lt(x, 0) | lt(1 / x, 0));
  return cast(select(negative, -abs(y), y), base.dtype());
}

Outputs lower_shift(const Site& site) {
  site.get<std::string>("direction");
  const bool left = site.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return emit(left ? "shl" : "shr", {site[0], site[1]});
}

/// What a missing bound stands for, if that is finite.
std::optional<double> default_bound(const Site& site, DType dtype) {
  if (!is_float(dtype) || site.opset() < 6) return std::nullopt;
  // Up to opset 10 the default is that of an `f32` attribute.
  if (site.opset() < 11) return is_half(dtype) ? std::nullopt : std::optional<double>(FLT_MAX);
  return number_of(bits_of(INFINITY, dtype) - 1, dtype);
}

Outputs lower_clip(const Site& site) {
  Term x = site[0];
  const std::optional<double> largest = default_bound(site, x.dtype());
  if (site.has("min")) x = maximum(x, site.real("min", 0));
  if (site.has_input(1)) x = maximum(x, as_scalar(site[1]));
  if (largest && !site.has("min") && !site.has_input(1)) x = select(lt(x, -*largest), -*largest, x);
  if (site.has("max")) x = minimum(x, site.real("max", 0));
  if (site.has_input(2)) x = minimum(x, as_scalar(site[2]));
  if (largest && !site.has("max") && !site.has_input(2)) x = select(gt(x, *largest), *largest, x);
  return x;
}

Outputs lower_is_inf(const Site& site) {
  const Term x = site[0];
  const bool above = site.flag("detect_positive", true);
  const bool below = site.flag("detect_negative", true);
  if (!above && !below) return filled(site.draft(), {DType::Bool, x.shape()}, 0);
  return above && below ? eq(abs(x), INFINITY) : eq(x, above ? INFINITY : -INFINITY);
}

Outputs lower_bitcast(const Site& site) {
  const auto as_bytes = [](DType dtype) { return dtype == DType::Bool ? DType::U8 : dtype; };
  const ElementType type = element_type_of_code(site.integer("to"));
  if (type.narrow_bits != element_type(site[0]).narrow_bits) {
    fail("it needs equal widths, and has ", element_type(site[0]), " and ", type);
  }
  if (type.narrow_bits != 0) return cast(site[0], type);
  const DType to = type.dtype;
  const Term x = cast(site[0], as_bytes(site[0].dtype()));
  return cast(emit("bitcast", {x}, {{"dtype", as_bytes(to)}}), to);
}

}  // namespace

std::vector<OnnxOp> arithmetic_ops() {
  // "saturate" and "round_mode" concern only the 8-bit floats.
  return {
      unary("Abs", "abs"),
      unary("BitwiseNot", "not"),
      unary("Ceil", "ceil"),
      unary("Cos", "cos"),
      unary("Erf", "erf"),
      unary("Exp", "exp"),
      unary("Expm1", "expm1"),
      unary("Floor", "floor"),
      unary("Log", "log"),
      unary("Log1p", "log1p"),
      unary("Neg", "neg"),
      unary("Not", "not"),
      unary("Relu", "relu"),
      unary("Round", "round"),
      unary("Sigmoid", "sigmoid"),
      unary("Sign", "sign"),
      unary("Sin", "sin"),
      unary("Sqrt", "sqrt"),
      unary("Tanh", "tanh"),
      binary("Add", "add"),
      binary("And", "and"),
      binary("BitwiseAnd", "and"),
      binary("BitwiseOr", "or"),
      binary("BitwiseXor", "xor"),
      binary("Div", "div"),
      binary("Equal", "eq"),
      binary("Greater", "gt"),
      binary("GreaterOrEqual", "ge"),
      binary("Less", "lt"),
      binary("LessOrEqual", "le"),
      binary("Mul", "mul"),
      binary("Or", "or"),
      binary("Sub", "sub"),
      binary("Xor", "xor"),
      extreme("Max", "maximum"),
      extreme("Min", "minimum"),
      {"Sum", kAnyNumber, "", lower_sum},
      {"Mean", kAnyNumber, "", lower_mean},
      {"Mod", 2, "fmod", lower_mod},
      binary("Pow", power),
      {"BitShift", 2, "direction", lower_shift},
      {"Clip", 3, "min max", lower_clip},
      {"IsInf", 1, "detect_positive detect_negative", lower_is_inf},
      {"IsNaN", 1, "", [](const Site& site) { return ne(site[0], site[0]); }},
      {"Reciprocal", 1, "", [](const Site& site) { return 1 / site[0]; }},
      {"Where", 3, "", [](const Site& site) { return select(site[0], site[1], site[2]); }},
      {"BitCast", 1, "to", lower_bitcast},
      {"Cast", 1, "to saturate round_mode",
       [](const Site& site) { return cast(site[0], element_type_of_code(site.integer("to"))); }},
      {"CastLike", 2, "saturate round_mode",
       [](const Site& site) { return cast(site[0], element_type(site[1])); }},
  };
}

}  // namespace detc::onnx
