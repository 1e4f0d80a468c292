#include "frontend/ir/builder.h"

#include <unordered_set>

#include "frontend/ir/axes.h"
#include "frontend/ir/scalar.h"
#include "frontend/ir/verify/node.h"
#include "support/error.h"

namespace detc {
namespace {

void drop_repeats(std::vector<std::string>& names) {
  if (names.size() < 2) return;
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
}

/// A node of x's dtype whose only operand is x.
Value add_on(Value x, Op op, Shape shape, Attributes attributes = {}) {
  return x.builder().add(op, {x.dtype(), std::move(shape)}, {x}, std::move(attributes));
}

}  // namespace

std::vector<Value> Value::operands() const {
  std::vector<Value> values;
  values.reserve(node().operands.size());
  for (NodeId operand : node().operands) values.emplace_back(builder_, operand);
  return values;
}

Builder::Builder(Precision precision, DimRanges ranges, std::vector<Requirement> requirements) {
  graph_.precision = precision;
  graph_.ranges = std::move(ranges);
  for (const auto& [name, range] : graph_.ranges) control().given_dims.insert(name);
  graph_.requirements = std::move(requirements);
}

void Builder::require(const Condition& condition, const std::function<std::string()>& reason) {
  if (surely(condition)) return;
  if (!maybe(condition)) {
    // This tells a caller that survives the failure that no run can get through the region.
    if (region_ != kTopLevel) control().guards.push_back({region_, {0}});
    fail(reason());
  }
  Formula holds = condition.formula();
  const auto requirement = [&] {
    return Requirement{holds, names_.empty() ? "" : names_[0], reason()};
  };
  const auto is_found = [&](const std::string& name) { return control().found.contains(name); };
  if (region_ != kTopLevel || std::ranges::any_of(holds.names(), is_found)) {
    if (guarded_.emplace(region_, holds.text()).second)
      control().guards.push_back({region_, requirement()});
  } else if (std::ranges::count(graph_.requirements, holds, &Requirement::holds) == 0) {
    graph_.requirements.push_back(requirement());
  }
}

void Builder::add_names(Value value, const std::vector<std::string>& names) {
  // Repeats are dropped in `finish`, so that many merges into one node stay linear.
  std::vector<std::string>& own = nodes_[value.id()].names;
  if (own != names) own.insert(own.end(), names.begin(), names.end());
}

Value Builder::add(Op op, ValueType type, const std::vector<Value>& operands,
                   Attributes attributes) {
  Node node{op, std::move(type), {}, std::move(attributes), names_};
  if (op != Op::Input && op != Op::Constant) node.region = region_;
  node.operands.reserve(operands.size());
  thread_local std::vector<const ValueType*> types;  // Spares each node an allocation.
  types.clear();
  for (Value operand : operands) {
    DETC_ASSERT(&operand.builder() == this);
    node.operands.push_back(operand.id());
    types.push_back(&operand.type());
  }
  if (const std::string problem = verify(node, types); !problem.empty()) {
    abort_on_bug(cat("an invalid node was built: ", problem).c_str(), __FILE_NAME__, __LINE__);
  }
  nodes_.push_back(std::move(node));
  return {this, static_cast<NodeId>(nodes_.size() - 1)};
}

Value Builder::input(InputSpec spec) {
  const Value value =
      add(Op::Input, type_of(spec, graph_.ranges), {}, InputAttributes{std::ssize(graph_.inputs)});
  graph_.inputs.push_back(std::move(spec));
  return value;
}

Value Builder::constant(Tensor tensor) {
  ValueType type = tensor.type();
  return add(Op::Constant, std::move(type), {}, std::move(tensor));
}

Value Builder::splat(const ValueType& type, uint64_t bits) {
  Tensor scalar(TensorType{type.dtype, {}});
  scalar.set_bits(0, bits);
  return broadcast(constant(std::move(scalar)), type.shape, {});
}

Value Builder::filled(const ValueType& type, double number) {
  return splat(type, bits_of(number, type.dtype));
}

Value Builder::size(const Size& size) {
  const ValueType type{DType::I64, {}};
  return size.is_fixed() ? splat(type, size.fixed())
                         : add(Op::Size, type, {}, SizeAttributes{size});
}

Value Builder::iota(ValueType type, int64_t axis) {
  return add(Op::Iota, std::move(type), {}, AxisAttributes{axis});
}

void Builder::output(std::string name, Value value, std::optional<std::string> alias) {
  graph_.outputs.push_back({.name = std::move(name),
                            .type = value.type().high(),
                            .alias = std::move(alias),
                            .sizes = value.type().formulas()});
  graph_.results.push_back(value.id());
}

Graph Builder::finish(std::string name, DimValues dims) && {
  graph_.name = std::move(name);
  graph_.dims = std::move(dims);
  graph_.nodes.reserve(nodes_.size());
  for (; !nodes_.empty(); nodes_.pop_front()) {
    drop_repeats(nodes_.front().names);
    graph_.nodes.push_back(std::move(nodes_.front()));
  }
  return std::move(graph_);
}

std::optional<uint64_t> splat_bits(Value value) {
  const Value source = value.op() == Op::Broadcast ? value[0] : value;
  if (source.op() != Op::Constant || source.type().elements() != 1) return std::nullopt;
  return source.get<Tensor>().bits(0);
}

Value elementwise(Op op, const std::vector<Value>& operands) {
  DETC_ASSERT(is_elementwise(op) && op != Op::Convert && op != Op::Bitcast);
  DETC_ASSERT(!operands.empty());
  ValueType type = operands.back().type();
  if (is_comparison(op) || op == Op::IsFinite) type.dtype = DType::Bool;
  if (op == Op::Normal) type.dtype = DType::F32;
  return operands[0].builder().add(op, std::move(type), operands);
}

Value convert(Value x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().add(Op::Convert, {dtype, x.shape()}, {x});
}

Value bitcast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().add(Op::Bitcast, {dtype, x.shape()}, {x});
}

