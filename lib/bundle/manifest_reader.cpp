#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "bundle/manifest.h"
#include "bundle/manifest_checks.h"
#include "support/error.h"
#include "target/profile.h"

namespace detc {
namespace {

using Json = nlohmann::json;

/// A JSON value that knows its path. It must not outlive the `Place` that it came from.
class Place {
 public:
  explicit Place(const Json& value, const Place* parent = nullptr, std::string key = {})
      : value_(value), parent_(parent), key_(std::move(key)) {}

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw Error(Error::Kind::BadInput, cat(parts...), path());
  }

  const Json& json() const { return value_; }
  bool has(const char* key) const { return value_.contains(key); }

  Place operator[](const char* key) const {
    expect(value_.is_object(), "an object");
    if (!has(key)) refuse(quote(key), " is missing");
    return Place(value_[key], this, key);
  }

  std::string text() const {
    expect(value_.is_string(), "a string");
    return value_.get<std::string>();
  }

  bool flag() const {
    expect(value_.is_boolean(), "true or false");
    return value_.get<bool>();
  }

  template <class T = int64_t>
  T count() const {
    constexpr uint64_t kMost = std::numeric_limits<T>::max();
    if (!value_.is_number_unsigned() || value_.get<uint64_t>() > kMost) {
      refuse("expected an integer from 0 to ", kMost);
    }
    return value_.get<T>();
  }

  template <class Read>
  auto list(Read read) const {
    expect(value_.is_array(), "a list");
    std::vector<std::invoke_result_t<Read, Place>> items;
    items.reserve(value_.size());
    for (const Json& item : value_) {
      items.push_back(std::invoke(read, Place(item, this, cat(items.size()))));
    }
    return items;
  }

  template <class Order = std::less<std::string>, class Read>
  auto map(Read read) const {
    expect(value_.is_object(), "an object");
    std::map<std::string, std::invoke_result_t<Read, Place>, Order> items;
    for (const auto& [key, item] : value_.get_ref<const Json::object_t&>()) {
      items.emplace(key, std::invoke(read, Place(item, this, key)));
    }
    return items;
  }

  void expect(bool holds, const char* what) const {
    if (!holds) refuse("expected ", what);
  }

 private:
  std::string path() const { return parent_ ? cat(parent_->path(), '/', key_) : ""; }

  const Json& value_;
  const Place* parent_;
  std::string key_;
};

DType read_dtype(const Place& owner) {
  const std::string name = owner["dtype"].text();
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) owner.refuse("unknown dtype ", quote(name));
  return *dtype;
}

TensorType read_type(const Place& tensor) {
  return {read_dtype(tensor), tensor["shape"].list(&Place::count<>)};
}

std::optional<long double> read_bound(const Place& bound) {
  if (bound.json().is_null()) return std::nullopt;
  bound.expect(bound.json().is_number(), "a number");
  return bound.json().get<long double>();
}

ValueRange read_range(const Place& range) {
  constexpr long double kInfinity = std::numeric_limits<long double>::infinity();
  const auto bounds = range.list(read_bound);
  range.expect(bounds.size() == 2, "[low, high]");
  return {bounds[0].value_or(-kInfinity), bounds[1].value_or(kInfinity)};
}

Formula read_formula(const Place& place) {
  const Json& json = place.json();
  if (json.is_number_unsigned()) return place.count();
  if (json.is_number_integer()) return json.get<int64_t>();
  place.expect(json.is_string(), "an integer or a formula");
  try {
    return Formula::parse(place.text());
  } catch (const Error& error) {
    place.refuse(error.what());
  }
}

std::optional<FormulaRange> read_range_formulas(const Place& owner) {
  if (!owner.has("range_formulas")) return std::nullopt;
  const std::vector<Formula> ends = owner["range_formulas"].list(read_formula);
  owner["range_formulas"].expect(ends.size() == 2, "[low, high]");
  return FormulaRange{ends[0], ends[1]};
}

InputSpec read_input(const Place& place) {
  InputSpec input{place["name"].text(), read_type(place)};
  if (place.has("range")) input.range = read_range(place["range"]);
  if (place.has("index_extent")) input.index_extent = read_formula(place["index_extent"]);
  if (place.has("sizes")) input.sizes = place["sizes"].list(read_formula);
  input.range_formulas = read_range_formulas(place);
  return input;
}

CheckSpec read_check(const Place& place) {
  const ValueRange range = read_range(place["range"]);
  place["range"].expect(
      -0x1p63L <= range.low && range.low + 1 <= range.high && range.high <= 0x1p64L,
      "a range of 64-bit integers");
  return {place["subject"].text(), read_dtype(place), range.low, range.high,
          read_range_formulas(place)};
}

