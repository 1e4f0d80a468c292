#pragma once

#include "common/log.h"
#include "support/safetensors.h"

namespace detc::cli {

/// Saves the results of `run` or `eval`.
inline void write_outputs(const std::filesystem::path& path,
                          const std::vector<NamedTensor>& outputs) {
  write_safetensors(path, outputs);
  if (path.extension() == ".npy" || path.extension() == ".npz") {
    warn(quote(path.string()),
         " is a safetensors file despite its name, so numpy.load cannot read it");
  }
}

}  // namespace detc::cli
