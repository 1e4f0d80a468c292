#pragma once

#include <filesystem>

#include "tensor/tensor.h"

namespace detc {

/// Reads what `numpy.save` writes. The tensor lies in the mapped file, unless Fortran order, byte
/// order or alignment forces a copy. Every Error has the file's path as its origin.
Tensor read_npy(const std::filesystem::path& path);

}  // namespace detc
