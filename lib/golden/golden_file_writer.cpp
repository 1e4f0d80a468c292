#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "golden/golden_file.h"
#include "support/error.h"
#include "support/files.h"

namespace detc::golden {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson converted(const Json& json) {
  if (const auto* text = json.as<std::string>()) return *text;
  if (const auto* truth = json.as<bool>()) return *truth;
  if (const auto* number = json.as<long double>()) {
    const bool whole = *number == std::trunc(*number) && *number >= -0x1p63L && *number < 0x1p64L;
    if (!whole) return static_cast<double>(*number);
    if (*number < 0) return static_cast<int64_t>(*number);
    return static_cast<uint64_t>(*number);
  }
  OrderedJson result;
  if (const auto* list = json.as<Json::List>()) {
    result = OrderedJson::array();
    for (const Json& item : *list) result.push_back(converted(item));
  } else if (const auto* object = json.as<Json::Object>()) {
    result = OrderedJson::object();
    for (const auto& [key, value] : *object) result[key] = converted(value);
  }
  return result;
}

/// Builds an object, which keeps what a person added to the same object of the previous file.
class ObjectWriter {
 public:
  /// `previous` may be null.
  explicit ObjectWriter(const Json* previous) : previous_(previous) {}

  const Json* previous(std::string_view key) const {
    return previous_ != nullptr ? previous_->find(key) : nullptr;
  }
  /// The object with that "name" in the previous list `key`.
  const Json* previous(std::string_view key, const std::string& name) const {
    for (const Json& item : previous_list(key)) {
      if (*item.find("name")->as<std::string>() == name) return &item;
    }
    return nullptr;
  }
  std::span<const Json> previous_list(std::string_view key) const {
    const Json* list = previous(key);
    return list != nullptr ? std::span(*list->as<Json::List>()) : std::span<const Json>();
  }

  ObjectWriter& add(const std::string& key, OrderedJson value) {
    members_.emplace_back(key, std::move(value));
    return *this;
  }

  /// An object of fields, of which detc writes the `known`.
  OrderedJson record(std::initializer_list<std::string_view> known) {
    return with_notes(
        [&](const JsonMember& old) { return std::ranges::count(known, old.key) == 0; });
  }
  /// An object whose keys are users' names.
  OrderedJson map() {
    return with_notes([&](const JsonMember& old) {
      return is_note(old) && std::ranges::count(members_, old.key, &Member::first) == 0;
    });
  }

 private:
  using Member = std::pair<std::string, OrderedJson>;

  template <class Test>
  OrderedJson with_notes(Test is_kept) {
    if (const auto* old = previous_ != nullptr ? previous_->as<Json::Object>() : nullptr) {
      for (ptrdiff_t i = 0; i < std::ssize(*old); ++i) {
        const JsonMember& member = (*old)[i];
        if (!is_kept(member)) continue;
        members_.emplace(members_.begin() + std::min(i, std::ssize(members_)), member.key,
                         converted(member.value));
      }
    }
    return OrderedJson::object_t(std::move_iterator(members_.begin()),
                                 std::move_iterator(members_.end()));
  }

