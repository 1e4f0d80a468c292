#pragma once

#include "common/inputs.h"
#include "common/log.h"
#include "common/output_guard.h"

namespace detc::cli {

/// Tells `guard` of every `-i` file, even one that gives no input.
void guard_inputs(OutputGuard& guard, const InputFlags& flags, const Inputs& inputs);

/// Saves the results of `run` or `eval`.
void write_outputs(const std::filesystem::path& path, const std::vector<NamedTensor>& outputs);

int64_t count_nans(const Tensor& tensor);

/// Warns, after `context`, if outputs other than taps have NaN and no input has.
void warn_of_new_nans(const Inputs& inputs, const std::vector<OutputSpec>& specs,
                      const std::vector<NamedTensor>& outputs, const std::string& context = {});

/// Prints as `print` does, but on standard error if `output` takes standard output for itself.
class Commentary {
 public:
  explicit Commentary(const std::filesystem::path& output);

  template <class... Parts>
  void operator()(const Parts&... parts) const {
    const std::string text = cat(parts...);
    std::fwrite(text.data(), 1, text.size(), stream_);
  }

 private:
  std::FILE* stream_;
};

}  // namespace detc::cli
