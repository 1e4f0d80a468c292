#include "golden/golden_file.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "frontend/reader/json.h"
#include "support/error.h"
#include "support/files.h"
#include "support/tensor_file.h"

namespace detc::cli {
namespace {

using OrderedJson = nlohmann::ordered_json;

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
    for (const auto& [key, value] : as<Json::Object>("an object")) {
      all.emplace_back(key, Field(value, cat(path_, '/', key)));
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
  uint64_t number() const {
    const long double number = as<long double>("a number");
    if (number < 0 || number >= 0x1p64L || number != std::trunc(number)) {
      fail(path_, " should be a whole number from 0 up, not ", value_);
    }
    return static_cast<uint64_t>(number);
  }
  const std::string& hash() const {
    if (text().size() != 64 || text().find_first_not_of("0123456789abcdef") != std::string::npos) {
      fail(path_, " should be 64 lower-case hex digits");
    }
    return text();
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

GoldenCase parse_case(const Field& field) {
  GoldenCase result{.name = field["name"].text(), .graph_hash = field["graph_sha256"].hash()};
  for (const auto& [name, size] : field["dims"].members()) result.dims[name] = size.number();
  for (const auto& [name, hash] : field["weights_sha256"].members()) {
    result.weight_hashes[name] = hash.hash();
  }
  if (field.has("seed")) result.seed = field["seed"].number();
  for (const auto& [name, input] : field["inputs"].members()) {
    const bool drawn = result.seed && !input.has("file");
    result.inputs[name] = {input["type"].text(), input["sha256"].hash(),
                           drawn ? "" : input["file"].text()};
  }
  for (const auto& [name, output] : field["outputs"].members()) {
    result.outputs[name] = parse_output(output);
  }
  if (field.has("taps")) {
    for (const Field& tap : field["taps"].elements()) {
      result.taps.push_back({tap["name"].text(), tap["type"].text(), tap["sha256"].hash()});
    }
  }
  if (field.has("tensors")) result.tensors = field["tensors"].text();
  return result;
}

OrderedJson case_json(const GoldenCase& recorded) {
  OrderedJson result = {{"name", recorded.name},
                        {"dims", recorded.dims},
                        {"graph_sha256", recorded.graph_hash},
                        {"weights_sha256", recorded.weight_hashes}};
  if (recorded.seed) result["seed"] = *recorded.seed;
  result["inputs"] = OrderedJson::object();
  for (const auto& [name, input] : recorded.inputs) {
    OrderedJson& entry = result["inputs"][name] = {{"type", input.type}, {"sha256", input.hash}};
    if (!input.file.empty()) entry["file"] = input.file;
  }
  result["outputs"] = OrderedJson::object();
  for (const auto& [name, output] : recorded.outputs) {
    OrderedJson samples = OrderedJson::object();
    for (const auto& [position, value] : output.samples) samples[position] = value;
    result["outputs"][name] = {
        {"type", output.type}, {"sha256", output.hash}, {"samples", samples}};
  }
  for (const GoldenTap& tap : recorded.taps) {
    result["taps"].push_back({{"name", tap.name}, {"type", tap.type}, {"sha256", tap.hash}});
  }
  if (!recorded.tensors.empty()) result["tensors"] = recorded.tensors;
  return result;
}

}  // namespace

Golden parse_golden(std::string_view text, const std::string& origin) try {
  refuse_other_formats(text, "a golden file");
  if (text.find("\n<<<<<<< ") != text.npos) fail("the file has the markers of a merge conflict");
  const Json json = parse_json(text, origin);
  const Field root(json, "");
  if (!root.has("cases")) fail("this is not a golden file: it has no \"cases\"");
  if (const uint64_t format = root["format"].number(); format != kGoldenFormat) {
    fail("the golden file has format ", format, ", and this detc reads format ", kGoldenFormat);
  }
  Golden golden{{static_cast<int64_t>(root["numerics"].number()), root["profile"].text(),
                 root.has("half") ? root["half"].text() : ""}};
  std::set<std::string> names;
  for (const Field& field : root["cases"].elements()) {
    const std::string& name = golden.cases.emplace_back(parse_case(field)).name;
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

void write_golden(const std::filesystem::path& path, Golden golden) try {
  std::ranges::sort(golden.cases, {}, &GoldenCase::name);
  OrderedJson json = {{"format", kGoldenFormat},
                      {"numerics", golden.numerics.version},
                      {"profile", golden.numerics.profile}};
  if (!golden.numerics.half.empty()) json["half"] = golden.numerics.half;
  for (const GoldenCase& recorded : golden.cases) json["cases"].push_back(case_json(recorded));
  write_file_atomically(path, json.dump(2) + '\n');
} catch (const OrderedJson::type_error&) {
  fail("a golden file can hold only names and paths that are valid UTF-8");
}

}  // namespace detc::cli
