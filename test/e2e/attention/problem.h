#pragma once

#include <string>
#include <vector>

#include "e2e/same_bits.h"
#include "support/text.h"

namespace detc::test {

/// One attention of the inputs q, k, v and perhaps m.
struct Problem {
  int64_t batch = 1, heads = 1, key_heads = 1, queries = 1, keys = 1, depth = 1, columns = 1;
  /// The mask's shape as "[2,1,1,70]", or nothing.
  std::string mask;
  bool causal = false;
  std::string dtype = "f32";
  Precision precision;

  std::string inputs() const {
    return cat("q ", dtype, '[', join(Dims{batch, heads, queries, depth}, ","), "] k ", dtype, '[',
               join(Dims{batch, key_heads, keys, depth}, ","), "] v ", dtype, '[',
               join(Dims{batch, key_heads, keys, columns}, ","), ']', mask.empty() ? "" : " m bool",
               mask);
  }
  std::string attention(const std::string& name = "y") const {
    return node(name, "attention", mask.empty() ? "'q', 'k', 'v'" : "'q', 'k', 'v', 'm'",
                causal ? "'causal': true" : "");
  }
  Graph graph() const { return make_graph(inputs(), {attention()}, "'y'", precision); }
  std::string name() const { return cat(inputs(), causal ? " causal " : " ", precision.profile); }

  Problem in(const std::string& other, Profile profile = Profile::Portable) const {
    Problem copy = *this;
    copy.dtype = other;
    copy.precision.profile = profile;
    return copy;
  }
  /// In each arithmetic.
  std::vector<Problem> in_all_profiles() const {
    return {*this, in("f16", Profile::Sm80), in("bf16", Profile::Sm90)};
  }
};

}  // namespace detc::test