OutputSpec read_output(const Place& place) {
  OutputSpec output{place["name"].text(), read_type(place)};
  if (place.has("alias")) output.alias = place["alias"].text();
  if (place.has("tap")) output.tap = place["tap"].flag();
  if (place.has("step")) output.step = place["step"].count();
  if (place.has("sizes")) output.sizes = place["sizes"].list(read_formula);
  return output;
}

Space read_space(const Place& place) {
  const std::string name = place.text();
  for (Space space : {Space::Input, Space::Output, Space::Constant, Space::Arena, Space::Checks}) {
    if (name == to_string(space)) return space;
  }
  place.refuse("unknown space ", quote(name));
}

Buffer read_buffer(const Place& place) {
  Buffer buffer{.space = read_space(place["space"]), .bytes = place["bytes"].count()};
  const bool callers = buffer.space == Space::Input || buffer.space == Space::Output;
  if (callers) buffer.index = place["index"].count();
  if (!callers || place.has("offset")) buffer.offset = place["offset"].count();
  return buffer;
}

std::vector<Argument> read_arguments(const Place& launch) {
  const std::vector<int64_t> buffers = launch["arguments"].list(&Place::count<>);
  const std::string access = launch["access"].text();
  launch["access"].expect(
      access.size() == buffers.size() && access.find_first_not_of("rw") == std::string::npos,
      "an r or a w for each argument");
  std::vector<Argument> arguments(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) arguments[i] = {buffers[i], access[i] == 'w'};
  return arguments;
}

Launch read_launch(const Place& place) {
  Launch launch{.kernel = place["kernel"].text(),
                .nodes = place["nodes"].list(&Place::text),
                .arguments = read_arguments(place),
                .stream = place["stream"].count<int>(),
                .waits = place["waits"].list(&Place::count<>),
                .index_bits = place["index_bits"].count<int>(),
                .tasks = place["tasks"].count(),
                .threads = place["threads"].count<int>(),
                .scratch_bytes = place["scratch_bytes"].count(),
                .flops = place["flops"].count(),
                .alias_copy = place["alias_copy"].flag()};
  if (place.has("sizes")) launch.sizes = place["sizes"].list(&Place::text);
  if (place.has("task_formula")) launch.task_formula = read_formula(place["task_formula"]);
  if (place.has("extension")) launch.extension = place["extension"].text();
  return launch;
}

Requirement read_requirement(const Place& place) {
  return {read_formula(place["holds"]), place["node"].text(), place["reason"].text()};
}

std::pair<std::string, Formula> read_set_size(const Place& place) {
  return {place["dim"].text(), read_formula(place["size"])};
}

Steps read_steps(const Place& place, int depth);

PlanStep read_step(const Place& place, int depth) {
  const std::string kind = place["kind"].text();
  if (kind == "stage") return {step::Stage{place["first"].count(), place["end"].count()}};
  if (kind == "measure") return {step::Measure{place["dim"].text(), place["buffer"].count()}};
  if (kind == "set") return {step::Set{place["sizes"].list(read_set_size)}};
  if (kind == "require") return {read_requirement(place)};
  if (kind == "if") {
    return {step::If{.node = place["node"].text(),
                     .condition = read_formula(place["condition"]),
                     .then = read_steps(place["then"], depth + 1),
                     .otherwise = read_steps(place["else"], depth + 1)}};
  }
  if (kind != "loop") place.refuse("unknown kind of step ", quote(kind));
  return {step::Loop{.node = place["node"].text(),
                     .turn = place["turn"].text(),
                     .count = read_formula(place["count"]),
                     .condition = read_formula(place["condition"]),
                     .ends_on_data = place["ends_on_data"].flag(),
                     .head = read_steps(place["head"], depth + 1),
                     .body = read_steps(place["body"], depth + 1)}};
}

/// `depth` is the number of loops and branches around them.
Steps read_steps(const Place& place, int depth) {
  if (depth > kMaxStepDepth) place.refuse("steps nest more than ", kMaxStepDepth, " deep");
  return place.list([&](const Place& step) { return read_step(step, depth); });
}

Plan read_plan(const Place& place) {
  return {.arena_bytes = place["arena_bytes"].count(),
          .arena_lower_bound = place["arena_lower_bound"].count(),
          .streams = place["streams"].count<int>(),
          .buffers = place["buffers"].list(read_buffer),
          .launches = place["launches"].list(read_launch),
          .steps = place.has("steps") ? read_steps(place["steps"], 0) : Steps{}};
}

