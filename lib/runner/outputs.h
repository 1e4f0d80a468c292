#pragma once

#include "runner/inputs.h"

namespace detc::runner {

/// Saves the results of a run or an evaluation as a safetensors file.
void write_outputs(const std::filesystem::path& path, const std::vector<NamedTensor>& outputs,
                   MessageSink& sink);

/// A detail for each output whose shape the run has found. `specs` are at the run's sizes.
void tell_found_shapes(const std::vector<OutputSpec>& specs,
                       const std::vector<NamedTensor>& outputs, MessageSink& sink);

int64_t count_nans(const Tensor& tensor);
/// NaNs and infinities.
int64_t count_non_finite(const Tensor& tensor);

/// Warns, after `prefix`, if outputs other than taps have NaN and no input has.
void warn_of_new_nans(const Inputs& inputs, const std::vector<OutputSpec>& specs,
                      const std::vector<NamedTensor>& outputs, MessageSink& sink,
                      const std::string& prefix = {});

}  // namespace detc::runner
