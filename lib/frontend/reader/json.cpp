#include "frontend/reader/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "frontend/lowering/limits.h"
#include "frontend/lowering/literal.h"
#include "support/error.h"

namespace detc {
namespace {

/// A number with a fraction or an exponent: its `f64`, unless it is an integer that `f64` rounds.
long double precise_number(double rounded, const std::string& text) {
  if (std::fabs(rounded) < 0x1p53 || std::fabs(rounded) > 0x1p64) return rounded;
  long double precise = rounded;
  std::from_chars(text.data(), text.data() + text.size(), precise);
  return static_cast<double>(precise) == rounded ? precise : rounded;
}

/// The run of letters around `offset`.
std::string_view word_at(std::string_view text, size_t offset) {
  const auto is_letter = [&](size_t i) {
    return std::isalpha(static_cast<unsigned char>(text[i]));
  };
  size_t first = offset;
  size_t last = offset;
  while (first > 0 && is_letter(first - 1)) --first;
  while (last < text.size() && is_letter(last)) ++last;
  return text.substr(first, last - first);
}

/// The parser's message, less its own code and position, and the text that it echoes.
std::string parser_cause(std::string_view message) {
  const size_t dash = message.find(" - ");
  message.remove_prefix(dash != std::string_view::npos ? dash + 3 : message.find("] ") + 2);
  return std::string(message.substr(0, message.find("; last read")));
}

/// Builds a Json from the parser's events.
class TreeBuilder : public nlohmann::json_sax<nlohmann::json> {
 public:
  TreeBuilder(std::string_view text, const std::string& file)
      : text_(text), file_(file), stream_(std::string(text)) {}

  Json parse() && {
    nlohmann::json::sax_parse(stream_, this, nlohmann::json::input_format_t::json,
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
    if (!open_.back().keys.insert(key).second) {
      refuse(last_read(), cat("duplicate key ", quote(key), " in one object"));
    }
    std::get<Json::Object>(open_.back().value.content).push_back({key});
    return true;
  }

  bool parse_error(size_t position, const std::string&,
                   const nlohmann::json::exception& error) override {
    const size_t offset = std::min(std::max<size_t>(position, 1) - 1, text_.size());
    refuse(offset, explain(offset, parser_cause(error.what())));
  }

 private:
  struct Container {
    Json value;
    std::set<std::string> keys;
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
    open_.push_back({std::move(container)});
    return true;
  }

  bool close() {
    Json container = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(container));
  }

  size_t last_read() { return static_cast<size_t>(stream_.tellg()) - 1; }

  /// Names the faults that people and other languages' writers commonly make.
  std::string explain(size_t offset, const std::string& cause) const {
    const std::string_view word = word_at(text_, offset);
    const bool in_list = !open_.empty() && open_.back().value.as<Json::List>() != nullptr;
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
      return "the file is UTF-16 or UTF-32: save it as UTF-8";
    }
    if (cause.starts_with("unexpected '}'; expected string") ||
        (in_list && cause.starts_with("unexpected ']'; expected '['"))) {
      return cat("a trailing comma comes before this '", text_[offset], "': JSON allows none");
    }
    if (word == "NaN" || word == "Infinity" || word == "nan" || word == "inf") {
      return cat("bare ", word, R"( is not JSON: write "nan", "inf" or "-inf", in quotes)");
    }
    if (word == "True" || word == "False" || word == "None") {
      return cat(word, " is not JSON: write true, false or null");
    }
    if (text_.substr(offset).starts_with('\'')) return "JSON text takes double quotes, not single";
    if (cause == "invalid literal") {
      const std::string_view found = word.empty() ? text_.substr(offset, 12) : word;
      return cat("not valid JSON: unexpected text ", quote(found));
    }
    return cat("not valid JSON: ", cause);
  }

  [[noreturn]] void refuse(size_t offset, const std::string& message) const {
    const std::string_view before = text_.substr(0, offset);
    const size_t column = offset - (before.rfind('\n') + 1) + 1;
    throw Error(Error::Kind::BadInput, message,
                cat(file_, ": line ", std::ranges::count(before, '\n') + 1, ", column ", column));
  }

  std::string_view text_;
  const std::string& file_;
  /// Unlike a range, a stream tells how far the parser has read.
  std::istringstream stream_;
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
