#include <numeric>

#include "instructions/lanewise.h"
#include "instructions/tensor_core.h"
#include "machine/request.h"

// A warp's matrix instructions. All their operands are made of 8×8 matrices that lie alike: lane l
// holds the two neighbours in row l / 4 from column 2 · (l % 4) on.
namespace cudasim {
namespace {

void takes_whole_warp(Decoder& d, Handler run) {
  d.required_choice({"sync"});
  d.required_choice({"aligned"});
  d.instruction.members = d.constant(kAllLanes);
  d.instruction.flow = Flow::Collective;
  d.instruction.inner = run;
  d.instruction.run = [](Warp& warp, const Instruction& i, Mask lanes) {
    if (lanes != kAllLanes) {
      warp.fault(i, *Lanes{~lanes}, Result::LaunchFailed,
                 {"a matrix instruction needs all 32 lanes, and this one is absent or has exited"});
    }
    i.inner(warp, i, lanes);
  };
}

/// Appends a vector of `count` 32-bit registers to the operands.
void take_vector(Decoder& d, size_t count, Type type, bool written) {
  const Term& vector = d.take_operand();
  if (vector.kind != Term::List || vector.items.size() != count) {
    d.reject({"expected a vector of ", count, " registers"});
  }
  for (const Term& term : vector.items) {
    d.append(written ? d.destination(term, type) : d.source(term, type));
  }
}

/// Lane 8m + r gives the address of row r of matrix m. Mode 1 transposes.
void load_matrices(Warp& warp, const Instruction& i, Mask) {
  const bool transposed = i.mode == 1;
  const Request request(warp, i, kAllLanes >> (kLanes - 8 * i.operand_count), Access::Read,
                        {.space = i.space,
                         .address = i.address,
                         .bytes = 16,
                         .receivers = transposed ? Receivers::Columns : Receivers::Rows});
  for (int matrix = 0; matrix < i.operand_count; ++matrix) {
    uint16_t halves[8][8];
    for (int row = 0; row < 8; ++row) {
      const int lane = 8 * matrix + row;
      if (request.addresses[lane] - kSharedWindow >= kWindowBytes) {
        request.fault(lane, Result::IllegalAddress, {"a matrix must lie in shared memory"});
      }
      std::memcpy(halves[row], request.data[lane], 16);
    }
    for (int row = 0; transposed && row < 8; ++row) {
      for (int column = 0; column < row; ++column) {
        std::swap(halves[row][column], halves[column][row]);
      }
    }
    std::memcpy(warp.lanes<uint32_t>(i.operands[matrix]), halves, sizeof halves);
  }
}

void decode_load_matrices(Decoder& d) {
  Instruction& i = d.instruction;
  d.require_target(75);
  d.required_choice({"m8n8"});
  d.required_choice({"b16"});
  i.mode = d.has("trans") ? 1 : 0;
  i.space = d.take_space();
  if (i.space != Space::Shared && i.space != Space::Generic) d.reject({"reads shared memory"});
  take_vector(d, size_t{1} << d.required_choice({"x1", "x2", "x4"}), kU32, true);
  i.address = d.take_address(i.space);
  takes_whole_warp(d, load_matrices);
}

/// The operands are d, a, b and c. The mode is the depth.
void multiply(Warp& warp, const Instruction& i, Mask) {
  MatrixProduct product{i.source_type, i.mode};
  const Slot* operand = &i.operands[4];
  for (int matrix = 0; matrix < product.depth / 4; ++matrix) {
    const auto* halves = warp.lanes<uint16_t>(*operand++);
    for (int row = 0; row < 8; ++row) {
      std::memcpy(&product.a[matrix % 2 * 8 + row][matrix / 2 * 8], halves + 8 * row, 16);
    }
  }
  // The rows of b's matrices are its columns.
  for (int first = 0; first < product.depth; first += 8) {
    const auto* halves = warp.lanes<uint16_t>(*operand++);
    for (int at = 0; at < 64; ++at) product.b[first + at % 8][at / 8] = halves[at];
  }
  const auto accumulator = [&](int word, int lane) -> uint32_t& {
    return product.c[word / 2 * 8 + lane / 4][lane % 4 * 2 + word % 2];
  };
  for (int word = 0; word < 4; ++word) {
    const uint32_t* c = warp.lanes<uint32_t>(operand[word]);
    for (int lane = 0; lane < kLanes; ++lane) accumulator(word, lane) = c[lane];
  }
  multiply_accumulate(product, warp.block->machine.capability);
  for (int word = 0; word < 4; ++word) {
    uint32_t* d = warp.lanes<uint32_t>(i.operands[word]);
    for (int lane = 0; lane < kLanes; ++lane) d[lane] = accumulator(word, lane);
  }
  ++warp.block->counters.matrix_products;
}

/// Likewise for bytes. A register of `a` has four steps of one row, and one of `b` four of one
/// column: lane l has those from 4 · (l % 4) on, of the row or column l / 4.
void multiply_bytes(Warp& warp, const Instruction& i, Mask) {
  constexpr int kMostDepth = 32;
  const int depth = i.mode;
  const Slot* operand = &i.operands[4];
  const auto unpack = [&](Type type, int32_t (*lines)[kMostDepth], int first) {
    const auto* bytes = warp.lanes<uint8_t>(*operand++);
    for (int at = 0; at < 4 * kLanes; ++at) {
      lines[at / 16][first + at % 16] = static_cast<int32_t>(extend(bytes[at], type));
    }
  };
  int32_t rows[16][kMostDepth], columns[8][kMostDepth];
  for (int first = 0; first < depth; first += 16) {
    unpack(i.type, rows, first);
    unpack(i.type, rows + 8, first);
  }
  for (int first = 0; first < depth; first += 16) unpack(i.source_type, columns, first);
  uint32_t sums[4][kLanes];
  for (int word = 0; word < 4; ++word) {
    const uint32_t* c = warp.lanes<uint32_t>(operand[word]);
    for (int lane = 0; lane < kLanes; ++lane) {
      const int32_t *row = rows[word / 2 * 8 + lane / 4],
                    *column = columns[lane % 4 * 2 + word % 2];
      const int64_t sum =
          int64_t{static_cast<int32_t>(c[lane])} + std::inner_product(row, row + depth, column, 0);
      sums[word][lane] =
          static_cast<uint32_t>(i.saturate ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
    }
  }
  for (int word = 0; word < 4; ++word) {
    std::memcpy(warp.lanes<uint32_t>(i.operands[word]), sums[word], sizeof sums[word]);
  }
  ++warp.block->counters.matrix_products;
}

void decode_multiply(Decoder& d) {
  constexpr Type kS32{Type::Signed, 32};
  Instruction& i = d.instruction;
  d.require_target(80);
  i.mode = 8 << d.required_choice({"m16n8k8", "m16n8k16", "m16n8k32"});
  d.required_choice({"row"});
  d.required_choice({"col"});
  const Type types[] = {d.take_type(), d.take_type(), d.take_type(), d.take_type()};
  i.type = types[1];
  i.source_type = types[2];
  const auto is_byte = [](Type type) {
    return type.width() == 8 && (type.kind == Type::Signed || type.kind == Type::Unsigned);
  };
  const bool on_halves = types[0] == kF32 && types[1] == types[2] && types[1].is_float() &&
                         types[1].width() == 16 && i.mode <= 16;
  const bool on_bytes = types[0] == kS32 && is_byte(types[1]) && is_byte(types[2]) && i.mode >= 16;
  if (types[3] != types[0] || (!on_halves && !on_bytes)) {
    d.reject({"multiplies 8 or 16 halves and adds in f32, or 16 or 32 bytes and adds in s32"});
  }
  i.saturate = on_bytes && d.has("satfinite");
  const int matrices = i.mode * types[1].bytes() / 16;
  take_vector(d, 4, types[0], true);
  take_vector(d, 2 * matrices, kU32, false);
  take_vector(d, matrices, kU32, false);
  take_vector(d, 4, types[0], false);
  takes_whole_warp(d, on_bytes ? multiply_bytes : multiply);
}

constexpr Opcode kOpcodes[] = {{"ldmatrix", decode_load_matrices}, {"mma", decode_multiply}};

}  // namespace

std::span<const Opcode> matrix_opcodes() { return kOpcodes; }

}  // namespace cudasim
