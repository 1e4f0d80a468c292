#include "opt/kernel/verify_kernel.h"

#include <algorithm>
#include <bit>

#include "frontend/ir/scalar.h"
#include "frontend/ir/verify/byte_dots.h"
#include "frontend/ir/verify/node.h"
#include "support/error.h"

namespace detc {
namespace {

using Kind = Expr::Kind;

constexpr uint64_t bit(int axis) { return uint64_t{1} << axis; }

template <class T>
bool has_entry(const std::vector<T>& list, int number) {
  return number >= 0 && number < std::ssize(list);
}

/// A sum of plain variables reaches both ends of its range. One with quotients or remainders may
/// not, so only its whole range can prove anything. So too where a requirement may be what keeps it
/// in.
bool leaves(const Index& index, const Size& elements) {
  const std::optional<bool> inside = Bound{index, elements}.known();
  if (inside) return !*inside;
  return index.size() == std::ssize(index.terms()) &&
         (surely(index.lowest() < 0) || surely(index.highest() >= elements));
}

bool has_only_its_fields(const Expr& expr) {
  static const Expr kUnused;
  const Kind kind = expr.kind;
  const bool moments = kind == Kind::Reduce && expr.combine == Combine::Moments;
  const bool has_index = kind == Kind::Position || kind == Kind::Within || kind == Kind::Load ||
                         moments || (kind == Kind::Apply && expr.op == Op::Philox);
  return (has_index || expr.index == kUnused.index) &&
         (kind == Kind::Constant || expr.bits == kUnused.bits) &&
         (kind == Kind::Within || expr.extent == kUnused.extent) &&
         (kind == Kind::Load || expr.parameter == kUnused.parameter) &&
         (kind == Kind::Apply || expr.op == kUnused.op) &&
         (kind == Kind::Reduce || expr.combine == kUnused.combine) &&
         (moments || (expr.total == kUnused.total && expr.unit == kUnused.unit));
}

std::string verify_on(const Node& node, const std::vector<ValueType>& operands) {
  std::vector<const ValueType*> types;
  types.reserve(operands.size());
  for (const ValueType& type : operands) types.push_back(&type);
  return verify(node, types);
}

Op op_of(Hero hero) {
  switch (hero) {
    case Hero::Attention: return Op::Attention;
    case Hero::Scan: return Op::Scan;
    case Hero::ArgSort: return Op::ArgSort;
    case Hero::TopK: return Op::TopK;
    case Hero::Scatter: return Op::Scatter;
    case Hero::RowScatter: return Op::RowScatter;
    default: DETC_UNREACHABLE();
  }
}

/// Each function gives the rule that is broken, or an empty text.
class KernelRules {
 public:
  explicit KernelRules(const Kernel& kernel) : kernel_(kernel) {}

  std::string check() const {
    if (std::string rule = frame(); !rule.empty()) return rule;
    for (ExprId id = 0; id < std::ssize(kernel_.exprs); ++id) {
      if (const std::string rule = expr(id); !rule.empty()) return cat('%', id, ": ", rule);
    }
    for (size_t i = 0; i < kernel_.stores.size(); ++i) {
      const std::string rule = store(kernel_.stores[i]);
      if (!rule.empty()) return cat("store ", i, ": ", rule);
    }
    return has_stores(kernel_.hero) ? hero_with_stores() : hero_without_stores();
  }

 private:
  bool is_mask(uint64_t axes) const { return std::bit_width(axes) <= kernel_.extents.size(); }

  /// Whether it has `count` operands, all of this dtype.
  bool takes(const Expr& expr, size_t count, DType dtype) const {
    return expr.operands.size() == count && std::ranges::all_of(expr.operands, [&](ExprId id) {
             return kernel_[id].dtype == dtype;
           });
  }

  std::string frame() const {
    const Hero hero = kernel_.hero;
    const size_t axes = hero == Hero::Loop        ? 1
                        : hero == Hero::Reduction ? 2
                        : is_product(hero)        ? 4
                                                  : kernel_.operands.size();
    if (kernel_.extents.size() != axes) return "there is an extent for each of the hero's axes";
    if (kernel_.parameters.empty() || !kernel_.parameters[0].writes) {
      return "parameter 0 is written";
    }
    if ((hero != Hero::Reduction && kernel_.order != Order::Lanes) ||
        (hero != Hero::Dot && kernel_.profile != Profile::Portable)) {
      return "only a reduction has an order, and only a dot a profile";
    }
    return {};
  }

