#pragma once

#include "frontend/interface/sizes.h"
#include "frontend/onnx/control/unrolling.h"
#include "frontend/onnx/found/bounds.h"

namespace detc::onnx {

struct Walked {
  /// Each has the model's name for it, and none is repeated.
  std::vector<Term> outputs;
  std::vector<std::string> warnings;
  /// Those that `--bound` may name. Empty if there is no such flag and no found dimension.
  NamedTerms values;
};

/// Begins the message that lists the refused nodes, each on a line.
inline constexpr std::string_view kImportFailure = "cannot import the model:\n  ";

/// Lowers the model into `draft`, with functions inlined. Fails with one message
/// for all the nodes that it refuses, unless no output needs any of them.
Walked walk(const Model& model, const SettledDims& dims, Draft& draft, Measures& measures,
            Unrolling& unrolling);

/// The name of the input that is added if the model draws random numbers.
std::string seed_name(const Model& model);

}  // namespace detc::onnx
