#include "frontend/ops/sizes.h"

#include <algorithm>

#include "frontend/control/measure.h"
#include "frontend/ops/call.h"
#include "frontend/ops/limits.h"
#include "support/printable.h"

namespace detc {
namespace {

Results lower_measure(const Call& call) {
  const Value x = call[0];
  if (x.type().elements() != 1) fail("measure needs one element, not ", x.type());
  Builder& builder = call.builder();
  const std::string name = builder.names().empty() ? "size" : builder.names()[0];
  const std::string label = call.has("label") ? call.get<std::string>("label") : name;
  if (!call.has("max")) {
    fail("the size ", quote(label), " depends on data and has no bound",
         hint("give the node a \"max\", or a bound with --bound ", shell_quote(label + "=N")));
  }
  const Size least = call.size("min"), most = call.size("max");
  call.require(least >= 0, "\"min\" is ", least, ", which is negative");
  call.require(least <= most, "the size ", quote(label), " is at least ", least,
               ", and its bound is ", most);
  // A dimension has at least two sizes. The requirements below rule out those that are too many.
  const int64_t low = std::max<int64_t>(least.low(), 0);
  const int64_t farthest = is_open_bound(most) ? kMaxElements + 1 : kMaxElements;
  const DimRange range{low, std::max(std::min(most.high(), farthest), low + 1)};
  const Size size = measure(x, name, {range, cat("the size ", quote(label)), label});
  call.require(size >= least, "the size ", quote(label), " is below ", least);
  call.require(size <= most, "the size ", quote(label), " passes its bound of ", most);
  return builder.size(size);
}

Results lower_size_of(const Call& call) {
  return call.builder().size(call[0].shape()[call.axis("axis", call[0].rank())]);
}

}  // namespace

bool is_open_bound(const Size& most) {
  return std::ranges::any_of(most.dims(),
                             [](const auto& dim) { return dim.second.high > kMaxElements; });
}

// Each gives `Builder::size` of the dimension that its node names.
std::vector<OpSpec> size_ops() {
  using enum AttributeKind;
  return {{"measure",
           Domain::Bits,
           {{"x"}},
           {defaulted("min", Size, int64_t{0}), defaulted("max", Size), defaulted("label", Text)},
           lower_measure},
          {"size_of", Domain::Any, {{"x"}}, {{"axis", Axis}}, lower_size_of}};
}

}  // namespace detc
