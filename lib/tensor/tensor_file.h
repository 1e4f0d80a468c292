#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "support/files.h"
#include "tensor/tensor.h"

// What the readers of tensor files share.
namespace detc {

/// The tensor that starts at `offset` in `file`. It is deferred if it is misaligned there.
Tensor tensor_in(const std::shared_ptr<const MappedFile>& file, uint64_t offset, TensorType type);

/// Fails, naming what the file is, if it is one of those that are often mistaken for a tensor file.
void refuse_other_formats(std::string_view contents, std::string_view expected);

/// The bytes that `type` takes, or nothing if a size is negative or they overflow.
std::optional<int64_t> checked_bytes(const TensorType& type);

}  // namespace detc
