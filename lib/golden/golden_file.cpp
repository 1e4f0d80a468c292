#include "golden/golden_file.h"

#include <cmath>
#include <set>

#include "support/error.h"
#include "support/files.h"
#include "tensor/tensor_file.h"

namespace detc::golden {
namespace {

using WeightTables = std::vector<std::shared_ptr<const GoldenWeights>>;

constexpr size_t kHashDigits = 64;

bool ends_in_hash(std::string_view text) {
  return text.size() >= kHashDigits &&
         text.find_first_not_of("0123456789abcdef", text.size() - kHashDigits) == text.npos;
}

/// A JSON value that knows where it is, for messages.
class Field {
 public:
  Field(const Json& value, std::string path) : value_(value), path_(std::move(path)) {}

  bool has(std::string_view key) const { return value_.find(key) != nullptr; }
  Field operator[](std::string_view key) const {
    if (!has(key)) fail(path_, '/', key, " is missing");
    return {*value_.find(key), cat(path_, '/', key)};
  }
  std::vector<std::pair<std::string, Field>> members() const {
    std::vector<std::pair<std::string, Field>> all;
    for (const JsonMember& member : as<Json::Object>("an object")) {
      if (is_note(member)) continue;
      all.emplace_back(member.key, Field(member.value, cat(path_, '/', member.key)));
    }
    return all;
  }
  std::vector<Field> elements() const {
    std::vector<Field> all;
    for (const Json& value : as<Json::List>("a list")) {
      all.emplace_back(value, cat(path_, '/', all.size()));
    }
    return all;
  }

  const std::string& text() const { return as<std::string>("text"); }
  bool flag() const { return as<bool>("true or false"); }
  uint64_t number() const {
    const long double number = as<long double>("a number");
    if (number < 0 || number >= 0x1p64L || number != std::trunc(number)) {
      fail(path_, " should be a whole number from 0 up, not ", value_);
    }
    return static_cast<uint64_t>(number);
  }
  int64_t turns() const {
    if (number() < 1 || number() > kMostTurns) fail(path_, " should be from 1 to 2^40");
    return static_cast<int64_t>(number());
  }
  const std::string& hash() const {
    if (text().size() != kHashDigits || !ends_in_hash(text())) {
      fail(path_, " should be 64 lower-case hex digits");
    }
    return text();
  }
  WeightDigest digest() const {
    const size_t space = text().find(' ');
    if (space == std::string::npos || text().size() - space != kHashDigits + 1 ||
        !ends_in_hash(text())) {
      fail(path_, " should be a type, a space and 64 lower-case hex digits");
    }
    return {text().substr(0, space), text().substr(space + 1)};
  }
  ValueRange range() const {
    const std::vector<Field> ends = elements();
    const auto end = [&](size_t i) { return ends[i].as<long double>("a number"); };
    if (ends.size() != 2 || end(0) >= end(1)) {
      fail(path_, " should be [low, high], with low less than high");
    }
    return {end(0), end(1)};
  }
  const std::shared_ptr<const GoldenWeights>& one_of(const WeightTables& tables) const {
    if (number() >= tables.size()) fail(path_, " should be a place in the list /weights");
    return tables[number()];
  }

 private:
  template <class T>
  const T& as(const char* description) const {
    const T* content = value_.as<T>();
    if (content == nullptr) fail(path_, " should be ", description, ", not ", value_);
    return *content;
  }

  const Json& value_;
  std::string path_;
};

GoldenOutput parse_output(const Field& field) {
  GoldenOutput output{field["type"].text(), field["sha256"].hash()};
  for (const auto& [position, value] : field["samples"].members()) {
    output.samples.emplace_back(position, value.text());
  }
  return output;
}

GoldenTap parse_tap(const Field& field) {
  GoldenTap tap{field["name"].text(), field["type"].text(), field["sha256"].hash()};
  if (!field.has("turns")) return tap;
  for (const Field& turn : field["turns"].elements()) tap.turns.push_back(turn.text());
  return tap;
}

WeightTables parse_weights(const Field& list) {
  WeightTables tables;
  for (const Field& table : list.elements()) {
    GoldenWeights weights;
    for (const auto& [name, weight] : table.members()) weights[name] = weight.digest();
    tables.push_back(std::make_shared<const GoldenWeights>(std::move(weights)));
  }
  return tables;
}

GoldenCase parse_case(const Field& field, const WeightTables& tables) {
  GoldenCase result{.name = field["name"].text(), .graph_hash = field["graph_sha256"].hash()};
  for (const auto& [name, size] : field["dims"].members()) result.dims[name] = size.number();
  for (const auto& [name, hash] : field["weights_sha256"].members()) {
    result.weight_hashes[name] = hash.hash();
  }
  if (field.has("weights")) result.weights = field["weights"].one_of(tables);
  if (field.has("seed")) result.seed = field["seed"].number();
  if (field.has("max_turns")) result.max_turns = field["max_turns"].turns();
  for (const auto& [name, input] : field["inputs"].members()) {
    const bool drawn = result.seed && !input.has("file");
    result.inputs[name] = {input["type"].text(), input["sha256"].hash(),
                           drawn ? "" : input["file"].text()};
    if (drawn && input.has("range")) result.inputs[name].range = input["range"].range();
  }
  for (const auto& [name, output] : field["outputs"].members()) {
    result.outputs[name] = parse_output(output);
  }
  if (field.has("taps")) {
    for (const Field& tap : field["taps"].elements()) result.taps.push_back(parse_tap(tap));
  }
  if (field.has("tensors")) result.tensors = field["tensors"].text();
  return result;
}

}  // namespace

std::map<std::string, GoldenOutput> values_of(const GoldenCase& recorded) {
  std::map<std::string, GoldenOutput> values = recorded.outputs;
  for (const GoldenTap& tap : recorded.taps) values[tap.name] = {tap.type, tap.hash};
  return values;
}

bool is_note(const JsonMember& member) {
  if (member.key != "doc") return false;
  const auto* text = member.value.as<std::string>();
  return text != nullptr ? !ends_in_hash(*text) : member.value.as<Json::List>() != nullptr;
}

Golden parse_golden(std::string_view text, const std::string& origin) try {
  refuse_other_formats(text, "a golden file");
  if (text.find("\n<<<<<<< ") != text.npos) fail("the file has the markers of a merge conflict");
  const auto json = std::make_shared<const Json>(parse_json(text, origin));
  const Field root(*json, "");
  if (!root.has("cases")) fail("this is not a golden file: it has no \"cases\"");
  if (const uint64_t format = root["format"].number(); format != kGoldenFormat) {
    fail("the golden file has format ", format, ", and this detc reads format ", kGoldenFormat);
  }
  Golden golden{{static_cast<int64_t>(root["numerics"].number()), root["profile"].text(),
                 root.has("half") ? root["half"].text() : "",
                 root.has("quantize") ? root["quantize"].text() : "",
                 root.has("weights_only") && root["weights_only"].flag()}};
  golden.source = json;
  const WeightTables tables = root.has("weights") ? parse_weights(root["weights"]) : WeightTables();
  std::set<std::string> names;
  for (const Field& field : root["cases"].elements()) {
    const std::string& name = golden.cases.emplace_back(parse_case(field, tables)).name;
    if (!names.insert(name).second) fail("two cases are named ", quote(name));
  }
  if (golden.cases.empty()) fail("the golden file has no cases");
  return golden;
} catch (const Error& error) {
  throw error.at(origin);
}

Golden read_golden(const std::filesystem::path& path) {
  return parse_golden(read_file(path), path.string());
}

}  // namespace detc::golden
