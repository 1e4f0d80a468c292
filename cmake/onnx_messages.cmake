# The target `detc_onnx_messages`, compiled from ONNX's own definitions and linked statically, so
# that detc needs neither ONNX nor protobuf where it runs.
find_file(DETC_ONNX_PROTO onnx/onnx.proto REQUIRED)
find_program(DETC_PROTOC protoc REQUIRED)
find_library(DETC_PROTOBUF_LITE libprotobuf-lite.a REQUIRED)

# Older definitions lack three fields that change what a model means.
file(READ ${DETC_ONNX_PROTO} definitions)
if(NOT definitions MATCHES "attribute_proto = 11")
  string(REPLACE "message FunctionProto {"
    "message FunctionProto { repeated AttributeProto attribute_proto = 11;"
    definitions "${definitions}")
endif()
if(NOT definitions MATCHES "overload = 8")
  string(REPLACE "message NodeProto {" "message NodeProto { optional string overload = 8;"
    definitions "${definitions}")
  string(REPLACE "message FunctionProto {" "message FunctionProto { optional string overload = 13;"
    definitions "${definitions}")
endif()

# Made while configuring, so that clang-tidy finds the header before any build.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(CONFIGURE OUTPUT ${generated}/onnx.proto CONTENT "${definitions}" @ONLY)
if(${generated}/onnx.proto IS_NEWER_THAN ${generated}/onnx.pb.cc
   OR ${DETC_PROTOC} IS_NEWER_THAN ${generated}/onnx.pb.cc)
  execute_process(COMMAND ${DETC_PROTOC} --cpp_out=. onnx.proto
    WORKING_DIRECTORY ${generated} COMMAND_ERROR_IS_FATAL ANY)
endif()

add_library(detc_onnx_messages STATIC ${generated}/onnx.pb.cc)
target_include_directories(detc_onnx_messages SYSTEM PUBLIC ${generated})
target_link_libraries(detc_onnx_messages PUBLIC ${DETC_PROTOBUF_LITE})
target_compile_options(detc_onnx_messages PRIVATE -w $<$<CONFIG:Release>:-O1>)