DimRange read_dim_range(const Place& place) {
  const std::vector<int64_t> ends = place.list(&Place::count<>);
  place.expect(ends.size() == 2 && ends[0] <= ends[1], "[low, high], with low at most high");
  return {ends[0], ends[1]};
}

FoundDim read_found_dim(const Place& place) {
  return {.range = read_dim_range(place["range"]),
          .subject = place["subject"].text(),
          .bound = place.has("bound") ? place["bound"].text() : ""};
}

std::optional<Mixing> read_independence(const Place& place) {
  if (place.json() == true) return std::nullopt;
  place.expect(place.json().is_object(), "true, or the node that mixes the dimension");
  return Mixing{place["node"].text(), place["reason"].text()};
}

Variant read_variant(const Place& place) {
  Variant variant{.dims = place["dims"].map<std::less<>>(&Place::count<>),
                  .inputs = place["inputs"].list(read_input),
                  .outputs = place["outputs"].list(read_output),
                  .targets = place["targets"].map(read_plan)};
  if (place.has("checks")) variant.checks = place["checks"].list(read_check);
  if (place.has("ranges")) variant.ranges = place["ranges"].map<std::less<>>(read_dim_range);
  if (place.has("found")) variant.found = place["found"].map<std::less<>>(read_found_dim);
  if (place.has("requires")) variant.requirements = place["requires"].list(read_requirement);
  if (place.has("independent")) variant.independence = place["independent"].map(read_independence);
  return variant;
}

int read_version(const Place& root, const char* key, int newest) {
  const int version = root[key].count<int>();
  root[key].expect(version > 0, "a version of at least 1");
  if (version > newest) {
    fail("the bundle has ", key, " version ", version, ", and this runtime reads up to ", newest,
         ": use a newer detc, or compile the bundle again with this one");
  }
  return version;
}

std::set<std::string> read_features(const Place& root) {
  if (!root.has("features")) return {};
  const std::vector<std::string> features = root["features"].list(&Place::text);
  std::vector<std::string> lacking;
  for (const std::string& feature : features) {
    if (std::ranges::count(kFeatures, feature) == 0) lacking.push_back(quote(feature));
  }
  if (!lacking.empty()) {
    fail("the bundle needs features that this runtime lacks: ", join(lacking),
         "; use a newer detc, or compile the bundle again with this one");
  }
  return {features.begin(), features.end()};
}

WeightDigest read_weight(const Place& place) {
  return {place["type"].text(), place["sha256"].text()};
}

std::string read_profile(const Place& place) {
  if (!parse_profile(place.text())) {
    place.refuse("unknown profile ", quote(place.text()), ": this runtime has ", join(kProfiles),
                 "; use a newer detc");
  }
  return place.text();
}

std::string read_half(const Place& place) {
  place.expect(place.text() == "f16" || place.text() == "bf16", "f16 or bf16");
  return place.text();
}

std::string read_quantize(const Place& place) {
  place.expect(parse_quantization(place.text()).has_value(), "q8_0 or q4_0");
  return place.text();
}

Cubin read_cubin(const Place& place) { return {place["target"].text(), place["file"].text()}; }

Json parse_json(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail("the manifest is truncated or is not JSON:", cause.substr(cause.find(']') + 1));
  }
}

}  // namespace

Manifest parse_manifest(std::string_view text) {
  const Json json = parse_json(text);
  const Place root(json);
  Manifest manifest{.format = read_version(root, "format", kFeatureBundleFormat),
                    .features = read_features(root),
                    .numerics = read_version(root, "numerics", kNumericsVersion),
                    .profile = read_profile(root["profile"]),
                    .half = root.has("half") ? read_half(root["half"]) : "",
                    .quantize = root.has("quantize") ? read_quantize(root["quantize"]) : "",
                    .weights_only = root.has("weights_only") && root["weights_only"].flag(),
                    .compiler = root["compiler"].text(),
                    .name = root["name"].text(),
                    .graph_hash = root["graph_hash"].text(),
                    .weight_hashes = root["weight_hashes"].map(&Place::text),
                    .code = root["code"].map(&Place::text),
                    .file_hashes = root["file_hashes"].map(&Place::text),
                    .variants = root["variants"].list(read_variant)};
  if (root.has("weights")) manifest.weights = root["weights"].map(read_weight);
  if (root.has("constant_inputs"))
    manifest.constant_inputs = root["constant_inputs"].list(&Place::text);
  if (root.has("cubins")) manifest.cubins = root["cubins"].map(read_cubin);
  if (manifest.format > format_needed(manifest)) {
    fail("the bundle has format version ", manifest.format,
         ", and none of that format's contents: use a newer detc, or compile the bundle again with "
         "this one");
  }
  return manifest;
}

}  // namespace detc
