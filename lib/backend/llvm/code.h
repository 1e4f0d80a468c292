#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "target/target.h"
#include "tensor/dtype.h"

namespace llvm {
class Value;
}

// A thin typed layer over LLVM's IR builder, so that kernel code reads like a kernel and few files
// include LLVM. Everything here appends to the function that `Module::define` is building on this
// thread. Float operations are exact IEEE ones: nothing is reassociated or contracted.
namespace detc {

/// A scalar or a vector. A `bool` is one bit. A half is held as its bits, and takes only
/// `convert`, `bitcast`, `select`, lane shuffles, loads and stores.
class Reg {
 public:
  Reg() = default;
  Reg(llvm::Value* value, DType dtype) : value_(value), dtype_(dtype) {}

  llvm::Value* value() const { return value_; }
  DType dtype() const { return dtype_; }
  int width() const;
  bool defined() const { return value_ != nullptr; }

 private:
  llvm::Value* value_ = nullptr;
  DType dtype_ = DType::Bool;
};

Reg constant_bits(DType dtype, uint64_t bits);
/// A number as a scalar of any dtype but a half.
template <class T>
  requires std::is_arithmetic_v<T>
Reg constant(DType dtype, T number) {
  if (dtype == DType::F64)
    return constant_bits(dtype, __builtin_bit_cast(uint64_t, double(number)));
  if (dtype == DType::F32) return constant_bits(dtype, __builtin_bit_cast(uint32_t, float(number)));
  return constant_bits(dtype, static_cast<uint64_t>(number));
}

// Operands have one dtype, and a scalar beside a vector is repeated. Integers wrap. The dtype
// decides between signed and unsigned. Dividing an integer by zero, or shifting by the width or
// more, is undefined. A comparison with NaN is false, except for `!=`.
#define DETC_BINARY_OPERATOR(symbol)                                    \
  Reg operator symbol(Reg a, Reg b);                                    \
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> \
  Reg operator symbol(Reg a, T b) {                                     \
    return operator symbol(a, constant(a.dtype(), b));                  \
  }                                                                     \
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> \
  Reg operator symbol(T a, Reg b) {                                     \
    return operator symbol(constant(b.dtype(), a), b);                  \
  }
DETC_BINARY_OPERATOR(+)
DETC_BINARY_OPERATOR(-)
DETC_BINARY_OPERATOR(*)
DETC_BINARY_OPERATOR(/)
DETC_BINARY_OPERATOR(%)
DETC_BINARY_OPERATOR(&)
DETC_BINARY_OPERATOR(|)
DETC_BINARY_OPERATOR(^)
DETC_BINARY_OPERATOR(<<)
DETC_BINARY_OPERATOR(>>)
DETC_BINARY_OPERATOR(==)
DETC_BINARY_OPERATOR(!=)
DETC_BINARY_OPERATOR(<)
DETC_BINARY_OPERATOR(<=)
DETC_BINARY_OPERATOR(>)
DETC_BINARY_OPERATOR(>=)
#undef DETC_BINARY_OPERATOR

Reg operator-(Reg x);
/// Bitwise, so also the negation of a `bool`.
Reg operator~(Reg x);

Reg select(Reg condition, Reg a, Reg b);
/// On floats, NaN if either is NaN, and -0 is below +0.
Reg minimum(Reg a, Reg b);
Reg maximum(Reg a, Reg b);
Reg abs(Reg x);
Reg fma(Reg a, Reg b, Reg c);
Reg sqrt(Reg x);
Reg floor(Reg x);
Reg ceil(Reg x);
Reg trunc(Reg x);
Reg round_even(Reg x);
Reg copysign(Reg magnitude, Reg sign);
Reg count_ones(Reg x);
/// The graph's `convert`, except that a NaN's payload is unspecified.
Reg convert(Reg x, DType dtype);
Reg bitcast(Reg x, DType dtype);
/// The same bytes, in as many lanes of `dtype` as they fill.
Reg relane(Reg x, DType dtype);
inline Reg as_unsigned(Reg x) { return bitcast(x, unsigned_of_size(size_of(x.dtype()))); }
/// The integer `x`, with all that the optimiser knows of it forgotten.
Reg opaque(Reg x);

// Lanes of a vector.

Reg splat(Reg x, int width);
/// 0, 1, ..., width - 1.
Reg lane_numbers(DType dtype, int width);
/// Any lane of a scalar is that scalar.
Reg lane(Reg x, int index);
Reg from_lanes(const std::vector<Reg>& scalars);
/// Picks lanes from a's followed by b's. Both have one width.
Reg pick_lanes(Reg a, Reg b, const std::vector<int>& lanes);
Reg sub_lanes(Reg x, int first, int count);
/// A scalar: whether any lane is true.
Reg any(Reg condition);

// Memory. In memory a `bool` is a byte. An undefined `mask` means all lanes.

class Pointer {
 public:
  Pointer() = default;
  Pointer(llvm::Value* value, DType dtype) : value_(value), dtype_(dtype) {}

