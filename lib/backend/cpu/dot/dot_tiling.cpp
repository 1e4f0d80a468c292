#include "backend/cpu/dot/dot_tiling.h"

#include <algorithm>
#include <limits>

#include "backend/emit/analysis.h"

namespace detc::cpu {
namespace {

struct RegisterTile {
  int64_t rows, vectors;
};

/// The time of one step along the depth, in issued FMAs.
double step_time(int64_t rows, int64_t vectors, const CpuMachine& machine) {
  // For each load: the least time that it takes, and what it adds to the step in any case.
  constexpr double kLoadInterval = 1.3, kLoadOverhead = 0.1;
  if (rows == 0 || vectors == 0) return 0;
  const auto loads = double(rows + vectors);
  return std::max({double(rows * vectors), double(machine.fmas_in_flight), kLoadInterval * loads}) +
         kLoadOverhead * loads;
}

RegisterTile choose_register_tile(int64_t m, int64_t vectors, const CpuMachine& machine) {
  constexpr int64_t kMaxRows = 8;  // Each needs an address register.
  constexpr int64_t kMaxVectors = 8;
  RegisterTile best{1, 1};
  double best_time = std::numeric_limits<double>::infinity();
  for (int64_t rows = 1; rows <= std::min(m, kMaxRows); ++rows) {
    for (int64_t wide = 1; wide <= std::min(vectors, kMaxVectors); ++wide) {
      if (rows * wide + (rows > 1 ? wide + 1 : 2) > machine.vector_registers) continue;
      const auto strip = [&](int64_t height) {
        const int64_t whole = vectors / wide;
        return double(whole) * step_time(height, wide, machine) +
               step_time(height, vectors % wide, machine);
      };
      const int64_t whole = m / rows;
      const double time = double(whole) * strip(rows) + strip(m % rows);
      if (time < best_time) std::tie(best, best_time) = std::pair(RegisterTile{rows, wide}, time);
    }
  }
  return best;
}

/// The load, if `id` is only that and it does not wrap around along the depth.
const Expr* plain_load(const Kernel& kernel, ExprId id, bool may_widen) {
  const Expr* expr = &kernel[id];
  if (may_widen && expr->kind == Expr::Kind::Apply && expr->op == Op::Convert) {
    expr = &kernel[expr->operands[0]];
  }
  if (expr->kind != Expr::Kind::Load || !expr->operands.empty()) return nullptr;
  const bool straight = std::ranges::all_of(expr->index.terms(), [&](const Index::Term& term) {
    return term.atom->kind == Atom::Kind::Variable ||
           (axes_of(kernel, Index(term)) >> kDepth & 1) == 0;
  });
  return straight ? expr : nullptr;
}

bool reads_a_in_place(const Kernel& kernel, ExprId a, const CpuMachine& machine) {
  const Expr* load = plain_load(kernel, a, false);
  if (load == nullptr) return false;
  const int64_t row_bytes = stride_along(kernel, *load, kM) * size_of(load->dtype);
  // Rows that are whole ways apart share few sets of the first-level cache.
  return row_bytes == 0 || row_bytes % machine.cache_way_bytes != 0;
}

bool reads_b_in_place(const Kernel& kernel, ExprId b, bool reused) {
  constexpr int64_t kCompactBytes = 256;
  const Expr* load = plain_load(kernel, b, !reused);
  if (load == nullptr || stride_along(kernel, *load, kN) > 1) return false;
  return !reused || stride_along(kernel, *load, kDepth) * size_of(load->dtype) <= kCompactBytes;
}

int64_t epilogue_cost(const Kernel& kernel) {
  int64_t cost = std::ssize(kernel.stores);
  for (const Expr& expr : kernel.exprs) cost += expr.varies_with(kDepth) ? 0 : cost_of(expr);
  return cost;
}

}  // namespace

DotTiling choose_dot_tiling(const Kernel& kernel, const CpuMachine& machine) {
  constexpr int64_t kBlockRows = 192, kBlockColumns = 384;
  constexpr int64_t kShortestSegment = 4, kCheapEpilogue = 10, kShallow = 128;
  constexpr double kTaskProducts = 1 << 18;
  const Expr& product = kernel[product_of(kernel)];
  const ExprId a = product.operands[0], b = product.operands[1];
  const int64_t batch = kernel.extents[kBatch], m = kernel.extents[kM], n = kernel.extents[kN];
  const int64_t depth = kernel.extents[kDepth];

  DotTiling tiling{};
  tiling.width = std::min(machine.vector_bytes / std::max(4, size_of(product.dtype)),
                          width_for(std::min(n, kLanes)));
  tiling.transpose_b = contiguity(kernel, {b}, kDepth) > contiguity(kernel, {b}, kN);
  RegisterTile tile = choose_register_tile(m, ceil_div(n, tiling.width), machine);
  // Few rows only wait for `b`, which then comes fastest as a few long streams.
  const bool streams_columns = tiling.transpose_b && m <= 4;
  if (streams_columns) tile = {m, 1};
  const int64_t tile_columns = tile.vectors * tiling.width;
  tiling.unroll = 2;
  tiling.transpose_a = m >= tile.rows &&
                       contiguity(kernel, {a}, kM) > contiguity(kernel, {a}, kDepth) &&
                       straight_run(kernel, kM) == m;
  tiling.pack_a = (tiling.transpose_a && n > tile_columns) || !reads_a_in_place(kernel, a, machine);
  tiling.segment = straight_run(kernel, kDepth);
  if (tiling.segment < kShortestSegment) tiling.segment = depth;
  const int64_t cost = epilogue_cost(kernel);
  tiling.finishes_in_registers = depth <= kShallow && cost <= kCheapEpilogue;
  // Two registers at a time let long chains of arithmetic overlap.
  tiling.finish_width = tiling.width * (cost > kCheapEpilogue ? 2 : 1);
  tiling.pack_b = !reads_b_in_place(kernel, b, m > tile.rows);

  Tiling& rows = tiling.rows =
      Tiling::with_blocks_of(m, tile.rows, ceil_div(kBlockRows, tile.rows));
  Tiling& columns = tiling.columns =
      Tiling::with_blocks_of(n, tile_columns, streams_columns ? 1 : kBlockColumns / tile_columns);
  const auto blocks = [&] { return batch * rows.blocks * columns.blocks; };
  const auto block_products = [&] {
    // Loading an element of `b` from memory takes as long as this many rows of products.
    constexpr int64_t kRowsPerLoad = 8;
    return double(std::max(rows.block_size(), kRowsPerLoad) * columns.block_size() * depth);
  };
  while (blocks() < enough_blocks(machine) && block_products() >= 2 * kTaskProducts) {
    // More column blocks pack `a` more often, and more row blocks read `b` more often.
    const bool cut_columns = columns.blocks < columns.tiles() &&
                             (!tiling.pack_a || 2 * columns.block_size() > rows.block_size());
    Tiling& cut = cut_columns ? columns : rows;
    if (cut.blocks == cut.tiles()) break;
    cut.blocks = std::min(2 * cut.blocks, cut.tiles());
  }
  tiling.tasks = Tiling::with_blocks_of(blocks(), 1, int64_t(kTaskProducts / block_products()));
  return tiling;
}

}  // namespace detc::cpu
