#include "backend/cuda/common/staging.h"

#include <algorithm>

namespace detc::cuda {
namespace {

/// The variables of an Access.
constexpr int kSheet = 0, kLine = 1, kAcross = 2, kAlong = 3;
constexpr unsigned kOfSheet = 1U << kSheet, kOfRest = 1U << kAcross | 1U << kAlong;

/// The variables in the index, as a mask. Data that is not uniform counts as all of them.
unsigned variables_of(const Index& index, const std::vector<bool>& uniform) {
  unsigned mask = 0;
  for_each_atom(index, [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::Variable) mask |= 1U << atom.id;
    if (atom.kind == Atom::Kind::Data && !uniform[atom.id]) mask = ~0U;
  });
  return mask;
}

Index offset_of(const Tiles::Access& access, const StagedTile::Place& place) {
  return place.line * access.stride + substitute(access.rest, {0, 0, place.across, place.term});
}

}  // namespace

Tiles::Tiles(const Kernel& kernel, const Size& width)
    : kernel_(&kernel), lines_(kernel.extents[0] / width), width_(width) {
  const Index line = Index::variable(kLine, lines_);
  Size straight = lines_;
  const auto note_wraps = [&](const Index& index) {
    for_each_atom(placed(index), [&](const Atom& atom) {
      if (atom.inner - atom.inner.constant() == line) straight = gcd(straight, atom.divisor);
    });
  };
  for (const Expr& expr : kernel.exprs) note_wraps(expr.index);
  for (const Store& store : kernel.stores) note_wraps(store.index);
  sheets_ = lines_ / straight;
  lines_ = straight;

  const int last = int(kernel.extents.size()) - 1;
  const Size terms = last > 0 ? kernel.extents[last] : 1;
  for (ExprId id = 0; id < std::ssize(kernel.exprs); ++id) {
    const Expr& expr = kernel[id];
    uniform_.push_back(expr.kind != Expr::Kind::Reduce &&
                       (variables_of(placed(expr.index), uniform_) & ~kOfSheet) == 0 &&
                       std::ranges::all_of(expr.operands, [&](ExprId x) { return is_uniform(x); }));
    if (expr.kind != Expr::Kind::Load || uniform_[id] || !expr.varies_with(last)) continue;
    // A line may skip no element before the next, and may span only twice as many as it reads.
    const std::optional<Access> load = split(expr.index);
    if (load && surely(load->stride <= load->span(1)) &&
        surely(load->span(1) <= 2 * width * terms)) {
      loads_.push_back({*load, id, expr.parameter});
    }
  }
  for (int number = 0; number < std::ssize(kernel.stores); ++number) {
    const Store& store = kernel.stores[number];
    const Size elements = width * (store.varies_with(last) ? terms : 1);
    const std::optional<Access> parts = split(store.index);
    if (parts && parts->stride == elements && parts->span(1) == elements) {
      stores_.push_back({*parts, number, store.parameter});
    }
  }
}

Index Tiles::placed(const Index& index) const {
  const Index line = Index::variable(kSheet, sheets_) * lines_ + Index::variable(kLine, lines_);
  const Position position = {line * width_ + Index::variable(kAcross, width_),
                             Index::variable(kAlong, kernel_->extents.back())};
  return flatten({substitute(index, position)}, {1});
}

std::optional<Tiles::Access> Tiles::split(const Index& index) const {
  const Index whole = placed(index);
  Access access{.start = whole.constant(), .stride = 0};
  for (const Index::Term& term : whole.terms()) {
    const unsigned variables = variables_of(Index(term), uniform_);
    if ((variables & ~kOfSheet) == 0) {
      access.start = access.start + Index(term);
    } else if (term.atom->kind == Atom::Kind::Variable && term.atom->id == kLine) {
      access.stride = term.coefficient;
    } else if ((variables & ~kOfRest) == 0) {
      access.rest = access.rest + Index(term);
    } else {
      return std::nullopt;
    }
  }
  if (maybe(access.stride < 0)) return std::nullopt;
  access.start = access.start + access.rest.lowest();
  access.rest = access.rest - access.rest.lowest();
  return access;
}

int64_t Tiles::bytes(int64_t count) const {
  const auto bytes_of = [&](const auto& access) {
    return access.span(count).high() * size_of(kernel_->parameters[access.parameter].dtype) +
           3 * kSectorBytes;
  };
  int64_t total = 0;
  for (const StagedLoad& load : loads_) total += bytes_of(load);
  for (const StagedStore& store : stores_) total += bytes_of(store);
  return total;
}

StagedTile::StagedTile(Frame& frame, const Tiles& tiles, const Crew& crew, const Index& sheet,
                       const Index& first_line, int64_t count)
    : tiles_(tiles), crew_(crew), corner_(frame, {sheet * tiles.lines() * tiles.width()}) {
  const Kernel& kernel = frame.kernel();
  for (ExprId id = 0; id < std::ssize(kernel.exprs); ++id) {
    if (tiles.is_uniform(id)) corner_[id];
  }
  const Frame::DataReader data = [this](ExprId id) { return corner_[id]; };
  const auto first_of = [&](const Tiles::Access& access) {
    return substitute(access.start, {sheet}) + first_line * access.stride;
  };
  const auto span_of = [&](const auto& access) {
    SharedSpan span(frame, crew, access.parameter, first_of(access), access.span(count), data);
    span.keep_within({first_line * access.stride, access.span(tiles.lines())}, data);
    return span;
  };
  for (const Tiles::StagedLoad& load : tiles.loads()) {
    if (kernel[load.expr].kind != Expr::Kind::Load) continue;  // Speculation left it out.
    loaded_.push_back(&load);
    SharedSpan& span = loads_.emplace_back(span_of(load));
    // A padding or a concatenation needs only the elements for which the load is not masked.
    for (const Bound& bound : assumptions(kernel[load.expr].index)) {
      const std::optional<Tiles::Access> limit = tiles.split(bound.index);
      if (!limit) continue;
      if (limit->stride == load.stride && limit->rest == load.rest) {
        span.keep_within({first_of(*limit), bound.extent}, data);
      } else if (limit->stride == 0 && limit->rest == 0) {
        span.keep_if(frame.holds({first_of(*limit), bound.extent}, data));
      }
    }
    span.fetch();
  }
  for (const SharedSpan& span : loads_) span.deposit();
  for (const Tiles::StagedStore& store : tiles.stores()) stores_.push_back(span_of(store));
  crew.barrier();
}

void StagedTile::provide(Elements& at, const Place& place) const {
  for (size_t i = 0; i < loads_.size(); ++i) {
    at.provide(loaded_[i]->expr, loads_[i].get(offset_of(*loaded_[i], place)));
  }
}

void StagedTile::store(Elements& at, int number, const Place& place) const {
  const Store& store = at.frame().kernel().stores[number];
  const auto staged = std::ranges::find(tiles_.stores(), number, &Tiles::StagedStore::store);
  if (staged == tiles_.stores().end()) return at.store(store);
  stores_[staged - tiles_.stores().begin()].put(offset_of(*staged, place), at[store.value]);
}

void StagedTile::flush() const {
  if (!stores_.empty()) crew_.barrier();
  for (const SharedSpan& span : stores_) span.flush();
}

}  // namespace detc::cuda
