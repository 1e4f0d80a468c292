#pragma once

#include "backend/heroes/sorting.h"

namespace detc::cpu {

Schedule schedule_sort(const Kernel& kernel, const CpuMachine& machine);
Schedule schedule_top_k(const Kernel& kernel, const CpuMachine& machine);

/// Sorts whole rows, and writes as many of their first records as `result` takes.
Schedule sort_lists(const Lists& keys, const Lists& result, const CpuMachine& machine);
/// Copies `from`, in vectors, to `to`, which is at least as long.
void copy_records(Frame& frame, const List& from, const List& to);
/// Writes the first records of `list`, in order, to `to`. `list` lies in scratch memory, may be
/// overwritten, and has equal keys in the order of their indices.
void sort_in_task(Frame& frame, const List& list, const List& to);
/// A step whose tasks call `visit` on each of `count` items, which take `cost` instructions each.
Step step_over(const Size& count, const Size& cost,
               std::function<void(Frame&, const Index&)> visit);
/// A step that sorts each row within one task.
Step sort_rows_step(const Lists& from, const Lists& to);

}  // namespace detc::cpu
