#include "opt/kernel/index.h"

#include <algorithm>
#include <limits>

#include "frontend/ir/polynomial.h"
#include "support/error.h"

namespace detc {
namespace {

using Kind = Atom::Kind;
using Term = Index::Term;

Index index_of(Atom atom) {
  if (atom.high == 0) return 0;
  atom.size = atom.inner.size() + 1;
  return Index({std::make_shared<const Atom>(std::move(atom)), 1});
}

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  auto order = std::tie(a.kind, a.id) <=> std::tie(b.kind, b.id);
  if (std::is_eq(order)) order = compare(a.divisor, b.divisor);
  if (std::is_eq(order)) order = compare(a.high, b.high);
  return std::is_eq(order) ? a.inner <=> b.inner : order;
}

/// index = factor * multiple + rest.
struct Division {
  Size factor;
  Index multiple, rest;
};

/// How many times to take `factor` from `low` so that what is left is not negative: as many as can
/// be without a quotient that the run must compute.
Size periods_in(const Size& low, const Size& factor) {
  if (low.is_fixed() && factor.is_fixed()) return low / factor;
  const Size whole = divide_polynomials(low, factor).quotient;
  for (const Size& periods : {whole, whole - 1}) {
    // The factor counts as at least 1.
    const Size left = low - periods * factor;
    if (surely(left >= 0) || left == factor - 1) return periods;
  }
  return surely(low >= 0) ? 0 : low / factor;
}

/// Moves into the multiple whatever `factor` divides.
Division divide_terms(const Index& index, const Size& factor) {
  Division result{factor, 0, index.constant()};
  for (const auto& [atom, coefficient] : index.terms()) {
    if (const std::optional<Size> quotient = exact_quotient(coefficient, factor)) {
      result.multiple = result.multiple + Index({atom, *quotient});
    } else {
      result.rest = result.rest + Index({atom, coefficient});
    }
  }
  const Size periods = periods_in(result.rest.lowest(), factor);
  result.multiple = result.multiple + periods;
  result.rest = result.rest - periods * factor;
  return result;
}

bool is_below(const Index& index, const Size& limit) { return surely(index.highest() < limit); }

/// Finds the largest factor of `divisor` that leaves a rest too small to carry:
/// (8a + b) / 32 is a / 4 when b < 8.
std::optional<Division> split_low_digits(const Index& index, const Size& divisor) {
  std::optional<Division> best;
  for (const Term& term : index.terms()) {
    const Size factor = gcd(term.coefficient, divisor);
    if (factor.high() <= (best ? best->factor.high() : 1)) continue;
    Division division = divide_terms(index, factor);
    if (is_below(division.rest, factor)) best = std::move(division);
  }
  return best;
}

bool fits_i32(const Size& size) {
  constexpr int64_t kMax = std::numeric_limits<int32_t>::max();
  return size.low() >= -kMax && size.high() <= kMax;
}

const Atom* sole_atom(const Index& index, Kind kind) {
  if (index.terms().size() != 1) return nullptr;
  const auto& [atom, coefficient] = index.terms()[0];
  return coefficient == 1 && atom->kind == kind ? atom.get() : nullptr;
}

/// Whether `sum` has all the terms of `part`.
bool has_terms(const Index& sum, const Index& part) {
  return !part.is_constant() &&
         (sum - part).terms().size() + part.terms().size() == sum.terms().size();
}

/// Undoes one `unflatten`: c * (a / c) + a % c is a, and c * (a / c % d) + a % c is a % (c * d).
std::optional<Index> join_digits(const Index& sum) {
  for (const Term& low : sum.terms()) {
    if (low.atom->kind != Kind::Remainder) continue;
    const Index& whole = low.atom->inner;
    const Size& base = low.atom->divisor;
    const Size weight = low.coefficient * base;
    const Index quotient = whole / base;
    if (has_terms(sum, quotient * weight)) {
      return sum - Index(low) - quotient * weight + whole * low.coefficient;
    }
    for (const Term& high : sum.terms()) {
      if (high.atom->kind != Kind::Remainder || high.coefficient != weight) continue;
      if (quotient % high.atom->divisor != Index({high.atom, 1})) continue;
      return sum - Index(low) - Index(high) + whole % (base * high.atom->divisor) * low.coefficient;
    }
  }
  return std::nullopt;
}

}  // namespace

