#include "opt/kernel/index.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "support/error.h"

namespace detc {
namespace {

using Kind = Atom::Kind;
using Term = Index::Term;

int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

Index index_of(Atom atom) {
  if (atom.low == atom.high) return atom.low;
  atom.size = atom.inner.size() + 1;
  return Index({std::make_shared<const Atom>(std::move(atom)), 1});
}

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  return std::tie(a.kind, a.id, a.divisor, a.high, a.inner) <=>
         std::tie(b.kind, b.id, b.divisor, b.high, b.inner);
}

/// index = factor * multiple + rest.
struct Division {
  int64_t factor;
  Index multiple, rest;
};

/// Moves into the multiple whatever `factor` divides.
Division divide_terms(const Index& index, int64_t factor) {
  const int64_t whole = floor_div(index.constant(), factor);
  Division result{factor, whole, index.constant() - whole * factor};
  for (const auto& [atom, coefficient] : index.terms()) {
    if (coefficient % factor == 0) {
      result.multiple = result.multiple + Index({atom, coefficient / factor});
    } else {
      result.rest = result.rest + Index({atom, coefficient});
    }
  }
  // Bring the rest's lowest value into [0, factor).
  const int64_t periods = floor_div(result.rest.low(), factor);
  result.multiple = result.multiple + periods;
  result.rest = result.rest - periods * factor;
  return result;
}

/// Finds the largest factor of `divisor` that leaves a rest too small to carry:
/// (8a + b) / 32 is a / 4 when b < 8.
std::optional<Division> split_low_digits(const Index& index, int64_t divisor) {
  std::optional<Division> best;
  for (const Term& term : index.terms()) {
    const int64_t factor = std::gcd(term.coefficient, divisor);
    if (factor <= (best ? best->factor : 1)) continue;
    Division division = divide_terms(index, factor);
    if (division.rest.high() < factor) best = std::move(division);
  }
  return best;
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
    const int64_t base = low.atom->divisor;
    const int64_t weight = low.coefficient * base;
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

Index Index::variable(int id, int64_t extent) {
  return index_of({.kind = Kind::Variable, .id = id, .high = extent - 1});
}

Index Index::data(int id, int64_t extent) {
  return index_of({.kind = Kind::Data, .id = id, .high = extent - 1});
}

int64_t Index::low() const {
  int64_t sum = constant_;
  for (const auto& [atom, factor] : terms_) sum += factor * (factor > 0 ? atom->low : atom->high);
  return sum;
}

int64_t Index::high() const {
  int64_t sum = constant_;
  for (const auto& [atom, factor] : terms_) sum += factor * (factor > 0 ? atom->high : atom->low);
  return sum;
}

int64_t Index::size() const {
  int64_t sum = 0;
  for (const Term& term : terms_) sum += term.atom->size;
  return sum;
}

bool Index::fits_32_bits() const {
  constexpr int64_t kMax = std::numeric_limits<int32_t>::max();
  return low() >= -kMax && high() <= kMax && std::ranges::all_of(terms_, [](const Term& term) {
           return term.atom->high <= kMax && term.atom->inner.fits_32_bits();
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
    int64_t coefficient = right.coefficient;
    if (left != a.terms_.end() && std::is_eq(compare(*left->atom, *right.atom))) {
      coefficient += left++->coefficient;
    }
    if (coefficient != 0) sum.terms_.push_back({right.atom, coefficient});
  }
  sum.terms_.insert(sum.terms_.end(), left, a.terms_.end());
  return sum;
}

Index operator*(Index a, int64_t factor) {
  if (factor == 0) return 0;
  a.constant_ *= factor;
  for (Term& term : a.terms_) term.coefficient *= factor;
  return a;
}

Index operator/(const Index& a, int64_t divisor) {
  DETC_ASSERT(divisor > 0);
  if (divisor == 1) return a;
  const auto [factor, whole, rest] = divide_terms(a, divisor);
  if (rest.high() < divisor) return whole;
  if (const auto digits = split_low_digits(rest, divisor)) {
    return whole + digits->multiple / (divisor / digits->factor);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Quotient)) {
    return whole + (inner->inner + rest.constant() * inner->divisor) / (inner->divisor * divisor);
  }
  if (const Atom* inner = sole_atom(rest, Kind::Remainder);
      inner != nullptr && rest.constant() == 0 && inner->divisor % divisor == 0) {
    return whole + inner->inner / divisor % (inner->divisor / divisor);
  }
  return whole + index_of({.kind = Kind::Quotient,
                           .divisor = divisor,
                           .inner = rest,
                           .high = rest.high() / divisor});
}

Index operator%(const Index& a, int64_t divisor) {
  DETC_ASSERT(divisor > 0);
  Index rest = divide_terms(a, divisor).rest;
  if (rest.high() < divisor) return rest;
  if (const auto digits = split_low_digits(rest, divisor)) {
    return digits->multiple % (divisor / digits->factor) * digits->factor + digits->rest;
  }
  if (const Atom* inner = sole_atom(rest, Kind::Remainder);
      inner != nullptr && inner->divisor % divisor == 0) {
    return (inner->inner + rest.constant()) % divisor;
  }
  return index_of(
      {.kind = Kind::Remainder, .divisor = divisor, .inner = std::move(rest), .high = divisor - 1});
}

std::strong_ordering operator<=>(const Index& a, const Index& b) {
  if (a.constant_ != b.constant_) return a.constant_ <=> b.constant_;
  return std::lexicographical_compare_three_way(a.terms_.begin(), a.terms_.end(), b.terms_.begin(),
                                                b.terms_.end(), [](const Term& x, const Term& y) {
                                                  return x.coefficient != y.coefficient
                                                             ? x.coefficient <=> y.coefficient
                                                             : compare(*x.atom, *y.atom);
                                                });
}

std::optional<bool> Bound::known() const {
  if (extent <= 0 || index.high() < 0 || index.low() >= extent) return false;
  if (index.low() >= 0 && index.high() < extent) return true;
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

Position unflatten(const Index& flat, const Dims& shape) {
  const Dims strides = strides_of(shape);
  Position position(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) position[axis] = flat / strides[axis] % shape[axis];
  }
  return position;
}

Index flatten(const Position& position, const Dims& shape) {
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
    parts.push_back(cat(coefficient == 1 ? "" : cat(coefficient, '*'), atom_text(*atom)));
  }
  if (index.constant() != 0 || parts.empty()) parts.push_back(to_string(index.constant()));
  return join(parts, " + ");
}

}  // namespace detc
