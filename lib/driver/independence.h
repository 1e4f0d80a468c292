#pragma once

#include <vector>

#include "backend/bundle/compile.h"
#include "driver/driver.h"

namespace detc::driver {

/// Which dimensions of each of `variants` are independent. For those of a fixed size it reads the
/// source again, with them as ranges. It never fails, and warns if the rows of a batch are mixed.
std::vector<Independence> find_independence(const SourceFile& source, const GraphOptions& options,
                                            const std::vector<Graph>& variants, MessageSink& sink);

}  // namespace detc::driver