  std::string expr(ExprId id) const {
    const Expr& expr = kernel_[id];
    const std::vector<ExprId> read = dependencies(expr);
    for (size_t i = 0; i < read.size(); ++i) {
      if (read[i] < 0 || read[i] >= id) return "operands come before their users";
      if (i >= expr.operands.size() && !is_integer(kernel_[read[i]].dtype)) {
        return "an index reads integers";
      }
    }
    if (!has_only_its_fields(expr)) return "the fields of other kinds keep their defaults";
    if (std::string rule = of_its_kind(expr); !rule.empty()) return rule;
    return mask(expr);
  }

  std::string of_its_kind(const Expr& expr) const {
    switch (expr.kind) {
      case Kind::Constant:
        return expr.operands.empty() && expr.bits <= bit_mask(expr.dtype)
                   ? ""
                   : "a constant has no operands, and only the bits of its dtype";
      case Kind::Position:
        return expr.operands.empty() && is_integer(expr.dtype)
                   ? ""
                   : "a position is an integer with no operands";
      case Kind::Within:
        return expr.operands.empty() && expr.dtype == DType::Bool && expr.extent.high() > 0
                   ? ""
                   : "a bound is a bool with no operands, and a positive extent";
      case Kind::Load: return load(expr);
      case Kind::Apply: return apply(expr);
      case Kind::Reduce: return reduce(expr);
      case Kind::Mean:
        return takes(expr, 1, expr.dtype) && kernel_[expr.operands[0]].combine == Combine::Moments
                   ? ""
                   : "a mean is that of a reduction of moments, in its dtype";
      case Kind::Product: return product(expr);
    }
    DETC_UNREACHABLE();
  }

  std::string load(const Expr& expr) const {
    if (!has_entry(kernel_.parameters, expr.parameter) ||
        kernel_.parameters[expr.parameter].dtype != expr.dtype) {
      return "a load is from a parameter of its dtype";
    }
    const Parameter& source = kernel_.parameters[expr.parameter];
    if (source.writes && !(kernel_.in_place && expr.parameter == 0)) {
      return "what is written is only loaded as parameter 0 of a kernel that works in place";
    }
    if (!expr.operands.empty()) {
      return takes(expr, expr.operands.size(), DType::Bool) ? "" : "a load's guards are bools";
    }
    if (!assumptions(expr.index).empty()) return "a load whose index assumes a bound has a guard";
    return leaves(expr.index, source.elements) ? "the index lies within the parameter" : "";
  }

  std::string apply(const Expr& expr) const {
    if (expr.op == Op::Philox) {
      return takes(expr, 3, DType::U64) && expr.dtype == DType::U32
                 ? ""
                 : "philox takes three u64 and gives a u32";
    }
    if (!is_elementwise(expr.op)) return "the op is elementwise, or philox";
    std::vector<ValueType> scalars;
    scalars.reserve(expr.operands.size());
    for (const ExprId operand : expr.operands)
      scalars.emplace_back(kernel_[operand].dtype, Shape());
    if (std::string problem = verify_on({expr.op, {expr.dtype, {}}}, scalars); !problem.empty()) {
      return problem;
    }
    const bool moves = expr.op == Op::Convert || expr.op == Op::Bitcast || expr.op == Op::Select;
    return moves || !is_half(scalars[0].dtype) ? ""
                                               : "only convert, bitcast and select work on halves";
  }

  std::string reduce(const Expr& expr) const {
    if (kernel_.hero != Hero::Reduction) return "only a reduction's kernel reduces";
    if (expr.combine == Combine::Set) return "only a scatter takes the combiner set";
    if (expr.combine == Combine::Moments &&
        (!is_float(expr.dtype) || expr.total.high() < 1 || expr.unit < 1)) {
      return "moments are of floats, and have positive counts";
    }
    return takes(expr, expr.unit > 1 ? 2 : 1, expr.dtype) && !is_half(expr.dtype)
               ? ""
               : "a reduction takes a term, or a block's mean and squares, of its dtype and no "
                 "half";
  }

  std::string product(const Expr& expr) const {
    if (!is_product(kernel_.hero)) return "only a dot's kernel has a product";
    if (kernel_.hero != Hero::Dot) return byte_product(expr);
    const DType from = expr.operands.empty() ? expr.dtype : kernel_[expr.operands[0]].dtype;
    if (!takes(expr, 2, from) || expr.dtype != compute_dtype(from)) {
      return "a product takes two operands of one dtype, and gives that or the f32 of halves";
    }
    return is_half(from) == (kernel_.profile == Profile::Portable)
               ? "the operands are halves exactly if the profile is not portable"
               : "";
  }

