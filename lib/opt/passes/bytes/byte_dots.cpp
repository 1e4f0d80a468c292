#include "opt/passes/bytes/byte_dots.h"

#include "frontend/folding/constant_folder.h"
#include "frontend/ir/axes.h"
#include "frontend/ir/products.h"
#include "opt/passes/bytes/byte_weights.h"
#include "opt/passes/bytes/centred.h"
#include "opt/passes/bytes/joined_groups.h"
#include "opt/passes/bytes/tied_tables.h"
#include "opt/passes/prepack.h"
#include "opt/rewrite/convolutions.h"
#include "opt/rewrite/rewrite.h"
#include "opt/rewrite/sizes.h"
#include "opt/rewrite/stacks.h"
#include "opt/rewrite/weights.h"
#include "support/sha256.h"
#include "support/text.h"

namespace detc {
namespace {

/// Making words of a computed operand costs about as much as multiplying it by this many rows.
constexpr int64_t kFewestRowsForComputedWords = 4;
/// With fewer channels, padding each place would waste more than copying the windows does.
constexpr int64_t kFewestPaddedChannels = 3;

Value transposed(Value matrices) { return transpose(matrices, {0, 2, 1}); }

/// An operand of a Dot, whose zero is an `i32` scalar or has size 1 along K.
struct Factor : Centred {
  Factor flipped() const {
    return {{transposed(codes), zero && zero->rank() != 0 ? transposed(*zero) : zero}};
  }
  bool is_weight() const { return narrow_weight(codes).has_value(); }
};

std::optional<Factor> as_factor(Value operand, int64_t depth_axis) {
  std::optional<Centred> parts = as_centred(operand);
  if (!parts) return std::nullopt;
  if (std::optional<Value>& zero = parts->zero; zero && zero->rank() != 0) {
    if (!is_level_along(*zero, depth_axis) || operand.shape()[depth_axis].low() == 0) {
      return std::nullopt;
    }
    zero = slice_axis(*zero, depth_axis, 0, 1);
  }
  if (parts->zero) parts->zero = convert(*parts->zero, DType::I32);
  return Factor{*parts};
}

/// A scalar, or a value of rank 3, repeated to fill `shape`.
Value spread(Value v, const Shape& shape) { return broadcast(v, shape, axis_range(0, v.rank())); }

/// The sums along an axis, which keeps the size 1.
Value sums_along(Value v, int64_t axis) {
  return reshape(reduce(convert(v, DType::I32), {axis}, Combine::Add),
                 with_entry(v.shape(), axis, 1));
}

/// The windows of a convolution, each of which has all channels of the places that it covers.
struct Patches {
  Value source;
  Shape sizes;
  WindowAttributes steps;

  Size channels() const { return sizes.back(); }
  /// The same places of a source with another number of channels.
  Value over(Value other) const {
    return window(other, with_entry(sizes, other.rank() - 1, other.shape().back()), steps.strides,
                  steps.dilation);
  }
};

/// If each row of this left operand is one patch.
std::optional<Patches> as_patches(Value rows) {
  if (rows.op() != Op::Reshape || rows[0].op() != Op::Window) return std::nullopt;
  const Value windows = rows[0], source = windows[0];
  const Patches patches{source,
                        Shape(windows.shape().begin() + source.rank(), windows.shape().end()),
                        windows.get<WindowAttributes>()};
  const bool fits = source.rank() > 0 && patches.channels() == source.shape().back() &&
                    patches.channels().low() > 0 && patches.steps.dilation.back() == 1 &&
                    product(patches.sizes) == rows.shape()[2];
  return fits ? std::optional(patches) : std::nullopt;
}

/// The sums along K of a left operand less its zero point.
Value row_sums(const Factor& a) {
  const Shape shape = with_entry(a.codes.shape(), 2, 1);
  Value sums;
  if (const std::optional<Patches> patches = as_patches(a.codes)) {
    const int64_t rank = patches->source.rank();
    const Value places = patches->over(sums_along(patches->source, rank - 1));
    sums = reshape(reduce(places, axis_range(rank, 2 * rank), Combine::Add, Order::Chain), shape);
  } else {
    sums = sums_along(a.codes, 2);
  }
  if (!a.zero) return sums;
  const Value depth = filled_with(sums.builder(), a.zero->type(), a.codes.shape()[2]);
  return elementwise(Op::Sub, {sums, spread(elementwise(Op::Mul, {*a.zero, depth}), shape)});
}

/// The left operand of a ByteDot. Its K was runs of `steps`, and is now runs of `padded_steps`.
struct PaddedRows {
  Value bytes;
  Size steps, padded_steps;
};

PaddedRows in_whole_words(Value bytes) {
  const Size depth = bytes.shape()[2];
  if (const std::optional<Patches> patches = as_patches(bytes)) {
    const Size channels = patches->channels(), padded = round_up(channels, kWordBytes);
    if (channels.is_fixed() && channels.fixed() >= kFewestPaddedChannels && padded != channels) {
      const Value wider = pad_axis(patches->source, patches->source.rank() - 1, padded, 0);
      return {
          reshape(patches->over(wider), with_entry(bytes.shape(), 2, depth / channels * padded)),
          channels, padded};
    }
  }
  const Size padded = round_up(depth, kWordBytes);
  return {pad_axis(bytes, 2, padded, 0), depth, padded};
}

/// The right operand of a ByteDot, and the zero point that its bytes have.
struct Columns {
  Value words, sums;
  int most = 0;
  std::optional<Value> zero;

