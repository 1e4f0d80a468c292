#include <bit>
#include <climits>

#include "frontend/onnx/draft/checked.h"
#include "frontend/onnx/ops/quantized/families.h"
#include "frontend/onnx/ops/quantized/steps.h"

// Ops on weights that have a scale for each block, and codes that may be packed into bytes.
namespace detc::onnx {
namespace {

/// The "accuracy_level" at which activations may be rounded to bytes.
constexpr int64_t kByteAccuracy = 4;

int read_bits(const Site& site) {
  const int64_t bits = site.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("\"bits\" must be 2, 4 or 8, not ", bits);
  return int(bits);
}

int64_t read_block(const Site& site, std::optional<int64_t> fallback = {}) {
  const int64_t block = site.integer("block_size", fallback);
  if (block < 16 || !std::has_single_bit(uint64_t(block)))
    fail("\"block_size\" must be a power of two from 16 on, not ", block);
  return block;
}

/// The constant that x is, perhaps after reshapes.
std::optional<Term> constant_behind(Term x) {
  const Draft& draft = x.draft();
  while (draft[x].op != nullptr && draft[x].op->name == "reshape") x = draft[x].operands[0];
  const bool is_leaf = draft[x].op == nullptr && draft[x].value.op() == Op::Constant;
  return is_leaf ? std::optional(x) : std::nullopt;
}

/// The first `length` codes in each row of bytes, which hold them from the lowest bits up.
Term unpacked(Term bytes, int bits, const Size& length) {
  if (bytes.dtype() != DType::U8) fail("packed codes need the dtype u8, not ", bytes.dtype());
  Draft& draft = bytes.draft();
  const int count = CHAR_BIT / bits;
  const Shape shape = with_entry(bytes.shape(), bytes.rank() - 1, bytes.size(-1) * count);
  check_shape(draft.builder(), shape);
  Term codes = bytes;
  const std::optional<Term> constant = shape.is_fixed() ? constant_behind(bytes) : std::nullopt;
  if (count > 1 && constant) {
    codes = draft.unpacked(*constant, shape.fixed(), bits);
  } else if (count > 1) {
    const Term shifts = iota(draft, count, DType::U8) * bits;
    codes =
        reshape(emit("and", {emit("shr", {unsqueeze(bytes, -1), shifts}), (1 << bits) - 1}), shape);
  }
  return slice_axis(codes, -1, 0, length);
}

/// A parameter of `MatMulNBits`, which older models store flat.
Term as_rows(Term x, const Shape& shape, std::string_view what) {
  if (x.rank() != 1 || x.elements() != product(shape)) expect_shape(x, shape, what);
  return reshape(x, shape);
}

/// The weights of `MatMulNBits`.
struct NBits {
  Term codes;   ///< [N, K].
  Term scales;  ///< [N, blocks], as are the shifts.
  /// Zero points, or float offsets that are added after the scale.
  std::optional<Term> shifts;
  int64_t block = 0;
  /// The code that stands for 0 if there are no shifts.
  int zero = 0;
};

NBits read_nbits(const Site& site, const Shape& packed, int64_t depth) {
  const int bits = read_bits(site);
  const Shape shape = {packed[0], packed[1]};
  expect_shape(site[1], packed, "B");
  NBits weights{unpacked(flatten_from(site[1], 1), bits, depth),
                as_rows(site[2], shape, "\"scales\""),
                {},
                read_block(site)};
  if (site[2].dtype() != site[0].dtype())
    fail("\"scales\" is ", site[2].type(), ", and needs the dtype of A, ", site[0].dtype());
  constexpr std::string_view kZeros = "\"zero_points\"";
  if (!site.has_input(3)) {
    weights.zero = 1 << (bits - 1);
  } else if (is_float(site[3].dtype())) {
    weights.shifts = -wide(as_rows(site[3], shape, kZeros)) * wide(weights.scales);
  } else {
    const Shape bytes = {shape[0], ceil_div(shape[1] * bits, CHAR_BIT)};
    weights.shifts = unpacked(as_rows(site[3], bytes, kZeros), bits, shape[1]);
  }
  return weights;
}

/// The block of each step along K, unless "g_idx" is absent or is known to say what the blocks do.
std::optional<Term> reordered_groups(const Site& site, const NBits& weights) {
  if (!site.has_input(4)) return std::nullopt;
  const Size &depth = weights.codes.size(1), &blocks = weights.scales.size(1);
  if (site[4].shape() != Shape{blocks * weights.block}) expect_shape(site[4], {depth}, "\"g_idx\"");
  const Term groups = checked(slice_axis(site[4], 0, 0, depth), 0, blocks);
  Draft& draft = site.draft();
  if (!draft.is_constant(groups) || draft.input_behind(groups) != nullptr) return groups;
  const Tensor known = site.known(groups, "\"g_idx\"");
  for (int64_t k = 0; k < depth.fixed(); ++k) {
    if (int64_t(known.bits(k)) != k / weights.block) return groups;
  }
  return std::nullopt;
}

/// By the steps of `decoded`, so that `--weights-only` gives the same bits at any level.
Term exact_product(Term a, const NBits& weights, std::optional<Term> groups) {
  const auto each = [&](Term parameter) {
    return groups ? take(parameter, *groups, 1)
                  : over_blocks(parameter, 1, weights.block, weights.codes.size(1));
  };
  const bool has_offsets = weights.shifts && is_float(weights.shifts->dtype());
  Grid grid{each(weights.scales)};
  if (!has_offsets)
    grid.zero = weights.shifts ? each(*weights.shifts) : like(weights.codes, weights.zero);
  Term matrix = dequantized(weights.codes, grid);
  if (has_offsets) matrix = matrix + each(*weights.shifts);
  return emit("matmul", {a, transpose(cast(matrix, a.dtype()), {1, 0})});
}

Term nbits_product(const Site& site, const NBits& weights) {
  const int64_t level = site.integer("accuracy_level", 0);
  if (level < 0 || level > kByteAccuracy) fail("\"accuracy_level\" must be 0 to 4, not ", level);
  const std::optional<Term> groups = reordered_groups(site, weights);
  if (level != kByteAccuracy || groups) return exact_product(site[0], weights, groups);
  std::vector<Arg> operands = {site[0], weights.codes, weights.scales};
  if (weights.shifts) operands.emplace_back(*weights.shifts);
  return emit("block_dot", operands, {{"block", weights.block}, {"zero", int64_t{weights.zero}}});
}

/// Sizes of 0 in B stand for weights that are all 0.
bool is_left_out(Term b, const Shape& packed) {
  return b.elements() == 0 && std::ranges::equal(b.shape(), packed, [](auto& size, auto& usual) {
           return size == 0 || size == usual;
         });
}

Outputs lower_matmul_nbits(const Site& site) {
  if (site.integer("weight_prepacked", 0) != 0) fail("\"weight_prepacked\" is not supported");
  const Term a = site[0];
  const int64_t depth = site.integer("K"), columns = site.integer("N"), block = read_block(site);
  if (depth < 0 || columns < 0) fail("\"K\" and \"N\" cannot be negative");
  if (!is_float(a.dtype()) || a.dtype() == DType::F64) fail("A cannot be ", a.dtype());
  expect_rank(a, 1, kMaxRank, "A");
  expect_shape(a, with_entry(a.shape(), a.rank() - 1, depth), "A");
  const Shape packed = {columns, ceil_div(depth, block), block * read_bits(site) / CHAR_BIT};
  const Term y = is_left_out(site[1], packed)
                     ? broadcast(like(a, 0), with_entry(a.shape(), a.rank() - 1, columns))
                     : nbits_product(site, read_nbits(site, packed, depth));
  if (!site.has_input(5)) return y;
  expect_shape(site[5], {columns}, "the bias");
  return y + site[5];
}

/// The table of `GatherBlockQuantized`, with one code for each element.
struct BlockTable {
  Term codes;
  std::optional<Term> zeros;
  /// The code that stands for 0 if there are no zero points.
  int zero = 0;
};

BlockTable read_table(const Site& site) {
  const Term data = site[0];
  const ElementType type = element_type(data);
  const int bits = read_bits(site);
  BlockTable table{data, site.optional(3)};
  if (table.zeros && element_type(*table.zeros) != type)
    fail("it mixes ", type, " and ", element_type(*table.zeros));
  if (type.narrow_bits != 0) {
    if (bits != type.narrow_bits) fail("\"bits\" is ", bits, ", and the data is ", type);
    return table;
  }
  table.codes = unpacked(data, bits, data.size(-1) * (CHAR_BIT / bits));
  table.zero = 1 << (bits - 1);
  if (!table.zeros) return table;
  const Shape& shape = site[2].shape();
  const Size bytes = ceil_div(site[2].size(-1) * bits, CHAR_BIT);
  expect_shape(site[3], with_entry(shape, site[2].rank() - 1, bytes), "\"zero_points\"");
  table.zeros = unpacked(site[3], bits, shape.back());
  return table;
}

/// Only the gathered codes are decoded. An index that is out of range gives zeros.
Outputs lower_gather_blocks(const Site& site) {
  const BlockTable table = read_table(site);
  const int64_t rank = table.codes.rank(), block = read_block(site, 128);
  const int64_t axis = checked_axis(site.integer("gather_axis", 0), rank);
  const int64_t blocked = checked_axis(site.integer("quantize_axis", 1), rank);
  const Size &size = table.codes.size(axis), &length = table.codes.size(blocked);
  const Shape shape = with_entry(table.codes.shape(), blocked, ceil_div(length, block));
  if (!is_integer(site[1].dtype())) fail("indices need an integer dtype, not ", site[1].dtype());
  if (!is_float(site[2].dtype())) fail("\"scales\" needs a float dtype, not ", site[2].dtype());
  const Term given = cast(site[1], DType::I64);
  const Term indices = select(lt(given, 0), given + size, given);
  const auto each = [&](size_t input, Term parameter) {
    expect_shape(parameter, shape, input == 2 ? "\"scales\"" : "\"zero_points\"");
    if (blocked == axis) return take(parameter, indices / block, axis);
    return over_blocks(take(parameter, indices, axis),
                       blocked < axis ? blocked : blocked + indices.rank() - 1, block, length);
  };
  const Grid grid{each(2, site[2]),
                  table.zeros ? each(3, *table.zeros) : like(table.codes, table.zero)};
  const Term y = cast(dequantized(take(table.codes, indices, axis), grid), site[2].dtype());
  const Term inside = ge(indices, 0) & lt(indices, size);
  return select(reshape(inside, joined(inside.shape(), Shape(rank - axis - 1, 1))), y, 0);
}

}  // namespace

std::vector<OnnxOp> packed_weight_ops() {
  return {
      {"GatherBlockQuantized", 4, "bits block_size gather_axis quantize_axis", lower_gather_blocks},
      {"MatMulNBits", 6, "K N accuracy_level bits block_size weight_prepacked", lower_matmul_nbits},
  };
}

}  // namespace detc::onnx
