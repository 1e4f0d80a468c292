#include "opt/prepack.h"

#include <map>

#include "opt/rewrite.h"
#include "opt/weights.h"

namespace detc {
namespace {

Value in_rows(Value weight, Contents& contents) {
  return weight.builder().constant(contents(weight));
}

Value in_panels(Value weight, Contents& contents) {
  const int64_t batch = weight.shape()[0], depth = weight.shape()[1], n = weight.shape()[2];
  if (n < kPanelWidth / 2) return in_rows(weight, contents);
  const int64_t padded = round_up(n, kPanelWidth);
  const Dims swap = {0, 2, 1, 3};
  const Value panels =
      reshape(pad_axis(weight, 2, padded, 0), {batch, depth, padded / kPanelWidth, kPanelWidth});
  const Value packed = in_rows(transpose(panels, swap), contents);
  return slice_axis(reshape(transpose(packed, swap), {batch, depth, padded}), 2, 0, n);
}

class Packer {
 public:
  std::optional<Value> operator()(Value v) {
    if (v.op() != Op::Dot || v.type().elements() == 0 || v[0].shape()[2] == 0) return std::nullopt;
    const bool flip = v.shape()[2] == 1 && v.shape()[1] > 1;
    const Value a = pack(v[flip ? 1 : 0], flip, false);
    const Value b = pack(v[flip ? 0 : 1], flip, true);
    if (a == v[0] && b == v[1]) return std::nullopt;
    return reshape(dot(a, b, v.get<DotAttributes>().profile), v.shape());
  }

 private:
  Value pack(Value operand, bool flip, bool right) {
    const auto [entry, added] = packed_.try_emplace({operand.id(), flip, right});
    if (!added) return entry->second;
    if (flip) operand = transpose(operand, {0, 2, 1});
    const std::optional<Value> weight = narrow_weight(operand);
    if (!weight || (!right && weight->op() == Op::Constant)) return entry->second = operand;
    return entry->second =
               convert(right ? in_panels(*weight, contents_) : in_rows(*weight, contents_),
                       operand.dtype());
  }

  std::map<std::tuple<NodeId, bool, bool>, Value> packed_;
  Contents contents_;
};

}  // namespace

Graph prepack_weights(const Graph& graph) { return rewrite(graph, Packer()); }

}  // namespace detc