  std::string byte_product(const Expr& expr) const {
    const bool in_blocks = kernel_.hero == Hero::BlockDot;
    std::vector<DType> dtypes;
    dtypes.reserve(expr.operands.size());
    for (const ExprId operand : expr.operands) dtypes.push_back(kernel_[operand].dtype);
    return has_byte_dot_dtypes(in_blocks, dtypes) &&
                   expr.dtype == (in_blocks ? DType::F32 : DType::I32)
               ? ""
               : "a product of bytes has its op's dtypes, with `b` in words";
  }

  // A mask may have more than it needs, as in a piece that has one row.
  std::string mask(const Expr& expr) const {
    if (expr.kind == Kind::Reduce) {
      return expr.axes == bit(kRow) ? "" : "a reduction varies with its row alone";
    }
    if (expr.kind == Kind::Product) {
      return expr.axes == (bit(kBatch) | bit(kM) | bit(kN))
                 ? ""
                 : "a product varies with every axis but its depth";
    }
    uint64_t needed = axes_of(kernel_, expr.index);
    for (const ExprId operand : expr.operands) needed |= kernel_[operand].axes;
    return is_mask(expr.axes) && (needed & ~expr.axes) == 0
               ? ""
               : "`axes` are the kernel's, and hold all that the value depends on";
  }

  std::string store(const Store& store) const {
    if (!has_entry(kernel_.parameters, store.parameter) ||
        !kernel_.parameters[store.parameter].writes) {
      return "a store is to a parameter that is written";
    }
    const Parameter& target = kernel_.parameters[store.parameter];
    const std::vector<ExprId> read =
        dependencies({.operands = {store.value}, .index = store.index});
    if (!std::ranges::all_of(read, [&](ExprId id) { return has_entry(kernel_.exprs, id); })) {
      return "a store reads the kernel's expressions";
    }
    const Expr& value = kernel_[store.value];
    if (value.dtype != target.dtype) return "the value has the parameter's dtype";
    if (!is_mask(store.axes) || (axes_of(kernel_, store.index) & ~store.axes) != 0) {
      return "`axes` are the kernel's, and hold all that the index depends on";
    }
    const bool races = is_product(kernel_.hero)
                           ? value.varies_with(kDepth) || store.varies_with(kDepth)
                           : value.varies_with(kTerm) && !store.varies_with(kTerm);
    if (races) return "one element does not get a value for each term";
    return leaves(store.index, target.elements) ? "the index lies within the parameter" : "";
  }

  std::string hero_with_stores() const {
    if (std::ranges::min(kernel_.extents.high()) < 1) return "no extent is 0";
    if (!kernel_.operands.empty() || !kernel_.operand_types.empty()) {
      return "only a hero without stores has operands";
    }
    if (is_product(kernel_.hero) &&
        std::ranges::count(kernel_.exprs, Kind::Product, &Expr::kind) != 1) {
      return "a dot has one product";
    }
    for (int i = 0; i < std::ssize(kernel_.parameters); ++i) {
      if (kernel_.parameters[i].writes &&
          std::ranges::count(kernel_.stores, i, &Store::parameter) == 0) {
        return cat('p', i, ": a parameter that is written has a store");
      }
    }
    return {};
  }

  std::string hero_without_stores() const {
    const Node& node = kernel_.node;
    if (node.op != op_of(kernel_.hero)) return "the node is the hero's op";
    if (std::string problem = verify_on(node, kernel_.operand_types); !problem.empty()) {
      return problem;
    }
    if (!kernel_.stores.empty() ||
        std::ranges::count(kernel_.parameters, true, &Parameter::writes) != 1) {
      return "the schedule writes parameter 0, and nothing else is written";
    }
    const Parameter& result = kernel_.parameters[0];
    const bool rounds =
        kernel_.hero == Hero::Scan && compute_dtype(result.dtype) == node.type.dtype;
    if (result.elements != node.type.elements() || (result.dtype != node.type.dtype && !rounds)) {
      return "parameter 0 holds the node's result, which a scan may round to a half";
    }
    if (kernel_.operands.size() != kernel_.operand_types.size()) return "each operand has a type";
    for (int i = 0; i < std::ssize(kernel_.operands); ++i) {
      const ValueType& type = kernel_.operand_types[i];
      const ExprId id = kernel_.operands[i];
      if (!has_entry(kernel_.exprs, id) || kernel_[id].dtype != type.dtype ||
          (kernel_[id].axes & ~bit(i)) != 0 || kernel_.extents[i] != type.elements()) {
        return cat("operand ", i,
                   ": it has its type's dtype, and its own axis counts its elements");
      }
    }
    return {};
  }

  const Kernel& kernel_;
};

}  // namespace

std::string verify(const Kernel& kernel) { return KernelRules(kernel).check(); }

}  // namespace detc
