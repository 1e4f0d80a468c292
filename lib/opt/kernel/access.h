#pragma once

#include <functional>
#include <vector>

#include "frontend/ir/graph.h"
#include "opt/kernel/index.h"

// Which elements of its operands one element of a node reads. All indices are flat.
namespace detc {

struct Access {
  NodeId node;
  Index index;
};

/// One place that a view's element may come from.
struct Choice {
  Access access;
  std::vector<Bound> conditions;
};

/// Gives the integer at an access, clamped to [0, limit].
using StartReader = std::function<Index(const Access&, const Size& limit)>;

/// The view's element is the first choice whose conditions hold, or else the last. There is
/// none if no sizes that meet the graph's requirements have such an element.
std::vector<Choice> view_choices(const Graph& graph, const Node& view, const Index& element,
                                 const StartReader& read_start);

/// Where an element of a Concat's operand `part` lands. `offset` is where that part starts.
Index concat_destination(const Graph& graph, const Node& concat, size_t part, const Size& offset,
                         const Index& element);

/// The shape of a Reduce's rows: that of its result, unless each row gives a state of two numbers.
Shape reduction_rows(const Node& reduce);
/// The number of terms in each row of a Reduce.
Size reduction_length(const Graph& graph, const Node& reduce);
/// The term's element in each operand.
std::vector<Access> reduction_term(const Graph& graph, const Node& reduce, const Index& row,
                                   const Index& term);

}  // namespace detc
