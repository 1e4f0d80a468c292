#include "frontend/onnx/draft/site.h"

#include <cmath>

#include "frontend/ir/scalar.h"
#include "frontend/ops/call.h"
#include "support/printable.h"

namespace detc::onnx {

std::string depends_on_data(std::string_view what, const std::string& input) {
  return cat("data-dependent shape: ", what, " must be known while compiling, and depends on the ",
             input.empty() ? "values that a loop or a branch gives"
                           : "values of the input " + quote(shortened(input)),
             input.empty()
                 ? ""
                 : hint("make that input a constant with --fix ", shell_word(input + "=VALUE")));
}

Term tensor_of(const Datum& datum, std::string_view what) {
  if (const auto* term = std::get_if<Term>(&datum)) return *term;
  if (std::holds_alternative<Failed>(datum)) throw Blocked();
  fail(what, std::holds_alternative<std::monostate>(datum) ? " is missing"
                                                           : " is a sequence, not a tensor");
}

std::string Site::label(size_t i) const {
  const bool named = i < operation_.inputs.size() && !operation_.inputs[i].empty();
  return named ? quote(shortened(operation_.inputs[i])) : cat("input ", i);
}

bool Site::has_input(size_t i) const {
  return i < inputs_.size() && !std::holds_alternative<std::monostate>(inputs_[i]);
}

Term Site::operator[](size_t i) const {
  const Datum datum = has_input(i) ? inputs_[i] : Datum();
  const auto* term = std::get_if<Term>(&datum);
  return term != nullptr ? *term : tensor_of(datum, label(i));
}

std::vector<Term> Site::tensors() const {
  std::vector<Term> terms = {(*this)[0]};
  for (size_t i = 1; i < inputs_.size(); ++i) terms.push_back((*this)[i]);
  return terms;
}

const std::vector<Term>& Site::sequence(size_t i) const {
  const auto* found = has_input(i) ? std::get_if<Sequence>(&inputs_[i]) : nullptr;
  if (has_input(i) && std::holds_alternative<Pile>(inputs_[i]))
    fail(label(i), " comes from a loop without a fixed count, and can only grow at its end");
  if (found == nullptr) fail(label(i), " is not a sequence");
  return **found;
}

Tensor Site::known(Term term, std::string_view what) const {
  if (const std::string* input = draft().input_behind(term)) fail(depends_on_data(what, *input));
  return draft().compute(term, what);
}

Tensor Site::known(size_t i) const { return known((*this)[i], label(i)); }

Tensor Site::known_list(Term list, std::string_view what) const {
  if (draft().is_constant(list)) {
    const int64_t count = list.elements().fixed();
    if (count > kMaxNodes) fail(what, " is too long for a list: it is ", list.type());
    draft().spend(static_cast<double>(count) / 256);
  }
  return known(list, what);
}

Shape Site::known_integers(Term term, std::string_view what) const {
  Shape sizes;
  if (draft().is_constant(term) || draft().input_behind(term) != nullptr) {
    const Tensor tensor = known_list(term, what);
    sizes.resize(tensor.type().elements());
    for (int64_t j = 0; j < std::ssize(sizes); ++j)
      sizes[j] = index_of(tensor.bits(j), term.dtype());
    return sizes;
  }
  const std::optional<std::vector<Number>> numbers = draft().numbers(term);
  if (!numbers) draft().refuse_range(term, what, "an exact formula of sizes");
  for (const Number& number : *numbers) sizes.push_back(size_of_number(number));
  return sizes;
}

Shape Site::known_integers(size_t i) const {
  const Term list = (*this)[i];
  if (!is_integer(list.dtype()) && list.elements() != 0) {
    fail(label(i), " needs integers, not ", list.dtype());
  }
  return known_integers(list, label(i));
}

Shape Site::known_sizes(size_t i) const {
  Shape sizes = known_integers(i);
  for (const Size& size : sizes) checked_size(size);
  return sizes;
}

Size Site::known_size(size_t i) const {
  const Shape sizes = known_sizes(i);
  if (sizes.size() != 1) fail(label(i), " needs one element, not ", sizes.size());
  return sizes[0];
}

bool Site::known_flag(Term term, std::string_view what) const {
  return draft().decide(known_integers(cast(as_scalar(term), DType::Bool), what)[0] >= 1, what);
}

std::vector<double> Site::known_reals(size_t i) const {
  const Tensor tensor = known_list((*this)[i], label(i));
  std::vector<double> numbers(tensor.type().elements());
  for (int64_t j = 0; j < std::ssize(numbers); ++j) {
    numbers[j] = number_of(tensor.bits(j), tensor.type().dtype);
    if (!std::isfinite(numbers[j])) fail(label(i), " needs finite numbers");
  }
  return numbers;
}

std::optional<Shape> Site::input_or_attribute(size_t i, std::string_view name) const {
  if (!has(name)) return has_input(i) ? std::optional(known_integers(i)) : std::nullopt;
  if (has_input(i)) fail(quote(name), " is both an attribute and an input");
  return get<Dims>(name);
}

Dims Site::listed_axes(size_t i, const Dims& fallback) const {
  return input_or_attribute(i, "axes").value_or(fallback).fixed();
}

const AttributeContent& Site::content(std::string_view name) const {
  if (!has(name)) fail("the attribute ", quote(name), " is missing");
  const AttributeContent& found = *attributes_.at(name);
  if (const auto* list = std::get_if<Dims>(&found)) {
    draft().spend(static_cast<double>(list->size()) / 256);
  }
  return found;
}

int64_t Site::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : checked_size(get<int64_t>(name));
}

Dims Site::integers(std::string_view name, const std::optional<Dims>& fallback) const {
  if (fallback && !has(name)) return *fallback;
  for (int64_t number : get<Dims>(name)) checked_size(number);
  return get<Dims>(name);
}

bool Site::flag(std::string_view name, bool fallback) const {
  return has(name) ? get<int64_t>(name) != 0 : fallback;
}

double Site::real(std::string_view name, float fallback) const {
  const double number = has(name) ? get<double>(name) : fallback;
  if (std::isnan(number)) fail("the attribute ", quote(name), " is NaN");
  return number;
}

std::string_view Site::choice(std::string_view name,
                              std::initializer_list<std::string_view> options) const {
  if (!has(name)) return *options.begin();
  const std::string& given = get<std::string>(name);
  for (std::string_view option : options) {
    if (option == given) return option;
  }
  fail("the attribute ", quote(name), " is ", quote(shortened(given)), ", which is none of ",
       join(options));
}

DType Site::dtype(std::string_view name, DType fallback) const {
  const int64_t code = integer(name, 0);
  return code == 0 ? fallback : dtype_of_code(code);
}

int64_t Site::axis(int64_t rank, std::optional<int64_t> fallback) const {
  return checked_axis(integer("axis", fallback), rank);
}

}  // namespace detc::onnx
