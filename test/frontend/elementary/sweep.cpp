// Runs the unary f32 functions over every input, and prints each one's worst error and the hash of
// its results. With -g, prints a graph that computes the same hash. See
// docs/elementary-functions.md.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

#include "frontend/elementary/functions.h"
#include "frontend/elementary/host_machine.h"
#include "frontend/elementary/reference.h"

namespace detc::math {
namespace {

constexpr uint64_t kInputs = uint64_t{1} << 32;

struct Summary {
  double worst = 0;
  uint32_t argument = 0;  ///< The lowest bits with the worst error.
  uint64_t hash = 0;

  void add(const Summary& other) {
    hash += other.hash;
    if (other.worst > worst || (other.worst == worst && other.argument < argument)) {
      worst = other.worst;
      argument = other.argument;
    }
  }
};

[[gnu::flatten]] Summary measure(Op op, uint64_t first, uint64_t last, uint64_t stride) {
  Summary summary;
  for (uint64_t i = first; i < last; i += stride) {
    const auto bits = static_cast<uint32_t>(i);
    const auto x = std::bit_cast<float>(bits);
    const float y = evaluate<Host<float>>(op, x, 0);
    summary.add({ulp_error(y, reference(op, x)), bits, hash_term(bits, canonical_bits(y))});
  }
  return summary;
}

Summary sweep(Op op, uint64_t stride) {
  const uint64_t chunk = stride << 16;
  std::atomic<uint64_t> next = 0;
  std::vector<Summary> parts(std::max(1U, std::thread::hardware_concurrency()));
  std::vector<std::jthread> threads;
  threads.reserve(parts.size());
  for (Summary& part : parts) {
    threads.emplace_back([&] {
      for (uint64_t first = 0; (first = next.fetch_add(chunk)) < kInputs;) {
        part.add(measure(op, first, std::min(first + chunk, kInputs), stride));
      }
    });
  }
  threads.clear();
  Summary total;
  for (const Summary& part : parts) total.add(part);
  return total;
}

bool report(const Function& function, uint64_t stride) {
  const Summary summary = sweep(function.op, stride);
  const bool passed = summary.worst <= function.bound;
  std::printf("%-8s %.4f ULP (bound %g) at %-16a hash %20" PRIu64 " %s\n", function.name,
              summary.worst, function.bound, double{std::bit_cast<float>(summary.argument)},
              summary.hash, passed ? "ok" : "FAILED");
  std::fflush(stdout);
  return passed;
}

void print_graph(const Function& function, uint64_t stride) {
  std::printf(R"({
  "name": "sweep_%s",
  "dims": {"count": %)" PRIu64 R"(, "first": 0},
  "inputs": [
    {"name": "zero", "dtype": "u32", "shape": [], "range": [0, 1], "doc": "Stops constant folding."}
  ],
  "nodes": [
    {"name": "index", "op": "iota", "dtype": "u32", "shape": ["count"]},
    {"name": "offset", "op": "mul", "inputs": ["index", %)" PRIu64 R"(]},
    {"name": "start", "op": "add", "inputs": ["zero", {"dim": "first"}]},
    {"name": "x_bits", "op": "add", "inputs": ["offset", "start"]},
    {"name": "x", "op": "bitcast", "inputs": ["x_bits"], "dtype": "f32"},
    {"name": "y", "op": "%s", "inputs": ["x"]},
    {"name": "y_bits", "op": "bitcast", "inputs": ["y"], "dtype": "u32"},
    {"name": "x_wide", "op": "convert", "inputs": ["x_bits"], "dtype": "u64"},
    {"name": "y_wide", "op": "convert", "inputs": ["y_bits"], "dtype": "u64"},
    {"name": "x_high", "op": "shl", "inputs": ["x_wide", 32]},
    {"name": "pair", "op": "xor", "inputs": ["x_high", "y_wide"]},
    {"name": "product", "op": "mul", "inputs": ["pair", %)" PRIu64 R"(]},
    {"name": "top", "op": "shr", "inputs": ["product", 32]},
    {"name": "term", "op": "xor", "inputs": ["product", "top"]},
    {"name": "hash", "op": "sum", "inputs": ["term"]}
  ],
  "outputs": ["hash"]
}
)",
              function.name, (kInputs + stride - 1) / stride, stride, function.name, kHashFactor);
}

int usage() {
  std::fputs("usage: elementary_sweep [-s STRIDE] [FUNCTION...]\n", stderr);
  std::fputs("       elementary_sweep [-s STRIDE] -g FUNCTION\nfunctions:", stderr);
  for (const Function& function : kUnaryFunctions) std::fprintf(stderr, " %s", function.name);
  std::fputs("\n", stderr);
  return 2;
}

int run(int argc, char** argv) {
  uint64_t stride = 1;
  bool graph = false;
  for (int option = 0; (option = getopt(argc, argv, "s:g")) != -1;) {
    char* end = nullptr;
    if (option == 's') stride = std::strtoull(optarg, &end, 10);
    if (option == '?' || (end != nullptr && *end != 0)) return usage();
    graph = graph || option == 'g';
  }
  std::vector<Function> chosen;
  for (const std::string_view name : std::span(argv + optind, argv + argc)) {
    const Function* found = std::ranges::find(kUnaryFunctions, name, &Function::name);
    if (found == std::end(kUnaryFunctions)) return usage();
    chosen.push_back(*found);
  }
  if (stride == 0 || stride >= kInputs || (graph && chosen.size() != 1)) return usage();
  if (graph) {
    print_graph(chosen[0], stride);
    return 0;
  }
  if (chosen.empty()) chosen.assign(std::begin(kUnaryFunctions), std::end(kUnaryFunctions));
  bool passed = true;
  for (const Function& function : chosen) passed = report(function, stride) && passed;
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace detc::math

int main(int argc, char** argv) { return detc::math::run(argc, argv); }
