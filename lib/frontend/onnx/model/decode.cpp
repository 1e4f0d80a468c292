#include <onnx.pb.h>

#include <climits>
#include <cstring>
#include <set>

#include "frontend/ir/scalar.h"
#include "frontend/onnx/model/external_data.h"
#include "frontend/onnx/model/model.h"
#include "frontend/ops/limits.h"
#include "frontend/quantized/nibbles.h"
#include "support/error.h"
#include "tensor/tensor_file.h"

// The only file that sees protobuf. Messages are taken by mutable reference, so that their bytes
// are moved out and not copied. Protobuf bounds their nesting.
namespace detc::onnx {
namespace {

namespace proto = ::onnx;

std::string plain_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

template <class Message>
std::optional<int64_t> opset_of(const Message& message) {
  for (const proto::OperatorSetIdProto& opset : message.opset_import()) {
    if (!plain_domain(opset.domain()).empty()) continue;
    if (opset.version() < 1 || opset.version() > kNewestOpset) {
      fail("the model uses opset ", opset.version(), ", and this detc reads opsets up to ",
           kNewestOpset);
    }
    return opset.version();
  }
  return std::nullopt;
}

/// Halves and narrow integers are listed as wider integers that hold their bits.
template <class Numbers>
Tensor from_numbers(const TensorType& type, const Numbers& numbers) {
  if (numbers.size() != type.elements()) {
    fail("it has ", numbers.size(), " elements, and ", type, " has ", type.elements());
  }
  Tensor tensor(type);
  for (int i = 0; i < numbers.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &numbers[i], sizeof numbers[i]);
    tensor.set_bits(i, type.dtype == DType::Bool ? bits != 0 : bits);
  }
  return tensor;
}

Tensor from_lists(const TensorType& type, const proto::TensorProto& message) {
  switch (type.dtype) {
    case DType::F32: return from_numbers(type, message.float_data());
    case DType::F64: return from_numbers(type, message.double_data());
    case DType::I64: return from_numbers(type, message.int64_data());
    case DType::U32:
    case DType::U64: return from_numbers(type, message.uint64_data());
    default: return from_numbers(type, message.int32_data());
  }
}

Tensor from_bytes(const TensorType& type, std::string bytes) {
  if (std::ssize(bytes) != type.bytes()) {
    fail("it has ", bytes.size(), " bytes, and ", type, " takes ", type.bytes());
  }
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {type, {owner, reinterpret_cast<const std::byte*>(owner->data())}};
}

std::vector<DeclaredSize> decode_shape(const proto::TensorShapeProto& shape,
                                       const std::string& port) {
  std::vector<DeclaredSize> sizes;
  for (const auto& dim : shape.dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      sizes.emplace_back(dim.dim_value());
    } else if (dim.dim_param().empty() || dim.dim_param() == "?") {
      sizes.emplace_back(cat(port, '.', sizes.size()));
    } else {
      sizes.emplace_back(dim.dim_param());
    }
  }
  return sizes;
}

Port decode_port(const proto::ValueInfoProto& message) {
  Port port{message.name()};
  const proto::TypeProto& type = message.type();
  if (!type.has_tensor_type()) {
    if (type.ByteSizeLong() > 0) port.refusal = "it is not a plain tensor";
    return port;
  }
  const auto& tensor = type.tensor_type();
  try {
    if (tensor.elem_type() != 0) {
      const ElementType element = element_type_of_code(tensor.elem_type());
      port.dtype = element.dtype;
      port.narrow_bits = element.narrow_bits;
    }
    if (tensor.shape().dim_size() > kMaxRank) check_shape(Dims(tensor.shape().dim_size()));
    if (tensor.has_shape()) port.shape = decode_shape(tensor.shape(), port.name);
  } catch (const Error& error) {
    port.refusal = error.what();
  }
  return port;
}

class Decoder {
 public:
  explicit Decoder(const std::filesystem::path& path) : external_(path) {}

  Model decode_model(proto::ModelProto& message) {
    Model model{message.graph().name(), opset_of(message), decode_graph(*message.mutable_graph())};
    for (proto::FunctionProto& function : *message.mutable_functions()) {
      const OpName name{plain_domain(function.domain()), function.name(), function.overload()};
      if (!model.functions.emplace(name, decode_function(function)).second) {
        fail("the function ", quote(function.name()), " is defined twice");
      }
    }
    model.files = external_.paths();
    for (const auto& input : message.graph().input()) {
      model.listed_inputs.push_back(decode_port(input));
    }
    return model;
  }

 private:
  Tensor decode_contents(const TensorType& type, proto::TensorProto& message) {
    if (message.data_location() == proto::TensorProto::EXTERNAL) {
      std::map<std::string, std::string> fields;
      for (const auto& entry : message.external_data()) fields[entry.key()] = entry.value();
      return external_.load(fields, type);
    }
    if (message.raw_data().empty()) return from_lists(type, message);
    return from_bytes(type, std::move(*message.mutable_raw_data()));
  }

  /// Every kind of storage holds narrow integers packed into bytes.
  Tensor decode_narrow(const TensorType& type, int bits, proto::TensorProto& message) {
    const TensorType packed{DType::U8, {ceil_div(type.elements() * bits, CHAR_BIT)}};
    return unpack_nibbles(decode_contents(packed, message), type, bits);
  }