Index Index::variable(int id, const Size& extent) {
  return index_of({.kind = Kind::Variable, .id = id, .high = extent - 1});
}

Index Index::data(int id, const Size& extent) {
  return index_of({.kind = Kind::Data, .id = id, .high = extent - 1});
}

Size Index::lowest() const {
  Size sum = constant_;
  for (const auto& [atom, factor] : terms_) {
    if (factor.low() < 0) sum += min(factor, 0) * atom->high;
  }
  return sum;
}

Size Index::highest() const {
  Size sum = constant_;
  for (const auto& [atom, factor] : terms_) {
    sum += (factor.low() >= 0 ? factor : max(factor, 0)) * atom->high;
  }
  return sum;
}

int64_t Index::size() const {
  int64_t sum = 0;
  for (const Term& term : terms_) sum += term.atom->size;
  return sum;
}

bool Index::fits_32_bits() const {
  return fits_i32(lowest()) && fits_i32(highest()) &&
         std::ranges::all_of(terms_, [](const Term& term) {
           const Atom& atom = *term.atom;
           return fits_i32(atom.high) && fits_i32(atom.divisor) && atom.inner.fits_32_bits();
         });
}

Index operator+(const Index& a, const Index& b) {
  Index sum(a.constant_ + b.constant_);
  sum.terms_.reserve(a.terms_.size() + b.terms_.size());
  auto left = a.terms_.begin();
  for (const Term& right : b.terms_) {
    while (left != a.terms_.end() && std::is_lt(compare(*left->atom, *right.atom))) {
      sum.terms_.push_back(*left++);
    }
    Size coefficient = right.coefficient;
    if (left != a.terms_.end() && std::is_eq(compare(*left->atom, *right.atom))) {
      coefficient += left++->coefficient;
    }
    if (coefficient != 0) sum.terms_.push_back({right.atom, coefficient});
  }
  sum.terms_.insert(sum.terms_.end(), left, a.terms_.end());
  return sum;
}

Index operator*(Index a, const Size& factor) {
  if (factor == 0) return 0;
  a.constant_ *= factor;
  for (Term& term : a.terms_) term.coefficient *= factor;
  return a;
}

Index operator/(const Index& a, const Size& divisor) {
  DETC_ASSERT(divisor.high() > 0);
  if (divisor == 1) return a;
  const auto [factor, whole, rest] = divide_terms(a, divisor);
  if (is_below(rest, divisor)) return whole;
  if (const auto digits = split_low_digits(rest, divisor)) {
    return whole + digits->multiple / (divisor / digits->factor);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Quotient)) {
    return whole + (inner->inner + rest.constant() * inner->divisor) / (inner->divisor * divisor);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Remainder);
      inner != nullptr && rest.constant() == 0 && divides(divisor, inner->divisor)) {
    return whole + inner->inner / divisor % (inner->divisor / divisor);
  }
  return whole + index_of({.kind = Kind::Quotient,
                           .divisor = divisor,
                           .inner = rest,
                           .high = rest.highest() / divisor});
}

Index operator%(const Index& a, const Size& divisor) {
  DETC_ASSERT(divisor.high() > 0);
  Index rest = divide_terms(a, divisor).rest;
  if (is_below(rest, divisor)) return rest;
  if (const auto digits = split_low_digits(rest, divisor)) {
    return digits->multiple % (divisor / digits->factor) * digits->factor + digits->rest;
  }
  if (const Atom* inner = sole_atom(rest, Kind::Remainder);
      inner != nullptr && divides(divisor, inner->divisor)) {
    return (inner->inner + rest.constant()) % divisor;
  }
  return index_of(
      {.kind = Kind::Remainder, .divisor = divisor, .inner = std::move(rest), .high = divisor - 1});
}

std::strong_ordering operator<=>(const Index& a, const Index& b) {
  if (a.constant_ != b.constant_) return compare(a.constant_, b.constant_);
  return std::lexicographical_compare_three_way(a.terms_.begin(), a.terms_.end(), b.terms_.begin(),
                                                b.terms_.end(), [](const Term& x, const Term& y) {
                                                  return x.coefficient != y.coefficient
                                                             ? compare(x.coefficient, y.coefficient)
                                                             : compare(*x.atom, *y.atom);
                                                });
}

