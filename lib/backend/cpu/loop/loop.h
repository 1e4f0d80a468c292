#pragma once

#include "backend/emit/schedule.h"
#include "backend/heroes/transposition.h"

namespace detc::cpu {

Schedule schedule_loop(const Kernel& kernel, const CpuMachine& machine);

/// For a loop that reads across the lines that it writes, through tiles.
Schedule schedule_transposing_loop(const Kernel& kernel, const Transposition& shape);
inline constexpr int kShortestTransposedAxis = 8;

/// A transposition into lines too short for tiles, such as an image's channels. Its vectors lie
/// along `tall`, and are interleaved in registers as they are stored.
std::optional<Transposition> find_interleaving(const Kernel& kernel);
Schedule schedule_interleaving_loop(const Kernel& kernel, const Transposition& shape,
                                    const CpuMachine& machine);

}  // namespace detc::cpu
