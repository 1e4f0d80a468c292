#pragma once

#include <memory>
#include <optional>
#include <tuple>

#include "frontend/interface/interface.h"

// An ONNX file as plain structs.
namespace detc::onnx {

inline constexpr int64_t kNewestIrVersion = 14;
inline constexpr int64_t kNewestOpset = 29;

/// An integer type that is narrower than a byte is held in `i8` or `u8`.
struct ElementType {
  DType dtype = DType::F32;
  /// The width of such a type, and otherwise 0.
  int narrow_bits = 0;

  bool operator==(const ElementType&) const = default;
};

/// A tensor of the file. One that detc cannot hold matters only if the model uses it.
struct Stored {
  Tensor tensor;
  /// Why there is no tensor, if there is none.
  std::string refusal;
  /// As in ElementType.
  int narrow_bits = 0;
};

struct Body;

/// `std::monostate` stands for the kinds that no supported op reads.
using AttributeContent =
    std::variant<std::monostate, int64_t, double, std::string, Stored, std::shared_ptr<const Body>,
                 Dims, std::vector<double>, std::vector<std::string>>;

struct Attribute {
  std::string name;
  /// In a function, the name of the caller's attribute that this one stands for.
  std::string reference;
  AttributeContent content;
};

/// The domain, which is empty for ONNX's own, the name and the overload.
using OpName = std::tuple<std::string, std::string, std::string>;

/// A node. An empty name stands for an input or output that is left out.
struct Operation {
  std::string name;
  OpName op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
};

/// An input or output of a graph.
struct Port {
  std::string name;
  std::optional<DType> dtype;
  /// Why there is no dtype, if the file gives a type.
  std::string refusal;
  /// A size that the file leaves open is named after the port and the axis.
  std::optional<std::vector<DeclaredSize>> shape;
  /// As in ElementType.
  int narrow_bits = 0;
};

/// A graph, a subgraph or the inside of a function.
struct Body {
  /// Without those that have an initializer.
  std::vector<Port> inputs;
  std::vector<std::pair<std::string, Stored>> initializers;
  std::vector<Operation> operations;
  std::vector<Port> outputs;
};

struct Function {
  Body body;
  std::optional<int64_t> opset;
  /// Every attribute that it takes, with its default if it has one.
  std::map<std::string, std::optional<Attribute>, std::less<>> attributes;
};

struct Model {
  std::string name;
  std::optional<int64_t> opset;
  Body body;
  std::map<OpName, Function> functions;
  std::map<std::string, std::filesystem::path> files;
  /// The body's inputs as the file lists them, with those that have an initializer.
  std::vector<Port> listed_inputs;
  /// The inputs, and perhaps the seed, that are to be constants.
  std::map<std::string, FixedValue> fixed;
};

Model decode(std::string_view bytes, const std::filesystem::path& path);

/// Of a `TensorProto.DataType`. Fails if detc cannot hold it.
ElementType element_type_of_code(int64_t code);
/// Likewise, and fails on a narrow type too.
DType dtype_of_code(int64_t code);

}  // namespace detc::onnx