  const Json* previous_;
  std::vector<Member> members_;
};

template <class Pairs>
OrderedJson plain_map(const Pairs& pairs, const Json* previous) {
  ObjectWriter object(previous);
  for (const auto& [key, value] : pairs) object.add(key, value);
  return object.map();
}

OrderedJson entry_json(const GoldenInput& input, ObjectWriter object) {
  object.add("type", input.type).add("sha256", input.hash);
  if (!input.file.empty()) object.add("file", input.file);
  if (input.range) {
    object.add("range", converted({Json::List{{input.range->low}, {input.range->high}}}));
  }
  return object.record({"type", "sha256", "file", "range"});
}

OrderedJson entry_json(const GoldenOutput& output, ObjectWriter object) {
  object.add("type", output.type).add("sha256", output.hash);
  object.add("samples", plain_map(output.samples, object.previous("samples")));
  return object.record({"type", "sha256", "samples"});
}

template <class Entry>
OrderedJson entries_json(const std::map<std::string, Entry>& entries, const Json* previous) {
  ObjectWriter object(previous);
  for (const auto& [name, entry] : entries) {
    object.add(name, entry_json(entry, ObjectWriter(object.previous(name))));
  }
  return object.map();
}

/// `weights` is the case's place in the file's list of them, if it has any.
OrderedJson case_json(const GoldenCase& recorded, ptrdiff_t weights, ObjectWriter object) {
  object.add("name", recorded.name)
      .add("dims", plain_map(recorded.dims, object.previous("dims")))
      .add("graph_sha256", recorded.graph_hash)
      .add("weights_sha256", plain_map(recorded.weight_hashes, object.previous("weights_sha256")));
  if (recorded.weights) object.add("weights", weights);
  if (recorded.seed) object.add("seed", *recorded.seed);
  if (recorded.max_turns) object.add("max_turns", *recorded.max_turns);
  object.add("inputs", entries_json(recorded.inputs, object.previous("inputs")))
      .add("outputs", entries_json(recorded.outputs, object.previous("outputs")));
  OrderedJson taps;
  for (const GoldenTap& tap : recorded.taps) {
    ObjectWriter entry(object.previous("taps", tap.name));
    entry.add("name", tap.name).add("type", tap.type).add("sha256", tap.hash);
    if (!tap.turns.empty()) entry.add("turns", tap.turns);
    taps.push_back(entry.record({"name", "type", "sha256", "turns"}));
  }
  if (!taps.empty()) object.add("taps", std::move(taps));
  if (!recorded.tensors.empty()) object.add("tensors", recorded.tensors);
  return object.record({"name", "dims", "graph_sha256", "weights_sha256", "weights", "seed",
                        "max_turns", "inputs", "outputs", "taps", "tensors"});
}

OrderedJson weights_json(const GoldenWeights& weights, ObjectWriter object) {
  for (const auto& [name, digest] : weights) object.add(name, cat(digest.type, ' ', digest.sha256));
  return object.map();
}

}  // namespace

void write_golden(const std::filesystem::path& path, Golden golden) try {
  std::ranges::sort(golden.cases, {}, &GoldenCase::name);
  ObjectWriter root(golden.source.get());
  root.add("format", kGoldenFormat)
      .add("numerics", golden.numerics.version)
      .add("profile", golden.numerics.profile);
  if (!golden.numerics.half.empty()) root.add("half", golden.numerics.half);
  if (!golden.numerics.quantize.empty()) root.add("quantize", golden.numerics.quantize);
  if (golden.numerics.weights_only) root.add("weights_only", true);

  OrderedJson cases;
  OrderedJson tables;
  std::vector<const GoldenWeights*> distinct;
  for (const GoldenCase& recorded : golden.cases) {
    const ObjectWriter object(root.previous("cases", recorded.name));
    const auto is_same = [&](const GoldenWeights* each) {
      return recorded.weights && (each == recorded.weights.get() || *each == *recorded.weights);
    };
    const ptrdiff_t place = std::ranges::find_if(distinct, is_same) - distinct.begin();
    if (recorded.weights && place == std::ssize(distinct)) {
      const Json* old_place = object.previous("weights");
      const Json* old =
          old_place != nullptr
              ? &root.previous_list("weights")[static_cast<size_t>(*old_place->as<long double>())]
              : nullptr;
      distinct.push_back(recorded.weights.get());
      tables.push_back(weights_json(*recorded.weights, ObjectWriter(old)));
    }
    cases.push_back(case_json(recorded, place, object));
  }
  root.add("cases", std::move(cases));
  if (!tables.empty()) root.add("weights", std::move(tables));
  const OrderedJson json = root.record(
      {"format", "numerics", "profile", "half", "quantize", "weights_only", "cases", "weights"});
  write_file_atomically(path, json.dump(2) + '\n');
} catch (const OrderedJson::type_error&) {
  fail("a golden file can hold only names and paths that are valid UTF-8");
}

}  // namespace detc::golden
