#include <doctest/doctest.h>
#include <unistd.h>

#include "support/error.h"
#include "support/files.h"
#include "tensor/npy.h"
#include "tensor/random_inputs.h"
#include "tensor/safetensors.h"

namespace detc {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

struct ScratchFile {
  fs::path path = fs::temp_directory_path() / cat("detc-tensör-", getpid());
  ~ScratchFile() { fs::remove(path); }

  const fs::path& holding(const std::string& contents) const {
    write_file_atomically(path, contents);
    return path;
  }

  /// Checks that `read` refuses the file with a message that has `words`.
  void check_refusal(auto read, const std::string& contents, std::string_view words) const {
    std::string report;
    try {
      read(holding(contents));
    } catch (const Error& error) {
      report = error.report();
    }
    CAPTURE(report);
    CHECK(report.starts_with(path.string()));
    CHECK(report.find(words) != std::string::npos);
  }
};

std::string length_of(const std::string& text, size_t bytes) {
  const uint64_t length = text.size();
  return {reinterpret_cast<const char*>(&length), bytes};
}

std::string safetensors(const std::string& header, const std::string& data) {
  return length_of(header, 8) + header + data;
}

std::string npy(const char* descr, const char* fortran, const char* shape, const std::string& data,
                char version = 1) {
  const std::string header =
      cat("{'descr': ", descr, ", 'fortran_order': ", fortran, ", 'shape': ", shape, ", }  \n");
  return cat("\x93NUMPY", version, '\0', length_of(header, version == 1 ? 2 : 4), header, data);
}

Dims elements_of(const Tensor& tensor) {
  Dims elements(tensor.type().elements());
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = tensor.bits(i);
  return elements;
}

TEST_CASE_FIXTURE(ScratchFile, "safetensors keep every dtype, in the same bytes for any order") {
  std::vector<NamedTensor> tensors = {{"empty \"ü\"", Tensor({DType::F64, {0, 3}})},
                                      {"scalar", random_input({"s", {DType::F32, {}}}, 1)}};
  for (const DType dtype : kDTypes) {
    tensors.push_back({to_string(dtype), random_input({"x", {dtype, {3, 1, 5}}}, 2)});
  }
  write_safetensors(path, tensors);
  const SafetensorsFile file(path);
  CHECK(file.names().size() == tensors.size());
  for (const auto& [name, tensor] : tensors) {
    CHECK(file.get(name) == tensor);
    CHECK(file.get(name).bytes().data() == file.get(name).bytes().data());  // Not copied.
  }
  const std::string first = read_file(path);
  write_safetensors(path, std::vector(tensors.rbegin(), tensors.rend()));
  CHECK(read_file(path) == first);

  tensors.push_back(tensors.back());
  CHECK_THROWS_WITH(write_safetensors(path, tensors), "cannot save two tensors as \"f64\"");
}

TEST_CASE_FIXTURE(ScratchFile, "safetensors may have metadata, odd dtypes and any header length") {
  std::string header = R"({"__metadata__": {"format": "pt"},
      "odd": {"dtype": "F8_E4M3", "shape": [1], "data_offsets": [0, 1]},
      "x": {"dtype": "I32", "shape": [2], "data_offsets": [1, 9]}})";
  for (int padding = 0; padding < 4; ++padding, header += ' ') {
    const Tensor x = SafetensorsFile(holding(safetensors(header, "?\1\0\0\0\2\0\0\0"s))).get("x");
    CHECK(elements_of(x) == Dims{1, 2});
    CHECK(reinterpret_cast<uintptr_t>(x.bytes().data()) % 4 == 0);
  }
  check_refusal(read_safetensors, read_file(path), R"("odd" has dtype "F8_E4M3")");
  CHECK_THROWS_WITH(SafetensorsFile(path).get("y"),
                    R"(there is no tensor "y"; the file has "odd", "x")");
}

