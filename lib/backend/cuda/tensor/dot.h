#pragma once

#include <memory>

#include "backend/cuda/tensor/product.h"
#include "backend/emit/schedule.h"

namespace detc::cuda {

using TensorProducts = std::vector<std::shared_ptr<const TensorProduct>>;
/// Gives the ways to multiply some form of a dot's kernel, which they may refer to.
using ProductMaker = std::function<TensorProducts(const Kernel&)>;

/// A dot as a pipeline of tiles, for the runs with at least `fewest_rows` rows.
Schedule schedule_on_tensor_cores(const std::string& name, const Kernel& kernel,
                                  int64_t fewest_rows, const ProductMaker& make,
                                  const GpuMachine& machine);

}  // namespace detc::cuda
