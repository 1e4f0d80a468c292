#pragma once

#include "backend/heroes/scan.h"

namespace detc::cpu {

/// The widest vector of a scan along rows. Squares of wider ones take longer to transpose.
inline constexpr int kRowScanBytes = 32;

/// Scans a whole piece of `kLongPiece` terms of a row, with one run in each of `width` lanes. While
/// it scans one tile of runs, it fetches the next and writes the one before, so memory never rests.
void scan_long_piece(Frame& frame, const Sweep& sweep, const Place& piece, int width);

/// `Sweep::write` for a schedule that goes along rows, which may then bypass the caches.
void write_along_row(Frame& frame, const Sweep& sweep, const Place& terms, Reg prefixes,
                     const std::vector<Reg>& carries);

}  // namespace detc::cpu