Value canonicalize(Value x) { return is_float(x.dtype()) ? add_on(x, Op::Convert, x.shape()) : x; }

Value reshape(Value x, Shape shape) {
  return shape == x.shape() ? x : add_on(x, Op::Reshape, std::move(shape));
}

Value transpose(Value x, Dims perm) {
  DETC_ASSERT(std::ranges::is_permutation(perm, axis_range(0, x.rank())));
  if (std::ranges::is_sorted(perm)) return x;
  Shape shape = pick(x.shape(), perm);
  return add_on(x, Op::Transpose, std::move(shape), AxesAttributes{std::move(perm)});
}

Value broadcast(Value x, Shape shape, Dims axes) {
  DETC_ASSERT(std::ssize(axes) == x.rank());
  for (int64_t i = 0; i < x.rank(); ++i) {
    DETC_ASSERT(axes[i] >= 0 && axes[i] < std::ssize(shape));
    DETC_ASSERT(x.shape()[i] == 1 || x.shape()[i] == shape[axes[i]]);
  }
  if (shape == x.shape() && std::ranges::is_sorted(axes)) return x;
  return add_on(x, Op::Broadcast, std::move(shape), AxesAttributes{std::move(axes)});
}

Value slice(Value x, Shape start, const Shape& stop, Dims step) {
  DETC_ASSERT(std::ssize(start) == x.rank() && stop.size() == start.size() &&
              step.size() == start.size());
  Shape shape(x.rank());
  for (int64_t i = 0; i < x.rank(); ++i) {
    DETC_ASSERT(maybe(start[i] >= 0) && maybe(start[i] <= stop[i]) &&
                maybe(stop[i] <= x.shape()[i]) && step[i] > 0);
    shape[i] = ceil_div(stop[i] - start[i], step[i]);
    if (shape[i].high() <= 1) step[i] = 1;
  }
  if (shape == x.shape()) return x;
  return add_on(x, Op::Slice, std::move(shape), SliceAttributes{std::move(start), std::move(step)});
}

Value slice_axis(Value x, int64_t axis, const Size& start, const Size& stop) {
  return slice(x, with_entry(Shape(x.rank(), 0), axis, start), with_entry(x.shape(), axis, stop),
               Dims(x.rank(), 1));
}

Value conform(Value x, const Shape& shape) {
  return slice(x, Shape(x.rank(), 0), shape, Dims(x.rank(), 1));
}

Value reverse(Value x, Dims axes) {
  std::erase_if(axes, [&](int64_t axis) { return x.shape()[axis].high() <= 1; });
  if (axes.empty()) return x;
  std::ranges::sort(axes);
  return add_on(x, Op::Reverse, x.shape(), AxesAttributes{std::move(axes)});
}

