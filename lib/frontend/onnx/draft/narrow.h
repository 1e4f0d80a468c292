#pragma once

#include "frontend/onnx/draft/site.h"

// ONNX's integers of 2 and 4 bits. A term of such a type is `i8` or `u8`, holds only the type's
// values, and is marked with its width.
namespace detc::onnx {

/// ONNX's name for a narrow type, and else the dtype's.
std::string to_string(const ElementType& type);
ElementType element_type(Term x);

/// Of a narrow type.
int lowest_code(const ElementType& type);
int highest_code(const ElementType& type);

/// Marks x, whose values fit. Here and below, a width of 0 changes nothing.
Term as_narrow(Term x, int bits);
/// x as a marked term. A value that does not fit is an error.
Term checked_as_narrow(Term x, int bits);
/// A narrow type takes the low bits of the value's whole part.
Term cast(Term x, const ElementType& type);

/// Takes the marks through one node that only moves elements or runs subgraphs.
class NarrowFlow {
 public:
  /// Fails on a narrow input of an op that takes none.
  NarrowFlow(std::string_view op, const std::vector<Datum>& inputs);

  // The last inputs and outputs of a subgraph stand for the last ones of its node.
  void enter_subgraph(const std::vector<Datum>& inputs) const;
  void leave_subgraph(const std::vector<Datum>& outputs);
  void mark_results(const std::vector<Datum>& results) const;

 private:
  /// A width for each value, or 0.
  std::vector<int> inputs_, results_;
};

}  // namespace detc::onnx