  void add_zero(Value more) {
    more = spread(more, sums.shape());
    zero = zero ? elementwise(Op::Add, {*zero, more}) : more;
  }
};

Columns computed_columns(const Factor& b, const PaddedRows& a) {
  Builder& builder = b.codes.builder();
  Value bytes = b.codes;
  std::optional<Value> zero = b.zero;
  if (bytes.dtype() == DType::U8) {
    bytes = bitcast(elementwise(Op::Xor, {bytes, builder.splat(bytes.type(), 0x80)}), DType::I8);
    const Value old = zero.value_or(builder.splat({DType::I32, {}}, 0));
    zero = elementwise(Op::Sub, {old, builder.splat(old.type(), 0x80)});
  }
  const Shape shape = bytes.shape();
  Value padded = bytes;
  if (a.steps != shape[1]) {
    padded = reshape(bytes, {shape[0], shape[1] / a.steps, a.steps, shape[2]});
  }
  padded = reshape(pad_axis(padded, padded.rank() - 2, a.padded_steps, 0),
                   with_entry(shape, 1, a.bytes.shape()[2]));
  return {words_of(padded), sums_along(bytes, 1), -INT8_MIN, zero};
}

bool is_all_zero(const Tensor& tensor) {
  return std::ranges::all_of(tensor.bytes(), [](std::byte byte) { return byte == std::byte{0}; });
}

class ByteDotter {
 public:
  explicit ByteDotter(TiedTables& tables) : tables_(&tables) {}

  std::optional<Value> operator()(Value v) {
    if (v.op() != Op::Dot || is_float(v.dtype()) || size_of(v.dtype()) != sizeof(int32_t) ||
        v.type().elements() == 0 || v[0].shape()[2].high() < kWordBytes ||
        is_depthwise_convolution(v) || folder_.is_constant(v)) {
      return std::nullopt;
    }
    const std::optional<Factor> a = as_factor(v[0], 2), b = as_factor(v[1], 1);
    if (!a || !b) return std::nullopt;
    if (const std::optional<Value> sums = multiply_groups(*a, v[1])) {
      return convert(*sums, v.dtype());
    }
    const bool flips =
        a->is_weight() && (!is_byte(a->codes.dtype()) ||
                           v.shape()[2].low() < std::min(kPanelWidth, v.shape()[1].high()));
    const std::optional<Value> sums =
        flips ? multiply(b->flipped(), a->flipped()) : multiply(*a, *b);
    if (!sums) return std::nullopt;
    return convert(flips ? transposed(*sums) : *sums, v.dtype());
  }

 private:
  std::optional<Value> multiply_groups(const Factor& a, Value weights) {
    if (a.zero && a.zero->rank() != 0) return std::nullopt;
    const std::optional<JoinedGroups> groups = join_groups(a.codes, weights, folder_);
    const std::optional<Value> sums =
        groups ? multiply({{groups->rows, a.zero}}, {{groups->weights}}) : std::nullopt;
    return sums ? std::optional(groups->parted(*sums)) : std::nullopt;
  }

