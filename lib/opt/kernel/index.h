#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace detc {

struct Atom;

/// An integer expression that names an element: a constant plus multiples of atoms. It is kept
/// simplified, using the atoms' ranges, so that views cancel and contiguous accesses look it.
class Index {
 public:
  struct Term {
    std::shared_ptr<const Atom> atom;
    int64_t coefficient;
  };

  Index(int64_t constant = 0) : constant_(constant) {}
  explicit Index(Term term) : terms_{std::move(term)} {}
  /// Takes each value in [0, extent).
  static Index variable(int id, int64_t extent);
  /// A number in [0, extent) that the kernel's expression `id` computes.
  static Index data(int id, int64_t extent);

  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  bool is_constant() const { return terms_.empty(); }
  /// Inclusive bounds.
  int64_t low() const;
  int64_t high() const;
  /// The number of atoms, nested ones included.
  int64_t size() const;
  /// Whether it and all of its parts are `i32` values.
  bool fits_32_bits() const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(Index a, int64_t factor);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  /// Rounds down. The divisor is positive.
  friend Index operator/(const Index& a, int64_t divisor);
  friend Index operator%(const Index& a, int64_t divisor);
  friend std::strong_ordering operator<=>(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return std::is_eq(a <=> b); }

 private:
  int64_t constant_ = 0;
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
  int64_t divisor = 0;
  Index inner;
  /// Inclusive bounds.
  int64_t low = 0, high = 0;
  /// See `Index::size`.
  int64_t size = 1;
};

/// The condition 0 <= index < extent.
struct Bound {
  Index index;
  int64_t extent;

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
/// Replaces each variable by `values[id]`, and drops assumptions. Data is renumbered by `data_ids`,
/// unless that is empty.
Index substitute(const Index& index, const std::vector<Index>& values,
                 const std::vector<int>& data_ids = {});

/// One index per axis.
using Position = std::vector<Index>;
/// Between a position and its row-major number.
Position unflatten(const Index& flat, const Dims& shape);
Index flatten(const Position& position, const Dims& shape);

std::string to_string(const Index& index);

}  // namespace detc
