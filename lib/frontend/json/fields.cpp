#include "frontend/json/fields.h"

#include <algorithm>
#include <cmath>

#include "frontend/ops/limits.h"

namespace detc {
namespace {

template <class T>
const T& expect(const Json& json, std::string_view key, std::string_view wanted) {
  const T* value = json.as<T>();
  if (value == nullptr) fail(quote(key), " needs ", wanted, ", not ", json);
  return *value;
}

}  // namespace

void check_keys(const Json& json, std::string_view what, Names known) {
  const auto* members = json.as<Json::Object>();
  if (members == nullptr) fail(what, " must be a JSON object, not ", json);
  known.emplace_back("doc");
  for (const auto& [key, value] : *members) {
    if (std::ranges::count(known, key) > 0) continue;
    const std::string nearest = suggest(key, known);
    fail("unknown key ", quote(key), " in ", what,
         nearest.empty() ? cat(", which takes: ", join(known)) : nearest);
  }
}

const Json& required(const Json& object, std::string_view key) {
  const Json* value = object.find(key);
  if (value == nullptr) fail("the key ", quote(key), " is missing");
  return *value;
}

const Json::List& read_list(const Json& json, std::string_view key) {
  return expect<Json::List>(json, key, "a list");
}

const Json::List& optional_list(const Json& object, std::string_view key) {
  static const Json::List kNone;
  const Json* list = object.find(key);
  return list != nullptr ? read_list(*list, key) : kNone;
}

const std::string& read_text(const Json& json, std::string_view key) {
  return expect<std::string>(json, key, "text");
}

const std::string& read_name(const Json& json, std::string_view key) {
  const std::string& name = read_text(json, key);
  if (name.empty()) fail(quote(key), " is empty");
  return name;
}

bool read_flag(const Json& json, std::string_view key) {
  return expect<bool>(json, key, "true or false");
}

long double read_number(const Json& json, std::string_view key) {
  return expect<long double>(json, key, "a number");
}

int64_t read_integer(const Json& json, std::string_view key) {
  const long double number = expect<long double>(json, key, "a whole number");
  if (std::trunc(number) != number) fail(quote(key), " needs a whole number, not ", json);
  if (std::fabs(number) > kMaxElements) fail(quote(key), " has ", json, ", past the limit of 2^40");
  return static_cast<int64_t>(number);
}

DType read_dtype(const Json& json) {
  const std::optional<DType> dtype = parse_dtype(read_name(json, "dtype"));
  if (!dtype) fail("unknown dtype ", json, "; the dtypes are ", join(kDTypes));
  return *dtype;
}

Literal read_literal(const Json& json) {
  if (const auto* number = json.as<long double>()) return {*number};
  if (const auto* flag = json.as<bool>()) return {*flag ? 1.0L : 0.0L, true};
  if (const auto* text = json.as<std::string>()) {
    if (*text == "nan") return {NAN};
    if (*text == "inf") return {INFINITY};
    if (*text == "-inf") return {-INFINITY};
  }
  fail(R"("value" needs numbers, booleans, "nan", "inf" or "-inf", not )", json);
}

std::span<const Json> items(const Json& object, std::string_view key) {
  const Json* member = object.find(key);
  const auto* list = member != nullptr ? member->as<Json::List>() : nullptr;
  return list != nullptr ? std::span(*list) : std::span<const Json>();
}

const std::string& text_of(const Json* json) {
  static const std::string kNone;
  const auto* text = json != nullptr ? json->as<std::string>() : nullptr;
  return text != nullptr ? *text : kNone;
}

const std::string& first_name(const Json& entry) {
  const std::span<const Json> names = items(entry, "name");
  return text_of(names.empty() ? entry.find("name") : names.data());
}

}  // namespace detc
