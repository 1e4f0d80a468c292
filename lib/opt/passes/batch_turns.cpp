#include "opt/passes/batch_turns.h"

#include <algorithm>

#include "frontend/ir/axes.h"
#include "opt/rewrite/rewrite.h"

namespace detc {
namespace {

/// The products of all turns are stored. They may take this many times the bytes of the rows.
constexpr int64_t kMostGrowth = 16;
constexpr int64_t kSmallBytes = 16 << 20;

/// A dot's operand that is row `place` of `rows`, reshaped and converted.
struct Row {
  Value rows;
  Size place;
  /// The last comes first.
  std::vector<DType> conversions;
};

class TurnBatcher {
 public:
  std::optional<Value> operator()(Value v) {
    const RegionId loop = v.node().region;
    if (v.op() != Op::Dot || loop == kTopLevel || v.shape()[0] != 1) return std::nullopt;
    const ControlFlow& control = v.builder().control();
    if (!control[loop].is_loop() || control[loop].condition != 1) return std::nullopt;
    // A column on the right is a row on the left, of the transposed weights.
    const bool on_right = is_invariant(v[0], loop) && v.shape()[2] == 1;
    const Value weights = v[on_right ? 0 : 1];
    const std::optional<Row> row = find_row(v[on_right ? 1 : 0], loop);
    if (!row || !is_invariant(weights, loop)) return std::nullopt;
    const Size turns = row->rows.shape()[0];
    const int64_t most_bytes = (turns * v.type().bytes()).high();
    if (most_bytes > kSmallBytes && most_bytes / kMostGrowth > row->rows.type().bytes().high())
      return std::nullopt;

    Value all = reshape(row->rows, {1, on_right ? turns : turns * v.shape()[1], v[0].shape()[2]});
    for (auto dtype = row->conversions.rbegin(); dtype != row->conversions.rend(); ++dtype)
      all = convert(all, *dtype);
    all = dot(all, on_right ? transpose(weights, {0, 2, 1}) : weights,
              v.get<DotAttributes>().profile);
    return slice_axis(reshape(all, with_entry(v.shape(), 0, turns)), 0, row->place, row->place + 1);
  }

 private:
  /// For a value that is seen from the loop's body.
  bool is_invariant(Value v, RegionId loop) {
    const ControlFlow& control = v.builder().control();
    while (std::ssize(changes_) <= v.id()) {
      const Node& node = v.builder().node(NodeId(changes_.size()));
      bool changes = is_control(node.op) || std::ranges::any_of(node.operands, [&](NodeId id) {
                       return v.builder().node(id).region == node.region && changes_[id];
                     });
      for (const std::string& dim : dims_of(node)) {
        const auto home = control.homes.find(dim);
        changes =
            changes || (home != control.homes.end() && control.encloses(node.region, home->second));
      }
      changes_.push_back(changes);
    }
    return v.node().region != loop || !changes_[v.id()];
  }

  std::optional<Row> find_row(Value v, RegionId loop) {
    Row row;
    for (; v.op() == Op::Reshape || v.op() == Op::Convert; v = v[0]) {
      if (v.type().elements() != v[0].type().elements()) return std::nullopt;
      if (v.op() == Op::Convert) row.conversions.push_back(v.dtype());
    }
    if (v.op() != Op::Slice || v.rank() == 0 || !is_invariant(v[0], loop)) return std::nullopt;
    const ControlFlow& control = v.builder().control();
    const Size count = control[loop].count, turn = control.size_of(control[loop].turn);
    row.rows = v[0];
    row.place = v.get<SliceAttributes>().start[0];
    const SliceAttributes whole_row{with_entry(Shape(v.rank(), 0), 0, row.place),
                                    Dims(v.rank(), 1)};
    const bool takes_each_row =
        (row.place == turn || row.place == count - 1 - turn) && v[0].shape()[0] == count &&
        v.shape() == with_entry(v[0].shape(), 0, 1) && v.get<SliceAttributes>() == whole_row;
    return takes_each_row ? std::optional(row) : std::nullopt;
  }

  /// For each node, whether it may differ between two runs of its own region within one of its
  /// parent.
  std::vector<bool> changes_;
};

}  // namespace

Graph batch_turns(const Graph& graph) {
  TurnBatcher batcher;
  return rewrite(graph, std::ref(batcher));
}

}  // namespace detc
