#include "opt/fusion/describe.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "frontend/ir/products.h"
#include "opt/kernel/access.h"
#include "support/error.h"

namespace detc {
namespace {

Hero hero_without_stores(Op op) {
  switch (op) {
    case Op::Attention: return Hero::Attention;
    case Op::Scan: return Hero::Scan;
    case Op::ArgSort: return Hero::ArgSort;
    case Op::TopK: return Hero::TopK;
    case Op::Scatter: return Hero::Scatter;
    case Op::RowScatter: return Hero::RowScatter;
    default: DETC_UNREACHABLE();
  }
}

using Kind = Expr::Kind;

/// Appends expressions to a kernel, each one once.
class ExprBuilder {
 public:
  explicit ExprBuilder(Kernel& kernel) : kernel_(kernel) {}

  ExprId add(Expr expr) {
    expr.axes = axes_of(kernel_, expr.index);
    for (ExprId operand : expr.operands) expr.axes |= kernel_[operand].axes;
    // A hero's result is made once per row or output, even if its terms are all equal.
    if (expr.kind == Kind::Reduce) expr.axes = 1U << kRow;
    if (expr.kind == Kind::Product) expr.axes = 1U << kBatch | 1U << kM | 1U << kN;
    const auto [entry, added] = ids_.try_emplace(expr, ExprId(kernel_.exprs.size()));
    if (added) kernel_.exprs.push_back(std::move(expr));
    return entry->second;
  }

  ExprId constant(DType dtype, uint64_t bits) {
    return add({.kind = Kind::Constant, .dtype = dtype, .bits = bits});
  }

  ExprId convert(ExprId x, DType dtype) {
    return dtype_of(x) == dtype ? x : primitive(Op::Convert, dtype, {x});
  }

  ExprId apply(Op op, DType dtype, std::vector<ExprId> operands) {
    if (op == Op::Bitcast) return primitive(op, dtype, {with_exact_bits(operands[0])});
    if (op == Op::Convert || op == Op::Select) return primitive(op, dtype, std::move(operands));
    for (ExprId& operand : operands) operand = convert(operand, compute_dtype(dtype_of(operand)));
    return convert(primitive(op, compute_dtype(dtype), std::move(operands)), dtype);
  }

  /// No operand if there are no bounds, and else one: whether they all hold.
  std::vector<ExprId> all_of(const std::vector<Bound>& bounds) {
    std::vector<ExprId> all;
    for (const Bound& bound : bounds) {
      all.push_back(add({.kind = Kind::Within,
                         .dtype = DType::Bool,
                         .index = bound.index,
                         .extent = bound.extent}));
      if (all.size() == 2) all = {primitive(Op::And, DType::Bool, all)};
    }
    return all;
  }

  ExprId position(const Index& index, DType dtype) {
    const DType narrowest = index.fits_32_bits() ? DType::I32 : DType::I64;
    return convert(add({Kind::Position, narrowest, {}, index}), dtype);
  }

  ExprId size(const Size& size, DType dtype) {
    return size.is_fixed() ? constant(dtype, size.fixed()) : position(size, dtype);
  }

  /// The integer `x`, clamped to [0, limit].
  Index clamped(ExprId x, const Size& limit) {
    const DType from = dtype_of(x);
    if (from == DType::U64) x = primitive(Op::Minimum, from, {x, size(limit, from)});
    const bool narrow = (size_of(from) < 4 || from == DType::I32) &&
                        limit.high() <= std::numeric_limits<int32_t>::max();
    const DType dtype = narrow ? DType::I32 : DType::I64;
    x = primitive(Op::Maximum, dtype, {convert(x, dtype), constant(dtype, 0)});
    return Index::data(primitive(Op::Minimum, dtype, {x, size(limit, dtype)}), limit + 1);
  }

