#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/ir/value_type.h"

namespace detc {

struct Atom;

/// An integer expression that names an element: a constant plus multiples of atoms. It is kept
/// simplified, using the atoms' ranges, so that views cancel and contiguous accesses look it.
/// The constant, the multiples, the divisors and the ranges are sizes, which a run may choose.
class Index {
 public:
  struct Term {
    std::shared_ptr<const Atom> atom;
    Size coefficient;
  };

  Index(int64_t constant = 0) : constant_(constant) {}
  Index(Size constant) : constant_(std::move(constant)) {}
  explicit Index(Term term) : terms_{std::move(term)} {}
  /// Takes each value in [0, extent).
  static Index variable(int id, const Size& extent);
  /// A number in [0, extent) that the kernel's expression `id` computes.
  static Index data(int id, const Size& extent);

  const Size& constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  /// Whether it is the same for all elements. It may still depend on sizes.
  bool is_constant() const { return terms_.empty(); }
  /// Inclusive bounds, at the sizes of a run and at any sizes.
  Size lowest() const;
  Size highest() const;
  int64_t low() const { return lowest().low(); }
  int64_t high() const { return highest().high(); }
  /// The number of atoms, nested ones included.
  int64_t size() const;
  /// Whether it and all of its parts are `i32` values.
  bool fits_32_bits() const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(Index a, const Size& factor);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  /// Rounds down. The divisor is positive wherever the result matters.
  friend Index operator/(const Index& a, const Size& divisor);
  friend Index operator%(const Index& a, const Size& divisor);
  friend std::strong_ordering operator<=>(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return std::is_eq(a <=> b); }

 private:
  Size constant_;
  std::vector<Term> terms_;  // Sorted by atom.
};

/// A part of an index that is not a sum.
struct Atom {
  enum class Kind : uint8_t {
    Variable,   ///< The variable `id`.
    Data,       ///< What the kernel's expression `id` computes.
    Quotient,   ///< inner / divisor. `inner` is never negative.
    Remainder,  ///< inner % divisor, likewise.
    Assumed,    ///< `inner`, which only matters where it lies in [0, high].
  };
  Kind kind;
  int id = 0;
  Size divisor;
  Index inner;
  /// It lies in [0, high].
  Size high;
  /// See `Index::size`.
  int64_t size = 1;
};

/// The condition 0 <= index < extent.
struct Bound {
  Index index;
  Size extent;

  /// Its value, if the index's range settles it.
  std::optional<bool> known() const;
};

/// The condition a == b.
inline Bound equals(const Index& a, const Index& b) { return {a - b, 1}; }

/// `bound.index`, for use only where the bound holds.
Index assume(const Bound& bound);
/// What must hold for `index` to lie within its range.
std::vector<Bound> assumptions(const Index& index);

/// Calls `visit` on every atom, nested ones included.
void for_each_atom(const Index& index, const std::function<void(const Atom&)>& visit);
/// Calls `visit` on every size that it is made of.
void for_each_size(const Index& index, const std::function<void(const Size&)>& visit);
/// Replaces each variable by `values[id]`, and drops assumptions. Data is renumbered by `data_ids`,
/// unless that is empty.
Index substitute(const Index& index, const std::vector<Index>& values,
                 const std::vector<int>& data_ids = {});

/// One index per axis.
using Position = std::vector<Index>;
/// Between a position and its row-major number.
Position unflatten(const Index& flat, const Shape& shape);
Index flatten(const Position& position, const Shape& shape);

std::string to_string(const Index& index);

}  // namespace detc
