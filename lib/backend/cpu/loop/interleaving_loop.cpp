#include <numeric>

#include "backend/cpu/common/tiling.h"
#include "backend/cpu/loop/loop.h"
#include "backend/emit/analysis.h"
#include "backend/emit/elements.h"

namespace detc::cpu {
namespace {

/// Lane 0 of each vector, then lane 1 of each, and so on, in as many vectors.
std::vector<Reg> interleaved(const std::vector<Reg>& vectors) {
  const int count = int(vectors.size()), width = vectors[0].width();
  std::vector<Reg> halves = vectors;
  while (halves.size() > 2) {
    std::vector<int> all(size_t{2} * halves[0].width());
    std::iota(all.begin(), all.end(), 0);
    std::vector<Reg> joined;
    for (size_t i = 0; i < halves.size(); i += 2) {
      joined.push_back(pick_lanes(halves[i], halves[std::min(i + 1, halves.size() - 1)], all));
    }
    halves = std::move(joined);
  }
  std::vector<Reg> result;
  for (int first = 0; first < count * width; first += width) {
    std::vector<int> picks(width);
    for (int i = 0; i < width; ++i) picks[i] = (first + i) % count * width + (first + i) / count;
    result.push_back(pick_lanes(halves[0], halves[1], picks));
  }
  return result;
}

/// Stores `width` lines of `wide` elements, from element `first` on.
void store_lines(Frame& frame, const Index& first, int64_t wide, int width) {
  std::vector<Elements> columns, parts;
  for (int64_t i = 0; i < wide; ++i) {
    columns.emplace_back(frame, Position{first + lanes(width) * wide + i});
    parts.emplace_back(frame, Position{first + i * width + lanes(width)});
  }
  const std::vector<Store>& stores = frame.kernel().stores;
  for (const Store& store : stores) {
    std::vector<Reg> values;
    values.reserve(wide);
    for (Elements& column : columns) values.push_back(splat(column[store.value], width));
    values = interleaved(values);
    for (int64_t i = 0; i < wide; ++i) parts[i].provide(store.value, values[i]);
  }
  for (Elements& part : parts) part.store_all();
}

}  // namespace

std::optional<Transposition> find_interleaving(const Kernel& kernel) {
  constexpr int64_t kMostUnrolledCost = 400;
  const std::optional<Transposition> shape = find_transposition(kernel, 2);
  if (!shape || !shape->wide.is_fixed() || shape->middle != 1) return std::nullopt;
  const int64_t wide = shape->wide.fixed();
  const bool suits = wide < kShortestTransposedAxis &&
                     shape->tall.high() >= 2 * kShortestTransposedAxis &&
                     wide * cost_per_element(kernel) <= kMostUnrolledCost;
  return suits ? shape : std::nullopt;
}

Schedule schedule_interleaving_loop(const Kernel& kernel, const Transposition& shape,
                                    const CpuMachine& machine) {
  const int64_t wide = shape.wide.fixed();
  const int width = machine.vector_bytes / std::max(4, widest_access(kernel, kElement));
  const int64_t task_lines = kTaskCost / cost_per_element(kernel) / wide;
  const auto vectors = Tiling::with_blocks_of(shape.tall, width, task_lines / width);
  const auto planes = Tiling::with_blocks_of(shape.outer, 1, task_lines / max(shape.tall, 1));
  const auto emit_plane = [=](Frame& frame, const Index& plane) {
    vectors.for_each(frame, frame.task() % vectors.blocks,
                     [&](const Index& top, const Index&, const Size& lines) {
                       if (lines == width)
                         return store_lines(frame, shape.element(plane, top, 0), wide, width);
                       frame.loop(lines, [&](const Index& line) {
                         Elements(frame, {shape.element(plane, top + line, lanes(width_for(wide)))})
                             .limit_lanes(wide)
                             .store_all();
                       });
                     });
  };
  const auto emit = [=](Frame& frame) {
    planes.for_each(
        frame, frame.task() / vectors.blocks,
        [&](const Index& plane, const Index&, const Size&) { emit_plane(frame, plane); });
  };
  return {"transpose", {{planes.blocks * vectors.blocks, emit}}};
}

}  // namespace detc::cpu