  /// Within a kernel a computed NaN has any payload. This makes it the canonical one, for the
  /// places where its bits can be seen.
  ExprId with_exact_bits(ExprId x) {
    const Expr expr = kernel_[x];
    const bool computed =
        expr.kind == Kind::Reduce || expr.kind == Kind::Product ||
        (expr.kind == Kind::Apply && expr.op != Op::Bitcast && expr.op != Op::Normal);
    if (!is_float(expr.dtype) || !computed) return x;
    if (expr.op == Op::Convert && dtype_of(expr.operands[0]) == expr.dtype) return x;
    if (expr.op != Op::Select) return primitive(Op::Convert, expr.dtype, {x});
    if (!exact_selects_.contains(x)) {
      const ExprId a = with_exact_bits(expr.operands[1]);
      const ExprId b = with_exact_bits(expr.operands[2]);
      exact_selects_[x] = primitive(Op::Select, expr.dtype, {expr.operands[0], a, b});
    }
    return exact_selects_[x];
  }

 private:
  DType dtype_of(ExprId x) const { return kernel_[x].dtype; }
  ExprId primitive(Op op, DType dtype, std::vector<ExprId> operands) {
    return add({.kind = Kind::Apply, .dtype = dtype, .operands = std::move(operands), .op = op});
  }

  Kernel& kernel_;
  std::map<Expr, ExprId> ids_;
  std::map<ExprId, ExprId> exact_selects_;
};

class Describer {
 public:
  Describer(const Graph& graph, const std::vector<bool>& stored, const Group& group)
      : graph_(graph), stored_(stored), group_(group), root_(graph.nodes[group.root]) {}

  Kernel run() && {
    kernel_.parameters.push_back({group_.root, root_.type.dtype, root_.type.elements(), true});
    visited_.insert(group_.root);
    if (group_.part >= 0) {
      describe_part();
    } else if (group_.update_only) {
      describe_update();
    } else if (const std::optional<Index> element = choose_axes()) {
      const ExprId value = compute(group_.root, *element);
      store(*element, value);
      if (root_.op == Op::Reduce && root_.get<ReduceAttributes>().counts.partial) {
        store(*element + kernel_.extents[kRow],
              exprs_.add({Kind::Mean, root_.type.dtype, {value}}));
      }
    } else {
      describe_operands();
    }
    std::set<std::string_view> seen;
    for (NodeId id : visited_) {
      for (const std::string& name : graph_.nodes[id].names) {
        if (seen.insert(name).second) kernel_.names.push_back(name);
      }
    }
    return std::move(kernel_);
  }

 private:
  const ValueType& type(NodeId id) const { return graph_.nodes[id].type; }

  /// Sets the hero and the extents, and returns the root's element, unless the hero is an Other.
  std::optional<Index> choose_axes() {
    if (group_.heroes.empty()) {
      kernel_.extents = {root_.type.elements()};
      return kernel_.axis(kElement);
    }
    const Node& hero = graph_.nodes[group_.heroes[0]];
    if (hero.op == Op::Reduce) {
      kernel_.hero = Hero::Reduction;
      kernel_.order = hero.get<ReduceAttributes>().order;
      kernel_.extents = {product(reduction_rows(hero)), reduction_length(graph_, hero)};
      return group_.spans_terms ? at({kRow, kTerm}) : at({kRow});
    }
    if (!is_product(hero.op)) return std::nullopt;
    if (hero.op == Op::Dot) {
      kernel_.hero = Hero::Dot;
      kernel_.profile = hero.get<DotAttributes>().profile;
    } else {
      kernel_.hero = hero.op == Op::ByteDot ? Hero::ByteDot : Hero::BlockDot;
      kernel_.bytes = hero.get<ByteDotAttributes>();
    }
    kernel_.extents = hero.type.shape;
    kernel_.extents.push_back(type(hero.operands[0]).shape.back());
    return at({kBatch, kM, kN});
  }

  /// The flat index in a tensor that has these axes of the kernel.
  Index at(std::initializer_list<int> axes) const {
    Index flat;
    for (int axis : axes) flat = flat * kernel_.extents[axis] + kernel_.axis(axis);
    return flat;
  }

  void describe_part() {
    const NodeId operand = root_.operands[group_.part];
    kernel_.extents = {type(operand).elements()};
    const Index element = kernel_.axis(kElement);
    store(concat_destination(graph_, root_, group_.part, group_.part_offset, element),
          read({operand, element}));
  }

