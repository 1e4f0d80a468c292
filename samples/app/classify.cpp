// Classifies three rows with the MLP sample, on a GPU if there is one.
//
//   detc compile samples/mlp/graph.json --dim batch=1,4,16 -o mlp.bundle
//   classify mlp.bundle

#include <algorithm>
#include <cstdio>
#include <detc.hpp>
#include <vector>

namespace {

constexpr int kRows = 3;
constexpr int kFeatures = 4;
constexpr int kClasses = 3;
constexpr float kData[kRows][kFeatures] = {
    {1.0F, 0.5F, -0.25F, 2.0F}, {-1.0F, 2.0F, 0.5F, 0.0F}, {0.0F, 0.25F, -2.0F, -1.0F}};

void classify(const char* path) {
  const detc::Bundle bundle(path);

  detc_context_options options{};
  options.device = DETC_DEVICE_AUTO;
  options.variant = bundle.find_variant({{"batch", kRows}});
  detc::Context context(bundle, options);

  // The variant may have more rows than the data. Padding changes no bit of the other rows.
  const int64_t batch = bundle.inputs(options.variant).at(0).shape[0];
  std::vector<float> x(batch * kFeatures);
  std::vector<float> probs(batch * kClasses);
  for (int row = 0; row < kRows; ++row) std::copy_n(kData[row], kFeatures, &x[row * kFeatures]);

  context.bind_input("x", x);
  context.bind_output("probs", probs);
  context.run();

  std::fprintf(stderr, "ran on %s\n", context.target());
  for (int row = 0; row < kRows; ++row) {
    const float* first = &probs[row * kClasses];
    const float* best = std::max_element(first, first + kClasses);
    std::printf("row %d: class %td, probability %.9g\n", row, best - first, *best);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: classify BUNDLE\n");
    return DETC_BAD_INPUT;
  }
  try {
    classify(argv[1]);
    return 0;
  } catch (const detc::RuntimeError& error) {
    std::fprintf(stderr, "classify: %s\n", error.what());
    return error.status();
  }
}
