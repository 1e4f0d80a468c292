// Runs requests through the bundle of gpt2_graph.py, as many at a time as its batch holds.
#pragma once

#include <detc.hpp>
#include <vector>

#include "tokenizer.h"

namespace gpt2 {

struct Request {
  Tokens tokens;  // The prompt, which is not empty, and then what has been generated.
  int32_t new_tokens = 40;
  uint64_t seed = 0;
  float temperature = 0.8F;
  int32_t top_k = 40;
};

/// Extends each request until it has its new tokens, or samples the end of text, which is left out.
/// A request's tokens depend on nothing but the request and the weights.
void generate(const detc::Bundle& bundle, const detc_context_options& options,
              const Tokenizer& tokenizer, std::vector<Request>& requests);

}  // namespace gpt2
