#pragma once

#include <memory>

#include "backend/cuda/tensor/product.h"
#include "backend/emit/schedule.h"

namespace detc::cuda {

/// The product may refer to the kernel, which is some form of the dot's.
using ProductMaker = std::function<std::shared_ptr<const TensorProduct>(const Kernel&)>;

/// A dot as a pipeline of tiles, for the runs with at least `fewest_rows` rows.
Schedule schedule_on_tensor_cores(const std::string& name, const Kernel& kernel,
                                  int64_t fewest_rows, const ProductMaker& make,
                                  const GpuMachine& machine);

}  // namespace detc::cuda
