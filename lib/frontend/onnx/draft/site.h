#pragma once

#include <functional>

#include "frontend/onnx/draft/terms.h"
#include "frontend/ops/limits.h"

namespace detc::onnx {

/// Stands for what a refused node would have given, so that the nodes after it can be checked.
struct Failed {
  /// The name of an input that it would depend on, or null.
  const std::string* input = nullptr;
};

/// A sequence of tensors, whose length is known while compiling.
using Sequence = std::shared_ptr<const std::vector<Term>>;
/// A sequence that a loop has appended to, whose length may be unknown.
struct Pile {
  /// Each has some of the tensors, along its first axis.
  std::vector<Term> blocks;
  /// Inside the loop: stands for all that comes before the blocks. Null after it.
  std::shared_ptr<const void> before;
};
/// What a name of the model stands for. `std::monostate` is an absent input or an empty optional.
using Datum = std::variant<std::monostate, Term, Sequence, Pile, Failed>;

/// Gives up on a node that needs a Failed value, whose cause is reported already.
struct Blocked : std::exception {};

/// Fails unless the datum, which the message calls `what`, is a tensor.
Term tensor_of(const Datum& datum, std::string_view what);

using BoundAttributes = std::map<std::string_view, const AttributeContent*>;

class Measures;
class RandomStreams;
class Unrolling;

/// What lowerings need from the walk over the model.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  virtual Draft& draft() = 0;
  virtual Measures& measures() = 0;
  virtual RandomStreams& streams() = 0;
  virtual Unrolling& unrolling() = 0;
  /// What the graph calls a value of the current node's graph.
  virtual std::string full_name(const std::string& name) const = 0;
  /// Gives a function that takes back the problems met since, and returns their messages.
  virtual std::function<std::vector<std::string>()> checkpoint() = 0;
  /// Lowers a subgraph of the current node. Its values' names get `label`, unless that is empty.
  virtual std::vector<Datum> run(const Body& body, const std::vector<Datum>& inputs,
                                 const std::string& label) = 0;
};

/// One use of an op. The accessors fail on what is missing or of the wrong kind.
class Site {
 public:
  Site(Surroundings& surroundings, const Operation& operation, int64_t opset,
       std::vector<Datum> inputs, BoundAttributes attributes)
      : surroundings_(surroundings),
        operation_(operation),
        opset_(opset),
        inputs_(std::move(inputs)),
        attributes_(std::move(attributes)) {}

  Surroundings& surroundings() const { return surroundings_; }
  Draft& draft() const { return surroundings_.draft(); }
  const Operation& operation() const { return operation_; }
  int64_t opset() const { return opset_; }

  const std::vector<Datum>& inputs() const { return inputs_; }
  bool has_input(size_t i) const;
  Term operator[](size_t i) const;
  std::optional<Term> optional(size_t i) const {
    return has_input(i) ? std::optional((*this)[i]) : std::nullopt;
  }
  std::vector<Term> tensors() const;
  const std::vector<Term>& sequence(size_t i) const;

  /// The value of an input, or of what the message calls `what`. Fails if it depends on data or on
  /// a range.
  Tensor known(size_t i) const;
  Tensor known(Term term, std::string_view what) const;
  /// The elements of integers or of `bool`s, which may depend on ranges. They have any value,
  /// unlike those of `known_sizes`.
  Shape known_integers(Term term, std::string_view what) const;
  Shape known_integers(size_t i) const;
  Shape known_sizes(size_t i) const;
  Size known_size(size_t i) const;
  /// Of one `bool`, as `Draft::decide` takes it.
  bool known_flag(Term term, std::string_view what) const;
  std::vector<double> known_reals(size_t i) const;
  /// An input that older opsets have as an attribute. The integers may have any value.
  std::optional<Shape> input_or_attribute(size_t i, std::string_view name) const;
  /// Such an input of axes.
  Dims listed_axes(size_t i, const Dims& fallback = {}) const;

  size_t output_count() const { return operation_.outputs.size(); }
  bool wants(size_t i) const { return i < output_count() && !operation_.outputs[i].empty(); }
  /// As the graph, messages and `--bound` have it. Empty if the output is not wanted.
  std::string output_name(size_t i) const {
    return wants(i) ? surroundings_.full_name(operation_.outputs[i]) : "";
  }

  bool has(std::string_view name) const { return attributes_.contains(name); }
  size_t attribute_count() const { return attributes_.size(); }
  template <class T>
  const T& get(std::string_view name) const {
    const T* value = std::get_if<T>(&content(name));
    if (value == nullptr) fail("the attribute ", quote(name), " has the wrong type");
    return *value;
  }
  /// Within the limit on sizes. Required if there is no fallback.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  Dims integers(std::string_view name, const std::optional<Dims>& fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  /// The fallback is an `f32`, as attributes are.
  double real(std::string_view name, float fallback) const;
  /// One of `options`, of which the first is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> options) const;
  DType dtype(std::string_view name, DType fallback) const;
  /// The attribute "axis", made non-negative.
  int64_t axis(int64_t rank, std::optional<int64_t> fallback = {}) const;
  const Body& body(std::string_view name) const { return *get<std::shared_ptr<const Body>>(name); }

 private:
  const AttributeContent& content(std::string_view name) const;
  std::string label(size_t i) const;
  Tensor known_list(Term list, std::string_view what) const;

  Surroundings& surroundings_;
  const Operation& operation_;
  int64_t opset_;
  std::vector<Datum> inputs_;
  BoundAttributes attributes_;
};

/// The message for a value that is needed while compiling and depends on `input`.
std::string depends_on_data(std::string_view what, const std::string& input);

/// What a lowering returns. It may leave out the outputs that the node does not want.
struct Outputs {
  Outputs(Term term) : data{term} {}
  Outputs(const std::vector<Term>& terms) : data(terms.begin(), terms.end()) {}
  Outputs(std::vector<Datum> several) : data(std::move(several)) {}
  std::vector<Datum> data;
};

}  // namespace detc::onnx
