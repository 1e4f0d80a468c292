#include "messages/sink.h"

#include "messages/format.h"

namespace detc {

double Stopwatch::seconds() const {
  return head_start_ + std::chrono::duration<double>(Clock::now() - start_).count();
}

void Stopwatch::lap(MessageSink& sink, const std::string& step) {
  sink.detail(cat(step, ": ", fixed(seconds() * 1e3, 1), " ms"));
  *this = Stopwatch();
}

}  // namespace detc