  llvm::Value* value() const { return value_; }
  DType dtype() const { return dtype_; }
  Pointer as(DType dtype) const { return {value_, dtype}; }
  /// Offsets are in elements, and may lead outside the buffer as long as no access does.
  Pointer operator+(Reg offset) const;
  Pointer operator+(int64_t offset) const;

 private:
  llvm::Value* value_ = nullptr;
  DType dtype_ = DType::U8;
};

Pointer select(Reg condition, Pointer a, Pointer b);
/// `width` adjacent elements. On a GPU the address must be a multiple of their size, up to 16.
Reg load(Pointer address, int width = 1);
void store(Pointer address, Reg value);
/// CPUs only. Lanes that are masked off touch no memory, and load as zero.
Reg load_masked(Pointer address, Reg mask);
void store_masked(Pointer address, Reg value, Reg mask);
/// One element per lane. A lane that is masked off may load element 0 instead.
Reg gather(Pointer base, Reg offsets, Reg mask = {});
void scatter(Pointer base, Reg offsets, Reg value, Reg mask = {});
/// A read-only array in the module, made once per name.
Pointer table(const std::string& name, DType dtype, const std::vector<uint64_t>& bits);
/// CPUs only: asks for the cache lines of `count` elements that will soon be read. Any address is
/// harmless.
void prefetch(Pointer first, int64_t count = 1, int cache_level = 2);

// Control flow. Conditions are scalars.

/// A mutable register, which carries a value out of a loop or a branch.
class Variable {
 public:
  explicit Variable(Reg initial);
  Reg get() const;
  void set(Reg value) const;

 private:
  llvm::Value* slot_;
  DType dtype_;
  int width_;
};

using Body = std::function<void()>;
void if_then(Reg condition, const Body& then, const Body& otherwise = {});
/// As `if_then`, laid out for a condition that is almost never true.
void if_rarely(Reg condition, const Body& then);
void while_loop(const std::function<Reg()>& condition, const Body& body);
/// The counter has the dtype of `first` and `last`. Loops are never unrolled for you.
void for_range(Reg first, Reg last, const std::function<void(Reg)>& body, int64_t step = 1);

/// Emits `body`, which has no control flow and reads only constants and the kernel's sizes, at the
/// start of the function, so that all of it may use the result.
Reg at_entry(const std::function<Reg()>& body);

/// `choices[index]`, found by branching. The choices have one length.
std::vector<Pointer> choose(Reg index, const std::vector<std::vector<Pointer>>& choices);

/// Calls a function that is defined once per module and name, by `body`, and is never inlined.
/// `body` sees only its arguments.
Reg outlined(const std::string& name, const std::vector<Reg>& arguments, DType result,
             const std::function<Reg(const std::vector<Reg>&)>& body);

/// That of the module.
const Target& current_target();

}  // namespace detc