  void describe_update() {
    const ValueType& update = type(root_.operands[1]);
    kernel_.extents = {update.elements()};
    const Index element = kernel_.axis(kElement);
    Position position = unflatten(element, update.shape);
    for (size_t axis = 0; axis < position.size(); ++axis) {
      const Size limit = root_.type.shape[axis] - update.shape[axis];
      if (limit == 0) continue;
      position[axis] = position[axis] + exprs_.clamped(read({root_.operands[2 + axis], 0}), limit);
    }
    store(flatten(position, root_.type.shape), read({root_.operands[1], element}));
  }

  void describe_operands() {
    kernel_.hero = hero_without_stores(root_.op);
    kernel_.node = root_;
    for (NodeId operand : root_.operands) {
      kernel_.operand_types.push_back(type(operand));
      kernel_.extents.push_back(type(operand).elements());
      const int axis = int(kernel_.operands.size());
      kernel_.operands.push_back(
          kernel_.extents[axis] == 0
              ? exprs_.constant(type(operand).dtype, 0)
              : exprs_.with_exact_bits(read_in_advance({operand, kernel_.axis(axis)}, 1U << axis)));
    }
  }

  void store(const Index& index, ExprId value) {
    kernel_.stores.push_back({0, index, exprs_.with_exact_bits(value), axes_of(kernel_, index)});
  }

  ExprId read(const Access& access) {
    const std::pair key(access.node, access.index);
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    return values_[key] = stored_[access.node] ? load(access) : compute(access.node, access.index);
  }

  /// Reads a value that may be computed though it is not needed: a view's choice that is not taken,
  /// or a term that does not vary along these axes, which may be empty.
  ExprId read_in_advance(const Access& access, uint64_t axes) {
    const std::optional<uint64_t> outer = needed_along_;
    if (type(access.node).elements().low() <= 0) needed_along_ = outer.value_or(axes) & axes;
    const ExprId value = read(access);
    needed_along_ = outer;
    return value;
  }

  /// Whether a load that is made in advance may come from an empty tensor. An index has no range
  /// then, unless one of its own variables or guards shows that the tensor has elements.
  bool may_find_nothing(const Access& access) const {
    if (!needed_along_ || (axes_of(kernel_, access.index) & *needed_along_) != 0) return false;
    Shape counts = {root_.type.elements()};
    for_each_atom(access.index, [&](const Atom& atom) {
      if (atom.kind == Atom::Kind::Variable || atom.kind == Atom::Kind::Assumed) {
        counts.push_back(atom.high + 1);
      }
    });
    return std::ranges::any_of(type(access.node).shape, [&](const Size& size) {
      return size.low() <= 0 &&
             std::ranges::none_of(counts, [&](const Size& count) { return divides(size, count); });
    });
  }

  ExprId load(const Access& access) {
    const Node& node = graph_.nodes[access.node];
    const Size& place = access.index.constant();
    // Only sizes that break a requirement lead outside.
    if (Bound{access.index, node.type.elements()}.known() == false) {
      return exprs_.constant(node.type.dtype, 0);
    }
    if (node.op == Op::Constant && access.index.is_constant() && place.is_fixed()) {
      return exprs_.constant(node.type.dtype, node.get<Tensor>().bits(place.fixed()));
    }
    const auto [entry, added] = parameters_.try_emplace(access.node, kernel_.parameters.size());
    if (added) kernel_.parameters.push_back({access.node, node.type.dtype, node.type.elements()});
    std::vector<Bound> guards = assumptions(access.index);
    if (may_find_nothing(access)) guards.push_back({0, node.type.elements()});
    return exprs_.add({.kind = Kind::Load,
                       .dtype = node.type.dtype,
                       .operands = exprs_.all_of(guards),
                       .index = access.index,
                       .parameter = int(entry->second)});
  }

