#include "golden/golden_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "support/error.h"
#include "support/files.h"

namespace detc::cli {
namespace {

using Json = nlohmann::ordered_json;
using Kind = Json::value_t;

// The format needs six levels. The library copies values recursively, so depth costs stack.
constexpr int kMaxDepth = 32;

/// A JSON value that knows where it is, for messages.
class Field {
 public:
  Field(const Json& value, std::string path) : value_(value), path_(std::move(path)) {}

  bool has(const std::string& key) const { return as(Kind::object, "an object").contains(key); }
  Field operator[](const std::string& key) const {
    if (!has(key)) fail(path_, '/', key, " is missing");
    return {value_[key], cat(path_, '/', key)};
  }
  std::vector<std::pair<std::string, Field>> members() const { return children(Kind::object); }
  std::vector<std::pair<std::string, Field>> elements() const { return children(Kind::array); }

  std::string text() const { return as(Kind::string, "text"); }
  uint64_t number() const { return as(Kind::number_unsigned, "a whole number from 0 up"); }
  std::string hash() const {
    std::string digits = text();
    if (digits.size() != 64 || digits.find_first_not_of("0123456789abcdef") != digits.npos) {
      fail(path_, " should be 64 lower-case hex digits");
    }
    return digits;
  }

 private:
  const Json& as(Kind kind, const char* description) const {
    if (value_.type() != kind) fail(path_, " should be ", description);
    return value_;
  }

  std::vector<std::pair<std::string, Field>> children(Kind kind) const {
    std::vector<std::pair<std::string, Field>> all;
    for (const auto& child : as(kind, kind == Kind::array ? "a list" : "an object").items()) {
      all.emplace_back(child.key(), Field(child.value(), cat(path_, '/', child.key())));
    }
    return all;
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
  if (field.has("tensors")) result.tensors = field["tensors"].text();
  return result;
}

Json parse_json(const std::string& text) {
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) fail("this is not a golden file: it nests too deeply");
    return true;
  };
  try {
    return Json::parse(text, limit_depth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    const bool conflict = text.find("\n<<<<<<< ") != text.npos;
    fail("this is not valid JSON: ", message.substr(message.find("] ") + 2),
         conflict ? "\n  hint: it has the markers of a merge conflict" : "");
  }
}

Json case_json(const GoldenCase& recorded) {
  Json result = {{"name", recorded.name},
                 {"dims", recorded.dims},
                 {"graph_sha256", recorded.graph_hash},
                 {"weights_sha256", recorded.weight_hashes}};
  if (recorded.seed) result["seed"] = *recorded.seed;
  result["inputs"] = Json::object();
  for (const auto& [name, input] : recorded.inputs) {
    Json& entry = result["inputs"][name] = {{"type", input.type}, {"sha256", input.hash}};
    if (!input.file.empty()) entry["file"] = input.file;
  }
  result["outputs"] = Json::object();
  for (const auto& [name, output] : recorded.outputs) {
    Json samples = Json::object();
    for (const auto& [position, value] : output.samples) samples[position] = value;
    result["outputs"][name] = {
        {"type", output.type}, {"sha256", output.hash}, {"samples", samples}};
  }
  if (!recorded.tensors.empty()) result["tensors"] = recorded.tensors;
  return result;
}

}  // namespace

Golden read_golden(const std::filesystem::path& path) try {
  const Json json = parse_json(read_file(path));
  if (!json.contains("cases") && !json.contains("profile")) fail("this is not a golden file");
  const Field root(json, "");
  if (const uint64_t format = root["format"].number(); format != kGoldenFormat) {
    fail("the golden file has format ", format, ", and this detc reads format ", kGoldenFormat);
  }
  Golden golden{static_cast<int64_t>(root["numerics"].number()), root["profile"].text()};
  std::set<std::string> names;
  for (const auto& [place, field] : root["cases"].elements()) {
    const std::string& name = golden.cases.emplace_back(parse_case(field)).name;
    if (!names.insert(name).second) fail("two cases are named ", quote(name));
  }
  if (golden.cases.empty()) fail("the golden file has no cases");
  return golden;
} catch (const Error& error) {
  throw error.at(path.string());
}

void write_golden(const std::filesystem::path& path, Golden golden) try {
  std::ranges::sort(golden.cases, {}, &GoldenCase::name);
  Json json = {
      {"format", kGoldenFormat}, {"numerics", golden.numerics}, {"profile", golden.profile}};
  for (const GoldenCase& recorded : golden.cases) json["cases"].push_back(case_json(recorded));
  write_file_atomically(path, json.dump(2) + '\n');
} catch (const Json::type_error&) {
  fail("a golden file can hold only names and paths that are valid UTF-8");
}

}  // namespace detc::cli
