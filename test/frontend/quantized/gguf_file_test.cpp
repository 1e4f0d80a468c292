#include "frontend/quantized/gguf_file.h"

#include <doctest/doctest.h>

#include <random>

#include "common/scratch_folder.h"
#include "frontend/interpreter/interpreter.h"
#include "frontend/json/reader.h"
#include "frontend/quantized/gguf_types.h"
#include "frontend/quantized/quantizer.h"
#include "support/text.h"
#include "tensor/deferred.h"

// The tests in Python beside this one compare values with the `gguf` package's.
namespace detc::test {
namespace {

using Kind = GgufValue::Kind;

template <class... Numbers>
std::string raw(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}
std::string text(std::string_view letters) { return cat(raw(uint64_t{letters.size()}), letters); }
std::string key(std::string_view name, Kind kind) { return text(name) + raw(uint32_t(kind)); }
std::string list(Kind kind, uint64_t count) { return raw(uint32_t(kind), count); }
std::string start(uint64_t tensors, uint64_t keys) { return "GGUF" + raw(3, tensors, keys); }

/// A box that starts and ends inside blocks.
void check_boxes(const Tensor& tensor) {
  const Box box{{3, 45}, {5, 300}};
  REQUIRE(tensor.recipe() != nullptr);
  CHECK(dense(read_box(tensor, box)) == dense(narrowed(strided(computed(tensor)), box)));
}

TEST_CASE("GGUF metadata is read by kind") {
  const ScratchFolder folder;
  write_file(folder.path() / "m.gguf",
             cat(start(0, 7), key("i", Kind::I16), raw(int16_t{-2}), key("huge", Kind::U64),
                 raw(UINT64_MAX), key("f", Kind::F32), raw(0.5f), key("b", Kind::Bool), raw(true),
                 key("s", Kind::Text), text("llama"), key("tokens", Kind::List),
                 list(Kind::Text, 2), text(""), text("the"), key("nested", Kind::List),
                 list(Kind::List, 1), list(Kind::U32, 2), raw(7, 8)));
  const GgufFile file(folder.path() / "m.gguf");
  const auto& values = file.metadata();
  const auto item = [](const GgufValue& value, size_t place) {
    return value.list().value_or(std::vector<GgufValue>()).at(place);
  };
  CHECK(values.at("i").integer() == -2);
  CHECK(!values.at("i").text());
  CHECK(!values.at("huge").integer());
  CHECK(values.at("f").real() == 0.5);
  CHECK(values.at("b").flag() == true);
  CHECK(values.at("s").text() == "llama");
  CHECK(item(values.at("tokens"), 1).text() == "the");
  CHECK(item(item(values.at("nested"), 0), 1).integer() == 8);
}

TEST_CASE("a quantised GGUF tensor reads, in any box, as the graph decodes it") {
  constexpr int64_t kRows = 40, kColumns = 512;
  const ScratchFolder folder;
  std::mt19937 random(1);
  for (const GgufType& type : gguf_types()) {
    if (type.unpack == nullptr) continue;
    CAPTURE(type.name);
    std::string bytes =
        cat(start(1, 0), text("w"), raw(2, kColumns, kRows, type.number, uint64_t{0}));
    bytes.resize(round_up(std::ssize(bytes), 32));
    // Without this bit, no half is a NaN.
    for (int64_t i = 0; i < kRows * kColumns / type.elements * type.bytes; ++i) {
      bytes += char(random() & ~0x20U);
    }
    const std::string name = cat(type.name, ".gguf");
    write_file(folder.path() / name, bytes);
    const Tensor tensor = GgufFile(folder.path() / name).get("w");
    check_boxes(tensor);
    const std::string graph =
        cat(R"({"constants": [{"name": "w", "file": ")", name, R"("}], "outputs": ["w"]})");
    CHECK(evaluate(parse_graph(graph, {}, folder.path() / "graph.json").graph, {})[0] ==
          computed(tensor));
    check_boxes(quantized(tensor, 1, Quantization::Q4).codes);
  }
}

}  // namespace
}  // namespace detc::test