  ExprId compute(NodeId id, const Index& element) {
    const Node& node = graph_.nodes[id];
    const DType dtype = node.type.dtype;
    // Grouping reached every hero that matters, so it proved this choice of a view dead.
    if (is_hero(node.op) && std::ranges::count(group_.heroes, id) == 0) {
      return exprs_.constant(dtype, 0);
    }
    visited_.insert(id);
    if (is_view(node.op)) return compute_view(node, element);
    if (node.op == Op::Iota) {
      const int64_t axis = node.get<AxisAttributes>().axis;
      return exprs_.position(unflatten(element, node.type.shape)[axis], dtype);
    }
    if (node.op == Op::Size) return exprs_.size(node.get<SizeAttributes>().size, dtype);
    if (node.op == Op::Reduce) return compute_reduction(node);
    if (is_product(node.op)) return compute_product(node);
    if (node.op == Op::Philox) return compute_philox(node, element);
    DETC_ASSERT(is_elementwise(node.op));
    std::vector<ExprId> operands;
    operands.reserve(node.operands.size());
    for (NodeId operand : node.operands) operands.push_back(read({operand, element}));
    return exprs_.apply(node.op, dtype, std::move(operands));
  }

  ExprId compute_product(const Node& node) {
    Expr product{Kind::Product, node.type.dtype};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ValueType& operand = type(node.operands[i]);
      const int64_t steps = steps_of(node, i, operand.dtype);
      const Index step = steps == 0 ? Index() : kernel_.axis(kDepth) / steps;
      const Index element =
          is_left_operand(node.op, i)
              ? at({kBatch, kM}) * operand.shape[2] + step
              : (at({kBatch}) * operand.shape[1] + step) * operand.shape[2] + at({kN});
      product.operands.push_back(read_in_advance({node.operands[i], element}, 1U << kDepth));
    }
    return exprs_.add(std::move(product));
  }

  ExprId compute_philox(const Node& node, const Index& element) {
    const Position place = unflatten(element, node.type.shape);
    Expr words{.kind = Kind::Apply, .dtype = DType::U32, .index = place[1], .op = Op::Philox};
    for (NodeId operand : node.operands) words.operands.push_back(read({operand, place[0]}));
    return exprs_.add(std::move(words));
  }

  ExprId compute_reduction(const Node& node) {
    const auto& [axes, combine, order, counts] = node.get<ReduceAttributes>();
    Expr expr{.kind = Kind::Reduce,
              .dtype = node.type.dtype,
              .combine = combine,
              .total = counts.total,
              .unit = counts.unit};
    for (const Access& term : reduction_term(graph_, node, at({kRow}), at({kTerm}))) {
      expr.operands.push_back(read_in_advance(term, 1U << kTerm));
    }
    if (counts.partial) expr.index = unflatten(at({kRow}), reduction_rows(node))[kBlockAxis];
    return exprs_.add(std::move(expr));
  }

  ExprId compute_view(const Node& node, const Index& element) {
    const std::vector<Choice> choices =
        view_choices(graph_, node, element, [&](const Access& access, const Size& limit) {
          return exprs_.clamped(read(access), limit);
        });
    if (choices.empty()) return exprs_.constant(node.type.dtype, 0);
    if (choices.size() == 1 && choices[0].conditions.empty()) return read(choices[0].access);
    ExprId value = read_in_advance(choices.back().access, 0);
    for (auto choice = choices.rbegin() + 1; choice != choices.rend(); ++choice) {
      const ExprId taken = exprs_.all_of(choice->conditions)[0];
      const ExprId chosen = read_in_advance(choice->access, 0);
      value = exprs_.apply(Op::Select, node.type.dtype, {taken, chosen, value});
    }
    return value;
  }

  const Graph& graph_;
  const std::vector<bool>& stored_;
  const Group& group_;
  const Node& root_;
  Kernel kernel_;
  ExprBuilder exprs_{kernel_};
  std::map<std::pair<NodeId, Index>, ExprId> values_;
  std::map<NodeId, int64_t> parameters_;
  std::set<NodeId> visited_;
  /// Set while a value that may be empty is read in advance. What varies along one of these axes is
  /// only computed where it is needed.
  std::optional<uint64_t> needed_along_;
};

}  // namespace

Kernel describe_group(const Graph& graph, const std::vector<bool>& stored, const Group& group) {
  return Describer(graph, stored, group).run();
}

}  // namespace detc
