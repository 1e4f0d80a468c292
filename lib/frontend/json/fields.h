#pragma once

#include <span>

#include "frontend/json/json.h"
#include "frontend/ops/literal.h"
#include "support/error.h"
#include "support/suggest.h"

// Typed reading of a graph's JSON. `key` names the value in the message of a failure.
namespace detc {

/// Runs `read`, and gives an Error from it the origin that `place` returns.
template <class Place, class Read>
auto placed(const Place& place, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw error.at(place());
  }
}

/// Fails unless `json` is an object with no keys but "doc" and `known`. `what` is "a node" or the
/// like.
void check_keys(const Json& json, std::string_view what, Names known);
const Json& required(const Json& object, std::string_view key);

const Json::List& read_list(const Json& json, std::string_view key);
/// The list at `key`, or an empty one.
const Json::List& optional_list(const Json& object, std::string_view key);
const std::string& read_text(const Json& json, std::string_view key);
/// Text that is not empty.
const std::string& read_name(const Json& json, std::string_view key);
bool read_flag(const Json& json, std::string_view key);
long double read_number(const Json& json, std::string_view key);
/// A whole number, however it is written, within the limit on sizes.
int64_t read_integer(const Json& json, std::string_view key);
DType read_dtype(const Json& json);
/// A number, a boolean, "nan", "inf" or "-inf".
Literal read_literal(const Json& json);

// For a look at what has not been checked yet. Each is empty if there is no such thing.

std::span<const Json> items(const Json& object, std::string_view key);
const std::string& text_of(const Json* json);
/// An entry's name, or the first of its names.
const std::string& first_name(const Json& entry);

}  // namespace detc
