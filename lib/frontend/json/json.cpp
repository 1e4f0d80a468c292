#include "frontend/json/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "frontend/json/json_faults.h"
#include "frontend/ops/limits.h"
#include "frontend/ops/literal.h"
#include "support/error.h"
#include "tensor/tensor_file.h"

namespace detc {
namespace {

/// A number with a fraction or an exponent: its `f64`, unless it is an integer that `f64` rounds.
long double precise_number(double rounded, const std::string& text) {
  if (std::fabs(rounded) < 0x1p53 || std::fabs(rounded) > 0x1p64) return rounded;
  long double precise = rounded;
  std::from_chars(text.data(), text.data() + text.size(), precise);
  return static_cast<double>(precise) == rounded ? precise : rounded;
}

/// Walks the text for the parser, which does not tell how far it has read.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  const char** place;

  char operator*() const { return **place; }
  Cursor& operator++() {
    ++*place;
    return *this;
  }
  bool operator==(const Cursor& other) const { return *place == *other.place; }
};

/// Builds a Json from the parser's events.
class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  TreeBuilder(std::string_view text, const std::string& file)
      : text_(text), file_(file), next_(text.data()) {}

  Json parse() && {
    const char* end = text_.data() + text_.size();
    nlohmann::json::sax_parse(Cursor{&next_}, Cursor{&end}, this,
                              nlohmann::json::input_format_t::json,
                              /*strict=*/true, /*ignore_comments=*/true);
    return std::move(root_);
  }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({value}); }
  // Only numbers with a minus sign come here, so a zero is -0.
  bool number_integer(int64_t value) override { return add({value == 0 ? -0.0L : value}); }
  bool number_unsigned(uint64_t value) override { return add({static_cast<long double>(value)}); }
  bool number_float(double value, const std::string& text) override {
    return add({precise_number(value, text)});
  }
  bool string(std::string& value) override { return add({value}); }
  bool binary(binary_t&) override { DETC_UNREACHABLE(); }
  bool start_array(size_t) override { return open({Json::List{}}); }
  bool start_object(size_t) override { return open({Json::Object{}}); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(std::string& key) override {
    if (!open_.back().add_key(key)) {
      refuse(last_read(), cat("duplicate key ", quote(key), " in one object"));
    }
    return true;
  }

  bool parse_error(size_t position, const std::string&,
                   const nlohmann::json::exception& error) override {
    const size_t offset = std::min(std::max<size_t>(position, 1) - 1, text_.size());
    if (offset == 0 && !text_.empty()) name_other_format();
    const std::optional<size_t> opened =
        open_.empty() ? std::nullopt : std::optional(open_.back().start);
    refuse(offset, explain_json_fault(text_, offset, opened, error.what()));
  }

 private:
  struct Container {
    Json value;
    size_t start = 0;
    /// Only of a large object: a small one is quicker to search.
    std::set<std::string> keys;

    /// False if the object has it already.
    bool add_key(const std::string& key) {
      constexpr size_t kSearched = 16;
      auto& members = std::get<Json::Object>(value.content);
      if (members.size() == kSearched) {
        for (const JsonMember& member : members) keys.insert(member.key);
      }
      const bool is_new = keys.empty() ? value.find(key) == nullptr : keys.insert(key).second;
      members.push_back({key});
      return is_new;
    }
  };

  bool add(Json value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (auto* list = std::get_if<Json::List>(&open_.back().value.content)) {
      list->push_back(std::move(value));
    } else {
      std::get<Json::Object>(open_.back().value.content).back().value = std::move(value);
    }
    return true;
  }

  bool open(Json container) {
    if (std::ssize(open_) == kMaxJsonDepth) {
      refuse(last_read(), cat("lists and objects nest deeper than the limit of ", kMaxJsonDepth));
    }
    open_.push_back({std::move(container), last_read()});
    return true;
  }

  bool close() {
    Json container = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(container));
  }

  size_t last_read() const { return next_ - text_.data() - 1; }

  void name_other_format() const try {
    refuse_other_formats(text_, "JSON");
  } catch (const Error& error) {
    throw error.at(file_);
  }

  [[noreturn]] void refuse(size_t offset, const std::string& message) const {
    throw Error(Error::Kind::BadInput, message, cat(file_, ": ", line_and_column(text_, offset)));
  }

  std::string_view text_;
  const std::string& file_;
  const char* next_;
  std::vector<Container> open_;
  Json root_;
};

}  // namespace

const Json* Json::find(std::string_view key) const {
  if (const auto* members = as<Object>()) {
    for (const auto& [name, value] : *members) {
      if (name == key) return &value;
    }
  }
  return nullptr;
}

std::string to_string(const Json& json) {
  if (const auto* flag = json.as<bool>()) return *flag ? "true" : "false";
  if (const auto* number = json.as<long double>()) return to_string(Literal{*number});
  if (const auto* text = json.as<std::string>()) return quote(*text);
  if (json.as<Json::List>() != nullptr) return "a list";
  return json.as<Json::Object>() != nullptr ? "an object" : "null";
}

Json parse_json(std::string_view text, const std::string& file) {
  if (std::ssize(text) > kMaxJsonBytes) {
    throw Error(Error::Kind::BadInput,
                cat("the file is larger than the limit of ", kMaxJsonBytes >> 20,
                    " MiB for JSON: keep large constants in a .safetensors file"),
                file);
  }
  return TreeBuilder(text, file).parse();
}

}  // namespace detc
