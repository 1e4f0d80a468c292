#pragma once

#include <stdexcept>
#include <string>

#include "support/text.h"

namespace detc {

/// A failure that is not a bug in detc. Caught in `main` and at the C API only, except to add
/// its origin and throw it on.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    BadInput,  ///< The user can mend it: exit status 2.
    System,    ///< A fault of the device or the system: exit status 3.
  };

  /// `origin` says where the fault lies, such as `mlp.json: /nodes/4 ("logits")`.
  Error(Kind kind, const std::string& message, std::string origin = {})
      : std::runtime_error(message), kind_(kind), origin_(std::move(origin)) {}

  Kind kind() const { return kind_; }
  const std::string& origin() const { return origin_; }
  /// The same error, placed at `origin` unless it already has a place.
  Error at(const std::string& origin) const {
    return {kind_, what(), origin_.empty() ? origin : origin_};
  }
  /// "origin: error: message".
  std::string report() const {
    return cat(origin_, origin_.empty() ? "" : ": ", "error: ", what());
  }

 private:
  Kind kind_;
  std::string origin_;
};

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(Error::Kind::BadInput, cat(parts...));
}

template <class... Parts>
[[noreturn]] void fail_system(const Parts&... parts) {
  throw Error(Error::Kind::System, cat(parts...));
}

[[noreturn]] void abort_on_bug(const char* what, const char* file, int line);

}  // namespace detc

/// States an invariant. It is checked in every build: a wrong answer is worse than an abort.
#define DETC_ASSERT(condition) \
  ((condition) ? void() : ::detc::abort_on_bug(#condition, __FILE_NAME__, __LINE__))
#define DETC_UNREACHABLE() ::detc::abort_on_bug("unreachable", __FILE_NAME__, __LINE__)
