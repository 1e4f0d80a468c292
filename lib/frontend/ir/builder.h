#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "frontend/ir/graph.h"

namespace detc {

class Builder;

/// A node of a graph under construction. References into it stay valid as the graph grows.
class Value {
 public:
  Value() = default;
  Value(Builder* builder, NodeId id) : builder_(builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  NodeId id() const { return id_; }
  const Node& node() const;
  Op op() const { return node().op; }
  const ValueType& type() const { return node().type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  template <class T>
  const T& get() const {
    return node().get<T>();
  }
  /// Operand `i`.
  Value operator[](size_t i) const { return {builder_, node().operands[i]}; }
  std::vector<Value> operands() const;
  bool operator==(const Value&) const = default;

 private:
  Builder* builder_ = nullptr;
  NodeId id_ = -1;
};

class Builder {
 public:
  explicit Builder(Precision precision = {}, DimRanges ranges = {},
                   std::vector<Requirement> requirements = {});
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const Precision& precision() const { return graph_.precision; }
  const DimRanges& ranges() const { return graph_.ranges; }

  /// For the builders of loops and branches, in frontend/control.
  ControlFlow& control() { return graph_.control; }
  /// Where the nodes and requirements added from now on lie.
  RegionId region() const { return region_; }
  void set_region(RegionId region) { region_ = region; }

  /// Fails with `reason()` if the condition cannot hold. If it holds only at some sizes, a run at
  /// the others is refused with that reason: at its start, or as a `Guard` on its way.
  void require(const Condition& condition, const std::function<std::string()>& reason);

  /// The source nodes that the nodes added from now on belong to.
  void set_names(std::vector<std::string> names) { names_ = std::move(names); }
  const std::vector<std::string>& names() const { return names_; }
  /// Records that `value` also computes these source nodes.
  void add_names(Value value, const std::vector<std::string>& names);

  Value add(Op op, ValueType type, const std::vector<Value>& operands, Attributes attributes = {});
  Value input(InputSpec spec);
  Value constant(Tensor tensor);
  /// A scalar constant with these bits, broadcast to the type's shape.
  Value splat(const ValueType& type, uint64_t bits);
  /// Likewise with a number, converted to the type's dtype.
  Value filled(const ValueType& type, double number);
  /// An `i64` scalar.
  Value size(const Size& size);
  Value iota(ValueType type, int64_t axis);
  void output(std::string name, Value value, std::optional<std::string> alias = {});

  const Node& node(NodeId id) const { return nodes_[id]; }
  Graph finish(std::string name = {}, DimValues dims = {}) &&;

 private:
  Graph graph_;
  std::deque<Node> nodes_;
  std::vector<std::string> names_;
  RegionId region_ = kTopLevel;
  std::set<std::pair<RegionId, std::string>> guarded_;
};

inline const Node& Value::node() const { return builder_->node(id_); }

/// The bits of every element, if `value` is a constant of one element or a broadcast of one.
std::optional<uint64_t> splat_bits(Value value);

// These infer their result's type, and assert that the operands fit: checking users' graphs is
// the reader's job. One that would change nothing returns its operand.

/// Any elementwise op but Convert and Bitcast, on operands of one shape.
Value elementwise(Op op, const std::vector<Value>& operands);
Value convert(Value x, DType dtype);
/// x in the dtype that arithmetic on it is done in.
inline Value widened(Value x) { return convert(x, compute_dtype(x.dtype())); }
Value bitcast(Value x, DType dtype);
/// x with its NaNs made canonical.
Value canonicalize(Value x);
Value reshape(Value x, Shape shape);
Value transpose(Value x, Dims perm);
Value broadcast(Value x, Shape shape, Dims axes);
Value slice(Value x, Shape start, const Shape& stop, Dims step);
/// x[start:stop] on one axis.
Value slice_axis(Value x, int64_t axis, const Size& start, const Size& stop);
/// x under a shape that its builder has required to equal its own.
Value conform(Value x, const Shape& shape);
Value reverse(Value x, Dims axes);
Value window(Value x, const Shape& sizes, Dims strides, Dims dilation);
Value concat(const std::vector<Value>& parts, int64_t axis);
Value pad(Value x, Value scalar, Shape low, const Shape& high, Dims interior);
/// Lengthens one axis to `size`, at its end, with elements that have these bits.
Value pad_axis(Value x, int64_t axis, const Size& size, uint64_t bits);
Value reduce(Value x, Dims axes, Combine combine, Order order = Order::Lanes);
Value dot(Value a, Value b, Profile profile = Profile::Portable);

}  // namespace detc
