#pragma once

#include <detc.hpp>
#include <memory>

namespace gpt2 {

/// Memory on a context's device, so that no step copies it. No slot is seen before it is written.
class Cache {
 public:
  Cache(const detc::Context& context, const detc_tensor_info& output);

  /// Binds it as the output and as that output's alias, which updates it in place.
  void bind(detc::Context& context) const;

 private:
  detc_tensor_info output_;
  detc_memory memory_;
  std::shared_ptr<void> data_;
};

}  // namespace gpt2
