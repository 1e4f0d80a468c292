#include <numeric>

#include "driver/context.h"

namespace cudasim {
namespace {

constexpr unsigned kNonBlocking = 1, kDisableTiming = 2;

void refuse_capture(const CapturePoint& point) {
  if (point.graph != nullptr) {
    fail(Result::CaptureUnsupported, {"only launches and events can be captured"});
  }
}

void wait_in_capture(Stream& stream, const CapturePoint& point) {
  if (point.graph == nullptr ||
      (stream.capture.graph != nullptr && stream.capture.graph != point.graph)) {
    fail(Result::CaptureIsolation, {"the event is not part of the stream's capture"});
  }
  stream.capture.graph = point.graph;
  std::vector<size_t>& own = stream.capture.dependencies;
  for (const size_t node : point.dependencies) {
    if (std::find(own.begin(), own.end(), node) == own.end()) own.push_back(node);
  }
}

}  // namespace

Stream& Context::stream(Stream* handle) {
  constexpr uintptr_t kLegacy = 1, kPerThread = 2;
  const auto value = reinterpret_cast<uintptr_t>(handle);
  if (value == kPerThread) fail(Result::NotSupported, {"the per-thread stream is not supported"});
  return value <= kLegacy ? default_stream : streams.get(handle);
}

Clock& Context::tail(Stream& stream) {
  refuse_capture(stream.capture);
  if (&stream == &default_stream) {
    for (const auto& [other, owner] : streams) {
      if (other->blocking) stream.clock.join(other->clock);
    }
  } else if (stream.blocking) {
    stream.clock.join(default_stream.clock);
  }
  return stream.clock;
}

void Context::submit(Stream& stream, Task task) {
  timeline.submit(stream.queue, tail(stream), std::move(task));
}

CUDASIM_API cuStreamCreate(Stream** stream, unsigned flags) {
  return in_context(__func__, [&](Context& context) {
    if (flags > kNonBlocking) fail(Result::InvalidValue, {"unknown flags"});
    output(stream) = context.streams.add({context.timeline.add_queue(), flags != kNonBlocking});
  });
}

CUDASIM_API cuStreamDestroy_v2(Stream* handle) {
  return in_context(__func__, [&](Context& context) {
    const Stream& stream = context.streams.get(handle);
    if (stream.blocking) context.default_stream.clock.join(stream.clock);
    context.streams.remove(handle);
  });
}

CUDASIM_API cuStreamSynchronize(Stream* stream) {
  return in_context(__func__, [&](Context& context) {
    context.timeline.wait_for(context.tail(context.stream(stream)));
  });
}

CUDASIM_API cuStreamQuery(Stream* stream) {
  return in_context(__func__, [&](Context& context) {
    if (!context.timeline.poll(context.tail(context.stream(stream)))) fail(Result::NotReady, {});
  });
}

CUDASIM_API cuStreamWaitEvent(Stream* stream_handle, Event* event_handle, unsigned flags) {
  return in_context(__func__, [&](Context& context) {
    if (flags != 0) fail(Result::InvalidValue, {"unknown flags"});
    Stream& stream = context.stream(stream_handle);
    const Event& event = context.events.get(event_handle);
    if (!event.recorded) return;
    if (stream.capture.graph != nullptr || event.capture.graph != nullptr) {
      return wait_in_capture(stream, event.capture);
    }
    context.tail(stream).join(event.clock);
  });
}

CUDASIM_API cuEventCreate(Event** event, unsigned flags) {
  return in_context(__func__, [&](Context& context) {
    output(event) = context.events.add({.timed = (flags & kDisableTiming) == 0});
  });
}

CUDASIM_API cuEventDestroy_v2(Event* event) {
  return in_context(__func__, [&](Context& context) { context.events.remove(event); });
}

CUDASIM_API cuEventRecord(Event* event_handle, Stream* stream_handle) {
  return in_context(__func__, [&](Context& context) {
    Event& event = context.events.get(event_handle);
    Stream& stream = context.stream(stream_handle);
    event.recorded = true;
    event.capture = stream.capture;
    if (stream.capture.graph == nullptr) event.clock = context.tail(stream);
    const std::vector<uint64_t>& tasks = context.timeline.submitted().counts;
    event.position = std::accumulate(tasks.begin(), tasks.end(), uint64_t{0});
  });
}

CUDASIM_API cuEventSynchronize(Event* handle) {
  return in_context(__func__, [&](Context& context) {
    const Event& event = context.events.get(handle);
    refuse_capture(event.capture);
    context.timeline.wait_for(event.clock);
  });
}

// There is no time here: every launch, copy and fill counts as one microsecond.
CUDASIM_API cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return in_context(__func__, [&](Context& context) {
    for (Event* handle : {start, end}) {
      const Event& event = context.events.get(handle);
      if (!event.timed || !event.recorded) {
        fail(Result::InvalidHandle, {"both events must be timed and recorded"});
      }
      if (!context.timeline.poll(event.clock)) fail(Result::NotReady, {});
    }
    output(milliseconds) =
        static_cast<float>(static_cast<int64_t>(end->position - start->position)) / 1000;
  });
}

CUDASIM_API cuEventElapsedTime_v2(float* milliseconds, Event* start, Event* end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

}  // namespace cudasim
