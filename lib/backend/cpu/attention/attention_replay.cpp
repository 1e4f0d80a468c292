#include "backend/cpu/attention/attention.h"
#include "backend/cpu/common/tensor_core.h"

namespace detc::cpu {

// The sums stay in scratch memory, so that the code of a block is emitted once.
std::vector<Reg> ProductTile::replay(Frame& frame, const Attention& attention, Reg depth,
                                     const Size& extent, Reg partial, const Filter& filter) const {
  const TensorCoreCode core(attention.attributes.profile);
  const int products = core.products();
  const DType half = attention.operand_dtype;
  const Reg zero = constant(DType::F32, 0), end = convert(depth, DType::I64);
  const auto array = [&](DType dtype, int64_t rows, int64_t row_size) {
    return [&frame, row_size, this, start = frame.allocate(dtype, rows * row_size * width)](
               const Index& i, const Index& j) {
      return frame.address(start, (i * row_size + j) * width);
    };
  };
  const auto sum = array(DType::F32, scalars, vectors);
  const auto rounded = array(half, vectors, products);
  const auto packed = array(DType::U32, vectors, core.words());
  const Pointer packed_row = frame.allocate(DType::U32, core.words());

  const auto pack_columns = [&](const Index& first, const Index& i) {
    frame.loop(products, [&](const Index& n) {
      const Index k = frame.variable(minimum(frame.value(first + n), end - 1), extent);
      for (int64_t j = 0; j < vectors; ++j) {
        const Reg counts = both(frame.value(first + n) < end, filter ? filter(i, j, k) : Reg());
        store(rounded(j, n), convert(select(counts, vector(j, k), zero), half));
      }
    });
    frame.loop(vectors, [&](const Index& j) {
      std::vector<Reg> halves(products);
      for (int n = 0; n < products; ++n) halves[n] = load(rounded(j, n), width);
      core.pack_columns(packed(j, 0), halves);
    });
  };
  const auto add_block = [&](const Index& first, const Index& i) {
    const Reg inside = frame.value(first + lanes(products), DType::I64) < end;
    core.pack_row(packed_row, convert(load_masked(scalar(i, first), inside), half));
    std::vector<Reg> sums(vectors);
    std::vector<Pointer> columns(vectors);
    for (int64_t j = 0; j < vectors; ++j) {
      sums[j] = load(sum(i, j), width);
      columns[j] = packed(j, 0);
    }
    sums = core.add_block(sums, {packed_row}, columns);
    for (int64_t j = 0; j < vectors; ++j) store(sum(i, j), sums[j]);
  };

  frame.loop(scalars * vectors, [&](const Index& n) { store(sum(0, n), splat(zero, width)); });
  frame.loop(frame.value(0), (end + (products - 1)) / products, ceil_div(extent, products),
             [&](const Index& block) {
               frame.loop(scalars, [&](const Index& i) {
                 const Reg is_first = frame.value(i) == 0;
                 if_then(filter ? is_first | partial : is_first,
                         [&] { pack_columns(block * products, i); });
                 add_block(block * products, i);
               });
             });
  std::vector<Reg> results(scalars * vectors);
  for (int64_t n = 0; n < std::ssize(results); ++n) results[n] = load(sum(0, n), width);
  return results;
}

}  // namespace detc::cpu
