#include "frontend/interface/interface.h"

#include "frontend/ir/scalar.h"
#include "support/constant_inputs.h"
#include "support/error.h"
#include "support/suggest.h"
#include "tensor/element.h"

namespace detc {
namespace {

Tensor scalar_of(Literal number, DType dtype) {
  Tensor scalar(TensorType{dtype, {}});
  scalar.set_bits(0, literal_bits(number, dtype));
  return scalar;
}

}  // namespace

std::string nearest_or_all(const std::string& name, const std::set<std::string>& known,
                           std::string_view plural) {
  constexpr size_t kShown = 12;
  std::string nearest = suggest(name, {known.begin(), known.end()});
  if (!nearest.empty() || known.empty()) return nearest;
  std::vector<std::string> shown;
  for (const std::string& other : known) {
    if (shown.size() < kShown) shown.push_back(quote(other));
  }
  return cat("\n  the ", plural, " are ", join(shown),
             known.size() > kShown ? cat(" and ", known.size() - kShown, " more") : "");
}

void check_edits(const InterfaceEdits& edits, const std::set<std::string>& inputs,
                 const std::vector<std::string>& constant_inputs) {
  const auto check_names = [&](const char* flag, const auto& entries) {
    for (const auto& [name, entry] : entries) {
      if (inputs.contains(name)) continue;
      refuse_constant_input(name, constant_inputs);
      fail(flag, ": there is no input ", quote(name), nearest_or_all(name, inputs, "inputs"));
    }
  };
  check_names("--fix", edits.fixed);
  check_names("--shape", edits.shapes);
  check_names("--range", edits.ranges);
  for (const auto& [name, value] : edits.fixed) {
    if (!edits.kept.contains(name) && !edits.ranges.contains(name)) continue;
    fail("--fix makes ", quote(name), " a constant, and ",
         edits.kept.contains(name) ? "--keep-input" : "--range", " needs it to be an input");
  }
  std::set<std::string_view> seen;
  for (const std::string& name : edits.outputs) {
    if (!seen.insert(name).second) fail("--output names ", quote(name), " twice");
  }
}

Tensor fixed_tensor(const FixedValue& value, const InputSpec& input) try {
  const auto* given = std::get_if<Tensor>(&value.content);
  if (given != nullptr && given->type() != input.type) {
    fail("the input is ", input.type, ", and the value is ", given->type());
  }
  Tensor tensor = given != nullptr ? with_plain_bools(*given)
                                   : scalar_of(std::get<Literal>(value.content), input.type.dtype);
  for (int64_t i = 0; input.range && i < tensor.type().elements(); ++i) {
    const long double element = value_at(tensor, i);
    if (element >= input.range->low && element < input.range->high) continue;
    fail(text_at(tensor, i), " is outside the input's range [", number_text(input.range->low), ", ",
         number_text(input.range->high), ')');
  }
  return tensor;
} catch (const Error& error) {
  throw Error(error.kind(), cat("--fix: ", error.what()), error.origin());
}

std::map<std::string, std::filesystem::path> fixed_files(const InterfaceEdits& edits) {
  std::map<std::string, std::filesystem::path> files;
  for (const auto& [name, value] : edits.fixed) {
    if (!value.file.empty()) files[cat(name, '=', value.file.filename().string())] = value.file;
  }
  return files;
}

}  // namespace detc
