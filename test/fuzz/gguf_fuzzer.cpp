#include "frontend/quantized/gguf_file.h"
#include "fuzzer.h"
#include "support/error.h"
#include "tensor/deferred.h"

namespace detc::fuzz {
namespace {

void visit(const GgufValue& value) {
  const auto items = value.list();
  const int kinds = int(value.integer().has_value()) + int(value.real().has_value()) +
                    int(value.flag().has_value()) + int(value.text().has_value());
  DETC_ASSERT(kinds <= (items ? 0 : 1));
  if (!items) return;
  for (const GgufValue& item : *items) visit(item);
}

}  // namespace

const Syntax kSyntax = Syntax::Binary;

void read(std::string_view bytes) {
  constexpr size_t kMostGrowth = 8;  // From 4 bits to `f32`.
  const GgufFile file(file_with(bytes));
  for (const auto& [key, value] : file.metadata()) visit(value);
  for (const std::string& name : file.names()) {
    check_stored(computed(file.get(name)), bytes.size() * kMostGrowth);
  }
}

}  // namespace detc::fuzz
