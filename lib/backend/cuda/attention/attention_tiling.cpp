#include <algorithm>

#include "backend/cuda/attention/attention.h"
#include "backend/cuda/tensor/mma.h"

namespace detc::cuda {
namespace {

constexpr int kPieceBytes = 256;

/// The width of equal pieces that cover `length`.
int even_piece(int64_t length, int widest, int multiple) {
  return int(round_up(ceil_div(length, ceil_div(length, widest)), multiple));
}

void choose_pieces(AttentionTiling& tiling, const Attention& attention) {
  const int widest = kPieceBytes / size_of(tiling.dtype);
  if (attention.on_tensor_cores()) {
    // Rows of an odd length are loaded into a register for each element.
    const auto piece = [&](int64_t length) {
      return even_piece(length, length % 2 == 0 ? widest : kWarp, kMmaDepth);
    };
    tiling.key_piece = piece(attention.depth);
    tiling.value_piece = piece(attention.columns);
  } else {
    tiling.key_piece = even_piece(attention.depth, widest, tiling.vector());
    tiling.value_piece = round_up(attention.columns, kWarp) % widest == 0 ? widest : kWarp;
  }
  // A thread keeps its rows' sums in registers.
  const int slice = widest * (attention.on_tensor_cores() ? 1 : tiling.across == kWarp ? 4 : 2);
  tiling.value_pieces =
      even_piece(attention.columns, slice, tiling.value_piece) / tiling.value_piece;
}

}  // namespace

Dims AttentionTiling::grid(const Attention& attention) const {
  return {attention.groups, ceil_div(attention.rows, rows()), ceil_div(attention.columns, slice()),
          splits ? attention.blocks() : 1};
}

int64_t AttentionTiling::shared_bytes(const Attention& attention) const {
  constexpr int64_t kLiveSetsAndPadding = 3 << 10;
  const int64_t query_tiles = keeps_queries ? ceil_div(attention.depth, key_piece) : 2;
  const int64_t per_row = query_tiles * stride(key_piece) + (is_half(dtype) ? 0 : kWeightStride);
  return (2 * stage_size() + rows() * per_row) * size_of(dtype) + kLiveSetsAndPadding;
}

AttentionTiling choose_attention_tiling(const Attention& attention, const GpuMachine& machine) {
  const bool mma = attention.on_tensor_cores();
  // With few rows, a whole warp shares each.
  const int across = mma ? 4 : attention.rows <= 2 * AttentionTiling::kWarps ? kWarp : 8;
  const int fewest = mma               ? 2
                     : across == kWarp ? int(ceil_div(attention.rows, AttentionTiling::kWarps))
                                       : 1;
  AttentionTiling tiling{across, fewest, mma ? attention.operand_dtype : attention.dtype};
  choose_pieces(tiling, attention);
  tiling.keeps_queries = tiling.shared_bytes(attention) <= machine.block.shared_bytes;

  // Taller tiles reuse k and v more, as long as they fill the device.
  const bool odd = attention.depth % 2 != 0 || attention.columns % 2 != 0;
  const bool short_of_registers = mma ? odd || tiling.slice() > 64 : attention.dtype == DType::F64;
  const int most = short_of_registers ? 2 : 4;
  while (tiling.thread_rows < most && tiling.rows() < attention.rows && tiling.keeps_queries) {
    AttentionTiling taller = tiling;
    taller.thread_rows *= 2;
    if (taller.shared_bytes(attention) > machine.block.shared_bytes ||
        product(taller.grid(attention)) < 2 * machine.multiprocessors) {
      break;
    }
    tiling = taller;
  }
  tiling.splits = attention.rows <= kMostSplitRows && attention.blocks() > 2 &&
                  product(tiling.grid(attention)) < 4 * machine.multiprocessors;
  return tiling;
}

}  // namespace detc::cuda