std::optional<bool> Bound::known() const {
  const Size lowest = index.lowest(), highest = index.highest();
  if (extent.high() <= 0 || highest.high() < 0 || surely(lowest >= extent)) return false;
  if (lowest.low() >= 0 && surely(highest < extent)) return true;
  return std::nullopt;
}

Index assume(const Bound& bound) {
  if (bound.known().value_or(false)) return bound.index;
  return index_of({.kind = Kind::Assumed, .inner = bound.index, .high = bound.extent - 1});
}

std::vector<Bound> assumptions(const Index& index) {
  std::vector<Bound> bounds;
  for (const auto& [atom, coefficient] : index.terms()) {
    if (atom->kind == Kind::Assumed) {
      bounds.push_back({atom->inner, atom->high + 1});
    } else {
      std::ranges::move(assumptions(atom->inner), std::back_inserter(bounds));
    }
  }
  return bounds;
}

void for_each_atom(const Index& index, const std::function<void(const Atom&)>& visit) {
  for (const Term& term : index.terms()) {
    visit(*term.atom);
    for_each_atom(term.atom->inner, visit);
  }
}

void for_each_size(const Index& index, const std::function<void(const Size&)>& visit) {
  visit(index.constant());
  for (const auto& [atom, coefficient] : index.terms()) {
    visit(coefficient);
    visit(atom->divisor);
    visit(atom->high);
    for_each_size(atom->inner, visit);
  }
}

Index substitute(const Index& index, const std::vector<Index>& values,
                 const std::vector<int>& data_ids) {
  const auto replace = [&](const std::shared_ptr<const Atom>& atom) -> Index {
    switch (atom->kind) {
      case Kind::Variable: return values[atom->id];
      case Kind::Data:
        return data_ids.empty() ? Index({atom, 1})
                                : Index::data(data_ids[atom->id], atom->high + 1);
      case Kind::Quotient: return substitute(atom->inner, values, data_ids) / atom->divisor;
      case Kind::Remainder: return substitute(atom->inner, values, data_ids) % atom->divisor;
      case Kind::Assumed: return substitute(atom->inner, values, data_ids);
    }
    DETC_UNREACHABLE();
  };
  Index sum = index.constant();
  for (const auto& [atom, coefficient] : index.terms()) sum = sum + replace(atom) * coefficient;
  return sum;
}

Position unflatten(const Index& flat, const Shape& shape) {
  const Shape strides = strides_of(shape);
  Position position(shape.size());
  Index outer;
  for (size_t axis = shape.size(); axis-- > 0;) {
    // A product of ranged sizes hides its factors, so they divide one at a time.
    outer = strides[axis].is_fixed() ? flat / max(strides[axis], 1) : outer / shape[axis + 1];
    if (shape[axis].high() > 1) position[axis] = outer % shape[axis];
  }
  return position;
}

Index flatten(const Position& position, const Shape& shape) {
  Index flat;
  for (size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + position[axis];
  for (int64_t joins = flat.size(); joins > 0; --joins) {
    std::optional<Index> joined = join_digits(flat);
    if (!joined) break;
    flat = *std::move(joined);
  }
  return flat;
}

std::string to_string(const Index& index) {
  const auto atom_text = [](const Atom& atom) {
    switch (atom.kind) {
      case Kind::Variable: return cat('i', atom.id);
      case Kind::Data: return cat('%', atom.id);
      case Kind::Quotient: return cat("div(", atom.inner, ", ", atom.divisor, ')');
      case Kind::Remainder: return cat("mod(", atom.inner, ", ", atom.divisor, ')');
      case Kind::Assumed: return cat("below(", atom.inner, ", ", atom.high + 1, ')');
    }
    DETC_UNREACHABLE();
  };
  std::vector<std::string> parts;
  for (const auto& [atom, coefficient] : index.terms()) {
    parts.push_back(cat(coefficient == 1         ? ""
                        : coefficient.is_fixed() ? cat(coefficient, '*')
                                                 : cat('(', coefficient, ")*"),
                        atom_text(*atom)));
  }
  if (index.constant() != 0 || parts.empty()) parts.push_back(to_string(index.constant()));
  return join(parts, " + ");
}

}  // namespace detc
