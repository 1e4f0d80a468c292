#include "frontend/ir/op.h"

#include <cmath>
#include <iterator>

#include "frontend/ir/scalar.h"
#include "support/error.h"

namespace detc {
namespace {

// clang-format off
constexpr const char* kOpNames[] = {
    "input", "constant", "size", "iota", "philox", "measure", "carried", "final", "stacked", "joined",
    "neg", "abs", "sign", "floor", "ceil", "round", "trunc", "sqrt", "is_finite", "not", "normal",
    "rsqrt", "exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf", "sin", "cos", "pow", "rem",
    "add", "sub", "mul", "div", "minimum", "maximum", "and", "or", "xor", "shl", "shr",
    "eq", "ne", "lt", "le", "gt", "ge", "fma", "select", "convert", "bitcast",
    "reshape", "transpose", "broadcast", "slice", "reverse", "window", "concat", "pad", "check",
    "gather", "dynamic_update_slice",
    "reduce", "dot", "byte_dot", "block_dot", "attention", "scan", "argmin", "argmax", "argsort",
    "top_k", "scatter", "row_scatter"};
// clang-format on
static_assert(std::size(kOpNames) == static_cast<size_t>(Op::RowScatter) + 1);

constexpr const char* kCombineNames[] = {"add", "mul", "min", "max", "set", "moments"};

}  // namespace

Op op_of(Combine combine) {
  switch (combine) {
    case Combine::Add: return Op::Add;
    case Combine::Mul: return Op::Mul;
    case Combine::Min: return Op::Minimum;
    case Combine::Max: return Op::Maximum;
    default: DETC_UNREACHABLE();
  }
}

uint64_t identity_bits(Combine combine, DType dtype) {
  switch (combine) {
    case Combine::Add:
    case Combine::Moments: return 0;
    case Combine::Mul: return bits_of(1, dtype);
    case Combine::Min: return is_float(dtype) ? bits_of(INFINITY, dtype) : highest_integer(dtype);
    case Combine::Max: return is_float(dtype) ? bits_of(-INFINITY, dtype) : lowest_integer(dtype);
    default: DETC_UNREACHABLE();
  }
}

std::string to_string(Op op) { return kOpNames[static_cast<int>(op)]; }
std::string to_string(Combine combine) { return kCombineNames[static_cast<int>(combine)]; }

}  // namespace detc
