#pragma once

#include "driver/settings.h"
#include "driver/timeline.h"

namespace cudasim {

/// Owns the objects of one kind, so that a stale or foreign handle is an error and not a crash.
template <class T>
class Handles {
 public:
  T* add(T object) {
    auto owned = std::make_unique<T>(std::move(object));
    T* handle = owned.get();
    objects_.emplace(handle, std::move(owned));
    return handle;
  }
  T& get(T* handle) const {
    if (!objects_.contains(handle)) fail(Result::InvalidHandle, {"the handle is not a live one"});
    return *handle;
  }
  void remove(T* handle) { objects_.erase(&get(handle)); }
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  std::map<T*, std::unique_ptr<T>, std::less<>> objects_;
};

struct LoadedFunction {
  std::shared_ptr<const Kernel> kernel;
  uint64_t dynamic_shared_limit;
};

struct Module {
  std::map<std::string, LoadedFunction*, std::less<>> functions;
  std::map<std::string, Region*, std::less<>> variables;
};

struct GraphNode {
  size_t index;
  std::vector<size_t> dependencies;
  std::shared_ptr<const Launch> launch;
  uint64_t graph;
  bool enabled = true;  ///< If not, it only passes on its dependencies.
};

struct Graph {
  uint64_t id;
  std::vector<GraphNode*> nodes;
};

struct GraphExecutable {
  std::vector<GraphNode> nodes;
  std::vector<size_t> queues;  ///< Of each node.
  Clock last_launch;
};

/// Where a capturing stream, or an event recorded in one, stands in the graph.
struct CapturePoint {
  Graph* graph = nullptr;
  std::vector<size_t> dependencies;
};

struct Stream {
  size_t queue;
  bool blocking;
  Clock clock;
  CapturePoint capture;
  bool began_capture = false;
};

struct Event {
  bool timed;
  bool recorded = false;
  Clock clock;
  CapturePoint capture;
  uint64_t position = 0;  ///< How many tasks came before it.
};

/// The device's primary context.
struct Context {
  explicit Context(const Settings& chosen);

  /// Null is the legacy default stream.
  Stream& stream(Stream* handle);
  /// The point that new work in the stream follows, with the default stream's implicit waits.
  Clock& tail(Stream& stream);
  void submit(Stream& stream, Task task);
  void synchronize() { timeline.wait_for(Clock(timeline.submitted())); }
  Region& allocate(const std::string& description, uint64_t bytes);
  /// A task that runs the launch. `where` names its stream or graph node.
  Task launch_task(const std::shared_ptr<const Launch>& launch, const std::string& where);
  void save_counters() const;

  Settings settings;
  Machine machine;
  Timeline timeline;
  Stream default_stream;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Module> modules;
  Handles<LoadedFunction> functions;
  Handles<Graph> graphs;
  Handles<GraphNode> nodes;
  Handles<GraphExecutable> executables;
  std::map<std::string, Counters> counters;
  std::map<void*, uint64_t> mapped;  ///< The device address of each block of mapped host memory.
  /// How often each call was made, and the "kernels" and "bytes_to_host" that were submitted.
  std::map<std::string_view, uint64_t> totals;
  uint64_t allocations = 0, graphs_created = 0;
};

/// CUDA_KERNEL_NODE_PARAMS_v2, and the arguments of cuLaunchKernel.
struct LaunchParameters {
  LoadedFunction* function;
  Dim3 grid, block;
  unsigned shared_bytes;
  void** parameters;
  void** extra;
  void* kernel;
  void* context;
};

/// Checks a launch against the device's limits, and copies its parameters.
std::shared_ptr<const Launch> prepare_launch(Context& context, const LaunchParameters& parameters);
GraphNode* add_node(Context& context, Graph& graph, std::vector<size_t> dependencies,
                    std::shared_ptr<const Launch> launch);

/// A borrowed callable, so that each entry point adds little code.
template <class... Arguments>
class Body {
 public:
  template <class F>
  Body(const F& body)
      : body_(&body), call_([](const void* f, Arguments... arguments) {
          (*static_cast<const F*>(f))(arguments...);
        }) {}
  void operator()(Arguments... arguments) const { call_(body_, arguments...); }

 private:
  const void* body_;
  void (*call_)(const void*, Arguments...);
};

/// Runs an entry point's body under the driver's lock. Prints a fault, and returns its code.
Result guarded(const char* call, Body<> body);
/// The same, for a call that needs a current context which has not failed.
Result in_context(const char* call, Body<Context&> body);

template <class T>
T& output(T* pointer) {
  if (pointer == nullptr) fail(Result::InvalidValue, {"a pointer argument is null"});
  return *pointer;
}

}  // namespace cudasim

#define CUDASIM_API extern "C" __attribute__((visibility("default"))) cudasim::Result
