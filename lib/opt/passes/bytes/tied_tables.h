#pragma once

#include <map>
#include <optional>
#include <string>

#include "frontend/ir/builder.h"
#include "opt/passes/bytes/byte_weights.h"

namespace detc {

/// Tables of bytes whose rows are both looked up and a byte dot's columns, as those of a tied
/// embedding are. The lookups read the dot's words, so that `pack-tables` finds one constant.
class TiedTables {
 public:
  explicit TiedTables(const Graph& graph);

  /// The right operand of a byte dot of `codes`, which `weights` were made from, with no padding
  /// but at the end of K.
  Value words(Value codes, const ByteWeights& weights);

  /// The graph with its lookups in the tables that `words` has met reading their words instead.
  Graph with_lookups_of_words(Graph graph) const;

 private:
  struct Table {
    /// `u32` [N, K / 4], and `u8` [N, 1].
    Tensor words, shifts;
  };

  std::optional<Value> look_up(Value gather) const;

  /// By the keys of all tables that are looked up.
  std::map<std::string, std::optional<Table>> tables_;
};

}  // namespace detc
