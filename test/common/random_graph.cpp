#include <random>

#include "common/graphs.h"
#include "common/tensors.h"
#include "frontend/ir/axes.h"
#include "frontend/ops/call.h"

namespace detc::test {
namespace {

/// Draws operands and attributes by the op table alone, and keeps the draws that the op accepts.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  Graph generate(int count) && {
    const TensorType type{any_dtype(), small_sizes(below(4) + 1)};
    const TensorType types[] = {type,
                                type,
                                {type.dtype, {type.shape.back()}},
                                {DType::I32, {type.shape[0]}},
                                {DType::I32, {}},
                                {DType::Bool, type.shape}};
    for (const TensorType& each : types) {
      pool_.push_back(builder_.input({cat('x', pool_.size()), each}));
      pool_.push_back(builder_.constant(seeded_tensor(each, random_())));
    }
    pool_.push_back(builder_.iota({DType::I32, {type.shape[0]}}, 0));
    OpTable ops = op_table();
    // Leaving these out keeps each seed's graph, and its sizes fixed.
    for (const char* op :
         {"size", "size_of", "measure", "nonzero", "compress", "unique", "non_max_suppression"})
      ops.erase(op);
    ops.erase("check_range");  // It would fail the run.
    for (int added = 0; added < count;) {
      if (try_op(std::next(ops.begin(), below(std::ssize(ops)))->second)) ++added;
    }
    return std::move(builder_).finish();
  }

 private:
  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  DType any_dtype() { return below(3) == 0 ? DType::F32 : kDTypes[below(std::ssize(kDTypes))]; }

  Dims small_sizes(int64_t count) {
    Dims sizes(count);
    for (int64_t& size : sizes) size = below(40) == 0 ? 0 : below(4) + 1;
    return sizes;
  }

  Dims small_offsets(int64_t count) {
    Dims offsets(count);
    for (int64_t& offset : offsets) offset = below(8) == 0 ? -1 : below(3);
    return offsets;
  }

  Dims some_axes(int64_t rank) {
    Dims axes = axis_range(0, rank);
    for (int64_t i = 1; i < rank; ++i) std::swap(axes[i], axes[below(i + 1)]);
    axes.resize(below(rank + 1));
    return axes;
  }

  AttributeValue attribute(AttributeKind kind, int64_t rank) {
    const int64_t count = below(4) == 0 ? below(5) : rank;
    switch (kind) {
      case AttributeKind::Flag: return below(2) == 0;
      case AttributeKind::Real: return 0.125;
      case AttributeKind::Text: return std::string("text");
      case AttributeKind::Type: return any_dtype();
      case AttributeKind::Combiner: return static_cast<Combine>(below(5));
      case AttributeKind::Axis: return below(2 * rank + 1) - rank;
      case AttributeKind::Size: return below(5);
      case AttributeKind::Word: return static_cast<int64_t>(random_());
      case AttributeKind::Axes: return some_axes(rank);
      case AttributeKind::Sizes: return below(2) == 0 ? small_sizes(count) : small_offsets(count);
      case AttributeKind::Padding: return small_offsets(2 * count);
    }
    DETC_UNREACHABLE();
  }

  /// Recent values are likelier, so that ops form chains.
  Value any_value() {
    return pool_[std::ssize(pool_) - 1 - below(below(2) == 0 ? 2 : std::ssize(pool_))];
  }

  Operand later_operand() {
    constexpr long double kLiterals[] = {0, -0.0L, 1, -1, 2, 3, 4, 0.5};
    if (below(3) == 0) return {"literal", Literal{kLiterals[below(std::ssize(kLiterals))]}};
    return {"value", any_value()};
  }

  std::vector<Value> draw_and_lower(const OpSpec& spec) {
    const Value first = any_value();
    std::vector<Operand> operands;
    for (const OperandSpec& operand : spec.operands) {
      if (operand.optional && below(2) == 0) continue;
      for (int64_t left = operand.repeats ? below(first.rank() + 2) : 1; left > 0; --left) {
        operands.push_back(operands.empty() ? Operand{"value", first} : later_operand());
      }
    }
    AttributeValues attributes;
    for (const AttributeSpec& each : spec.attributes) {
      if (each.required || below(2) == 0)
        attributes.emplace(each.name, attribute(each.kind, first.rank()));
    }
    return lower(builder_, spec, operands, attributes);
  }

  bool try_op(const OpSpec& spec) {
    constexpr int64_t kLargest = 2000;
    const int attempts = spec.attributes.empty() ? 4 : 40;
    builder_.set_names({cat(spec.name, '_', pool_.size())});
    for (int attempt = 0; attempt < attempts; ++attempt) {
      try {
        const std::vector<Value> results = draw_and_lower(spec);
        if (results[0].type().elements().high() > kLargest) continue;
        for (Value result : results) {
          builder_.output(cat(spec.name, '_', pool_.size()), result);
          pool_.push_back(result);
        }
        return true;
      } catch (const Error&) {
        continue;
      }
    }
    return false;
  }

  std::mt19937_64 random_;
  Builder builder_;
  std::vector<Value> pool_;
};

}  // namespace

Graph random_graph(uint64_t seed, int count) { return Generator(seed).generate(count); }

}  // namespace detc::test