  std::optional<Value> multiply(const Factor& a, const Factor& b) {
    if (!is_byte(a.codes.dtype())) return std::nullopt;
    const PaddedRows rows = in_whole_words(a.codes);
    std::optional<Columns> columns;
    if (b.is_weight()) {
      columns = constant_columns(b, rows);
    } else if (const std::optional<Stack> stack = find_stack(b.codes);
               stack && narrow_weight(stack->all)) {
      columns = chosen_columns(*stack, b.zero, rows);
    } else if (is_byte(b.codes.dtype()) &&
               a.codes.shape()[1].high() >= kFewestRowsForComputedWords) {
      columns = computed_columns(b, rows);
    }
    if (!columns) return std::nullopt;

    Value result = byte_dot(rows.bytes, columns->words, columns->sums, columns->most);
    const auto take_off = [&](Value sums, Value zero) {
      const Shape& shape = zero.rank() == 0 ? sums.shape() : result.shape();
      const Value term = elementwise(Op::Mul, {spread(sums, shape), spread(zero, shape)});
      result = elementwise(Op::Sub, {result, spread(term, result.shape())});
    };
    if (a.zero) take_off(columns->sums, *a.zero);
    if (columns->zero) take_off(row_sums(a), *columns->zero);
    return result;
  }

  std::optional<Columns> constant_columns(const Factor& b, const PaddedRows& a) {
    const DepthPadding padding{a.steps.fixed(), a.padded_steps.fixed()};
    Builder& builder = b.codes.builder();
    const ValueType type{DType::I32, with_entry(b.codes.shape(), 1, 1)};
    const std::optional<Tensor> known =
        b.zero ? folder_.compute(spread(*b.zero, type.shape)) : std::nullopt;
    const std::optional<ByteWeights>& weights =
        shared_weights(contents_(b.codes), known.value_or(Tensor(type.fixed())), padding);
    if (!weights) return std::nullopt;
    const Value words = a.steps == b.codes.shape()[1] ? tables_->words(b.codes, *weights)
                                                      : builder.constant(weights->words);
    Columns columns{words, builder.constant(weights->sums), weights->most};
    if (!is_all_zero(weights->zeros)) columns.zero = builder.constant(weights->zeros);
    if (b.zero && !known) columns.add_zero(*b.zero);
    return columns;
  }

  /// All of the stack's words are made while compiling, and the run chooses among those.
  std::optional<Columns> chosen_columns(const Stack& stack, const std::optional<Value>& zero,
                                        const PaddedRows& a) {
    const bool is_shared = zero && zero->rank() == 0 && folder_.is_constant(*zero);
    std::optional<Columns> columns =
        constant_columns({{stack.all, is_shared ? zero : std::nullopt}}, a);
    if (!columns) return std::nullopt;
    columns->words = stack.chosen(columns->words);
    columns->sums = stack.chosen(columns->sums);
    if (columns->zero) columns->zero = stack.chosen(*columns->zero);
    if (zero && !is_shared) columns->add_zero(*zero);
    return columns;
  }

  /// Codes that many dots multiply, as those of an unrolled loop do, are read once.
  const std::optional<ByteWeights>& shared_weights(const Tensor& codes, const Tensor& zeros,
                                                   DepthPadding padding) {
    const auto [entry, added] =
        weights_.try_emplace(cat(codes.type(), identity_of(codes), ' ', sha256_hex(zeros.bytes()),
                                 ' ', padding.steps, ' ', padding.padded_steps));
    if (added) entry->second = {codes, byte_weights(codes, zeros, padding)};
    return entry->second.second;
  }

  TiedTables* tables_;
  /// It computes zero points and joined groups. What it cannot afford is left to the run.
  ConstantFolder folder_{int64_t{1} << 28, ConstantFolder::Results::Deferred};
  Contents contents_;
  /// With the codes, whose identity holds while they live.
  std::map<std::string, std::pair<Tensor, std::optional<ByteWeights>>> weights_;
};

}  // namespace

Graph use_byte_dots(const Graph& graph) {
  const auto is_integer_dot = [](const Node& node) {
    return node.op == Op::Dot && !is_float(node.type.dtype);
  };
  if (std::ranges::none_of(graph.nodes, is_integer_dot)) return graph;
  TiedTables tables(graph);
  return tables.with_lookups_of_words(rewrite(graph, ByteDotter(tables)));
}

}  // namespace detc