Value window(Value x, const Shape& sizes, Dims strides, Dims dilation) {
  DETC_ASSERT(std::ssize(sizes) == x.rank() && strides.size() == sizes.size() &&
              dilation.size() == sizes.size());
  if (x.rank() == 0) return x;
  Shape places(x.rank());
  for (int64_t i = 0; i < x.rank(); ++i) {
    const Size extent = max((sizes[i] - 1) * dilation[i] + 1, 0);
    places[i] = max((x.shape()[i] - extent) / strides[i] + 1, 0);
  }
  return add_on(x, Op::Window, joined(std::move(places), sizes),
                WindowAttributes{std::move(strides), std::move(dilation)});
}

Value concat(const std::vector<Value>& parts, int64_t axis) {
  DETC_ASSERT(!parts.empty());
  ValueType type{parts[0].dtype(), with_entry(parts[0].shape(), axis, 0)};
  std::vector<Value> kept;
  for (Value part : parts) {
    DETC_ASSERT(part.dtype() == type.dtype);
    DETC_ASSERT(with_entry(part.shape(), axis, type.shape[axis]) == type.shape);
    type.shape[axis] += part.shape()[axis];
    if (part.shape()[axis].high() > 0) kept.push_back(part);
  }
  if (kept.size() <= 1) return kept.empty() ? parts[0] : kept[0];
  return kept[0].builder().add(Op::Concat, std::move(type), kept, AxisAttributes{axis});
}

Value pad(Value x, Value scalar, Shape low, const Shape& high, Dims interior) {
  DETC_ASSERT(scalar.rank() == 0 && scalar.dtype() == x.dtype());
  DETC_ASSERT(std::ssize(low) == x.rank() && high.size() == low.size() &&
              interior.size() == low.size());
  Shape shape = x.shape();
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (shape[i].high() <= 1) interior[i] = 0;
    shape[i] += low[i] + high[i] + max(shape[i] - 1, 0) * interior[i];
    DETC_ASSERT(maybe(shape[i] >= 0) && interior[i] >= 0);
  }
  if (shape == x.shape() && all_equal_to(low, 0) && all_equal_to(interior, 0)) return x;
  if (x.type().elements() == 0) return broadcast(scalar, std::move(shape), {});
  return x.builder().add(Op::Pad, {x.dtype(), std::move(shape)}, {x, scalar},
                         PadAttributes{std::move(low), std::move(interior)});
}

Value pad_axis(Value x, int64_t axis, const Size& size, uint64_t bits) {
  if (x.shape()[axis] == size) return x;
  const Shape zeros(x.rank(), 0);
  return pad(x, x.builder().splat({x.dtype(), {}}, bits), zeros,
             with_entry(zeros, axis, size - x.shape()[axis]), Dims(x.rank(), 0));
}

Value reduce(Value x, Dims axes, Combine combine, Order order) {
  DETC_ASSERT(!is_half(x.dtype()) && combine != Combine::Set);
  if (axes.empty()) {
    if (combine == Combine::Moments) return elementwise(Op::Sub, {x, x});
    // One term still meets its lane's +0, which turns -0 into +0.
    if (combine != Combine::Add || order != Order::Lanes || !is_float(x.dtype())) {
      return canonicalize(x);
    }
    return elementwise(Op::Add, {x, x.builder().splat(x.type(), 0)});
  }
  std::ranges::sort(axes);
  Shape shape = drop_axes(x.shape(), axes);
  DETC_ASSERT(shape.size() + axes.size() == x.shape().size());
  if (x.type().elements() == 0) {
    return x.builder().splat({x.dtype(), shape}, identity_bits(combine, x.dtype()));
  }
  const MomentCounts counts{combine == Combine::Moments ? product(pick(x.shape(), axes)) : 0};
  return add_on(x, Op::Reduce, std::move(shape),
                ReduceAttributes{std::move(axes), combine, order, counts});
}

Value dot(Value a, Value b, Profile profile) {
  DETC_ASSERT(a.rank() == 3 && b.rank() == 3 && a.dtype() == b.dtype());
  DETC_ASSERT(is_half(a.dtype()) == (profile != Profile::Portable));
  DETC_ASSERT(a.shape()[0] == b.shape()[0] && a.shape()[2] == b.shape()[1]);
  const ValueType type{compute_dtype(a.dtype()), {a.shape()[0], a.shape()[1], b.shape()[2]}};
  if (a.shape()[2] == 0) return a.builder().splat(type, 0);
  return a.builder().add(Op::Dot, type, {a, b}, DotAttributes{profile});
}

}  // namespace detc