TEST_CASE_FIXTURE(ScratchFile, "damaged safetensors are refused with the cause") {
  const auto file = [](const char* shape, const char* offsets) {
    return safetensors(
        cat(R"({"x": {"dtype": "U8", "shape": )", shape, ", \"data_offsets\": ", offsets, "}}"),
        "abcd");
  };
  const std::string whole = file("[4]", "[0, 4]");
  for (size_t size = 1; size < whole.size(); ++size) {
    check_refusal(read_safetensors, whole.substr(0, size), "truncated");
  }
  check_refusal(read_safetensors, "", "empty");
  check_refusal(read_safetensors, file("[4]", "[4, 0]"), "data_offsets [4, 0]");
  check_refusal(read_safetensors, file("[4]", "[-4, 0]"), "data_offsets");
  check_refusal(read_safetensors, file("[3]", "[0, 4]"), "u8[3]");
  check_refusal(read_safetensors, file("[4294967296, 4294967296]", "[0, 0]"), "does not match");
  check_refusal(read_safetensors, file("4", "[0, 4]"), "shape");
  check_refusal(read_safetensors, safetensors("{\"x\": 1}", ""), "dtype");
  check_refusal(read_safetensors, safetensors("{oops}", ""), "JSON");
  check_refusal(read_safetensors, "some other kind of file", "not a safetensors file");
  check_refusal(read_safetensors, npy("'<f4'", "False", "()", "abcd"), "an .npy file");
  check_refusal(read_safetensors,
                safetensors(R"({"a": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]},
                                "b": {"dtype": "U8", "shape": [2], "data_offsets": [1, 3]}})",
                            "abc"),
                "overlap");
}

TEST_CASE_FIXTURE(ScratchFile, "a Git LFS pointer is named as one") {
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
  check_refusal(read_safetensors, pointer, "Git LFS pointer");
  check_refusal(read_npy, pointer, "Git LFS pointer");
}

TEST_CASE_FIXTURE(ScratchFile, ".npy files give row-major, little-endian tensors") {
  const auto read = [&](const std::string& contents) { return read_npy(holding(contents)); };
  for (const char version : {1, 2, 3}) {
    const Tensor tensor = read(npy("'<u2'", "False", "(2,)", "\1\0\0\1"s, version));
    CHECK(tensor.type() == TensorType{DType::U16, {2}});
    CHECK(elements_of(tensor) == Dims{1, 256});
  }
  CHECK(elements_of(read(npy("'>f4'", "False", "()", "\x3F\x80\0\0"s))) == Dims{0x3F800000});
  CHECK(elements_of(read(npy("'|u1'", "True", "(2, 3, 2)", "\0\6\2\10\4\12\1\7\3\11\5\13"s))) ==
        Dims{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  CHECK(elements_of(read(npy("'>i2'", "True", "(2L, 2L)", "\0\1\0\3\0\2\0\4"s))) ==
        Dims{1, 2, 3, 4});
  CHECK(read(npy("'|b1'", "True", "(0, 3)", "")).type() == TensorType{DType::Bool, {0, 3}});
}

TEST_CASE_FIXTURE(ScratchFile, "damaged and unsupported .npy files are refused with the cause") {
  const std::string whole = npy("'<f4'", "False", "(1,)", "abcd");
  for (size_t size = 6; size < whole.size(); ++size) {
    check_refusal(read_npy, whole.substr(0, size), "truncated");
  }
  check_refusal(read_npy, npy("'<c8'", "False", "()", "abcdefgh"), "\"<c8\"");
  check_refusal(read_npy, npy("'<V2'", "False", "()", "ab"), "bf16");
  check_refusal(read_npy, npy("[('a', '<f4')]", "False", "()", "abcd"), "structured");
  check_refusal(read_npy, npy("'<f4'", "False", "(-1,)", ""), "f32[-1]");
  check_refusal(read_npy, npy("'<f4'", "False", "(a,)", ""), "shape");
  check_refusal(read_npy, npy("'<f4'", "False", "()", "abcd", 4), "version 4");
  check_refusal(read_npy, "PK\3\4 and so on", ".npz");
}

}  // namespace
}  // namespace detc