  Stored decode_tensor(proto::TensorProto& message) {
    const Dims shape(message.dims().begin(), message.dims().end());
    ElementType element;
    try {
      element = element_type_of_code(message.data_type());
      check_shape(shape);
      if (message.has_segment()) fail("tensors in segments are not supported");
    } catch (const Error& error) {
      return {.refusal = error.what()};
    }
    try {
      const TensorType type{element.dtype, shape};
      const int bits = element.narrow_bits;
      Stored stored{.tensor = bits != 0 ? decode_narrow(type, bits, message)
                                        : with_plain_bools(decode_contents(type, message)),
                    .narrow_bits = bits};
      proto::TensorProto().Swap(&message);
      return stored;
    } catch (const Error& error) {
      throw Error(error.kind(), cat("the tensor ", quote(message.name()), ": ", error.what()),
                  error.origin());
    }
  }

  AttributeContent decode_content(proto::AttributeProto& a) {
    using Kind = proto::AttributeProto;
    switch (a.type()) {
      case Kind::INT: return a.i();
      case Kind::FLOAT: return double{a.f()};
      case Kind::STRING: return a.s();
      case Kind::TENSOR: return decode_tensor(*a.mutable_t());
      case Kind::GRAPH: return std::make_shared<const Body>(decode_graph(*a.mutable_g()));
      case Kind::INTS: return Dims(a.ints().begin(), a.ints().end());
      case Kind::FLOATS: return std::vector<double>(a.floats().begin(), a.floats().end());
      case Kind::STRINGS: return std::vector<std::string>(a.strings().begin(), a.strings().end());
      default: return std::monostate();
    }
  }

  Attribute decode_attribute(proto::AttributeProto& message) {
    Attribute attribute{message.name(), message.ref_attr_name()};
    if (attribute.reference.empty()) attribute.content = decode_content(message);
    return attribute;
  }

  template <class Message>
  std::vector<Operation> decode_nodes(Message& message) {
    std::vector<Operation> operations;
    operations.reserve(message.node_size());
    for (proto::NodeProto& node : *message.mutable_node()) {
      Operation& operation = operations.emplace_back(
          Operation{node.name(),
                    {plain_domain(node.domain()), node.op_type(), node.overload()},
                    {node.input().begin(), node.input().end()},
                    {node.output().begin(), node.output().end()}});
      for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
        operation.attributes.push_back(decode_attribute(attribute));
      }
    }
    return operations;
  }

  Body decode_graph(proto::GraphProto& message) {
    Body body{.operations = decode_nodes(message)};
    for (proto::TensorProto& tensor : *message.mutable_initializer()) {
      std::string name = tensor.name();
      body.initializers.emplace_back(std::move(name), decode_tensor(tensor));
    }
    for (const proto::SparseTensorProto& tensor : message.sparse_initializer()) {
      body.initializers.emplace_back(tensor.values().name(),
                                     Stored{.refusal = "sparse tensors are not supported"});
    }
    std::set<std::string_view> initialized;
    for (const auto& [name, stored] : body.initializers) initialized.insert(name);
    for (const proto::ValueInfoProto& input : message.input()) {
      if (!initialized.contains(input.name())) body.inputs.push_back(decode_port(input));
    }
    for (const auto& output : message.output()) body.outputs.push_back(decode_port(output));
    return body;
  }

  Function decode_function(proto::FunctionProto& message) {
    Function function{{.operations = decode_nodes(message)}, opset_of(message)};
    for (const std::string& name : message.input()) function.body.inputs.push_back({name});
    for (const std::string& name : message.output()) function.body.outputs.push_back({name});
    for (const std::string& name : message.attribute()) function.attributes[name];
    for (proto::AttributeProto& attribute : *message.mutable_attribute_proto()) {
      function.attributes[attribute.name()] = decode_attribute(attribute);
    }
    return function;
  }

  ExternalData external_;
};

}  // namespace

ElementType element_type_of_code(int64_t code) {
  using enum DType;
  static const std::map<int64_t, ElementType> kOurs = {
      {1, {F32}},   {2, {U8}},     {3, {I8}},     {4, {U16}},    {5, {I16}},   {6, {I32}},
      {7, {I64}},   {9, {Bool}},   {10, {F16}},   {11, {F64}},   {12, {U32}},  {13, {U64}},
      {16, {BF16}}, {21, {U8, 4}}, {22, {I8, 4}}, {25, {U8, 2}}, {26, {I8, 2}}};
  static const std::map<int64_t, std::string_view> kOthers = {
      {8, "string"},          {14, "complex64"},  {15, "complex128"},     {17, "float8e4m3fn"},
      {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"}, {23, "float4e2m1"},
      {24, "float8e8m0"},     {27, "float6e2m3"}, {28, "float6e3m2"}};
  if (kOurs.contains(code)) return kOurs.at(code);
  fail("the element type ", kOthers.contains(code) ? cat(kOthers.at(code)) : cat(code),
       " is not supported");
}

DType dtype_of_code(int64_t code) {
  const ElementType type = element_type_of_code(code);
  if (type.narrow_bits != 0) fail("it cannot compute in integers of ", type.narrow_bits, " bits");
  return type.dtype;
}

Model decode(std::string_view bytes, const std::filesystem::path& path) {
  refuse_other_formats(bytes, "an ONNX model");
  if (bytes.empty()) fail("the file is empty");
  if (bytes.size() > INT_MAX) {
    fail("the file is larger than protobuf's limit of 2 GiB: save the model with external data");
  }
  proto::ModelProto message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail("not a whole ONNX model: the file is cut short, damaged or of another format");
  }
  if (!message.has_graph()) fail("not an ONNX model: the file holds no graph");
  if (message.ir_version() > kNewestIrVersion) {
    fail("the model has IR version ", message.ir_version(), ", and this detc reads versions up to ",
         kNewestIrVersion);
  }
  return Decoder(path).decode_model(message);
}

}  // namespace detc::onnx
