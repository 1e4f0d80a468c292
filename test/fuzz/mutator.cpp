// Changes that keep an input well formed, so that fuzzing gets past the parser.

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <random>

#include "fuzzer.h"
#include "support/text.h"

extern "C" size_t LLVMFuzzerMutate(char* bytes, size_t size, size_t capacity);

namespace detc::fuzz {
namespace {

using Random = std::minstd_rand;

const auto& any_of(const auto& items, Random& random) { return items[random() % std::size(items)]; }

int64_t awkward_integer(Random& random) {
  constexpr int kPowers[] = {7, 8, 16, 20, 31, 32, 40, 50, 62, 63};
  if (random() % 3 != 0) return int64_t(random() % 12) - 3;
  const uint64_t size = (uint64_t{1} << any_of(kPowers, random)) - random() % 2;
  return int64_t(random() % 4 == 0 ? -size : size);
}

struct Token {
  size_t start, size;
};

/// The strings, numbers and lists of JSON or of a Python literal.
std::vector<Token> tokens_of(std::string_view text) {
  std::vector<Token> tokens;
  std::vector<size_t> open;
  for (size_t at = 0, end = 1; at < text.size(); at = end++) {
    const char first = text[at];
    if (first == '"' || first == '\'') {
      end = std::min(text.find(first, at + 1), text.size() - 1) + 1;
      tokens.push_back({at, end - at});
    } else if (first == '-' || std::isdigit(static_cast<unsigned char>(first))) {
      end = std::min(text.find_first_not_of("0123456789.e-", at), text.size());
      tokens.push_back({at, end - at});
    } else if (first == '[' || first == '{') {
      open.push_back(at);
    } else if ((first == ']' || first == '}') && !open.empty()) {
      tokens.push_back({open.back(), end - open.back()});
      open.pop_back();
    }
  }
  return tokens;
}

void mutate_text(std::string& text, Random& random) {
  constexpr const char* kOddValues[] = {"[]",      "{}",       "null",        "true",    "0.5",
                                        "1e39",    "\"\"",     "\"\\u001b\"", "\"nan\"", "\"i64\"",
                                        "\"f16\"", "\"bool\"", "\"u8\"",      "[0]"};
  const std::vector<Token> tokens = tokens_of(text);
  if (tokens.empty()) return;
  const Token place = any_of(tokens, random);
  const std::string old = text.substr(place.start, place.size);
  std::string fresh = cat(awkward_integer(random));
  if (random() % 8 == 0) {
    fresh = any_of(kOddValues, random);
  } else if (random() % 8 == 0) {
    fresh = cat(old, ',', old);
  } else if (std::string_view("\"'[{").find(old[0]) != std::string_view::npos) {
    Token other = any_of(tokens, random);
    while (text[other.start] != old[0]) other = any_of(tokens, random);
    fresh = text.substr(other.start, other.size);
  } else if (random() % 4 == 0) {
    // Everywhere, so that sizes which must agree still do.
    for (auto token = tokens.rbegin(); token != tokens.rend(); ++token) {
      if (text.compare(token->start, token->size, old) == 0) {
        text.replace(token->start, token->size, fresh);
      }
    }
    return;
  }
  text.replace(place.start, place.size, fresh);
}

/// A field of a protobuf message. Its payload has no length.
struct Field {
  uint64_t tag;
  std::string payload;

  bool is_integer() const { return tag % 8 == 0; }
  bool has_length() const { return tag % 8 == 2; }
};

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += char(number | 0x80);
  return bytes + char(number);
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes[0]);
    bytes.remove_prefix(1);
    number |= uint64_t(byte & 0x7F) << shift;
    if (byte < 0x80) break;
  }
  return number;
}

/// None, if the bytes are no message.
std::vector<Field> fields_of(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    Field& field = fields.emplace_back(Field{take_varint(bytes)});
    if (field.is_integer()) {
      field.payload = varint(take_varint(bytes));
      continue;
    }
    const uint64_t size = field.has_length() ? take_varint(bytes) : field.tag % 8 == 1 ? 8 : 4;
    if (field.tag < 8 || size > bytes.size()) return {};
    field.payload = bytes.substr(0, size);
    bytes.remove_prefix(size);
  }
  return fields;
}

void mutate_leaf(std::string& bytes, Random& random) {
  if (bytes.empty()) return;
  if (bytes.size() % 8 == 0 && random() % 2 == 0) {
    const auto element = std::bit_cast<std::array<char, 8>>(awkward_integer(random));
    std::ranges::copy(element, &bytes[random() % (bytes.size() / 8) * 8]);
    return;
  }
  const size_t size = bytes.size();
  bytes.resize(size + (size > 8 ? 0 : 16));
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
}

void mutate_message(std::string& bytes, Random& random) {
  std::vector<Field> fields = fields_of(bytes);
  if (fields.empty()) return mutate_leaf(bytes, random);
  // The larger of two, since large fields hold most of the others.
  const size_t place = std::ranges::max({random() % fields.size(), random() % fields.size()}, {},
                                        [&](size_t i) { return fields[i].payload.size() / 8; });
  Field& field = fields[place];
  if (random() % 16 == 0) {
    fields.erase(fields.begin() + ptrdiff_t(place));
  } else if (random() % 16 == 0) {
    fields.push_back(Field(field));
  } else if (field.is_integer()) {
    field.payload = varint(awkward_integer(random));
  } else if (field.has_length()) {
    mutate_message(field.payload, random);
  } else {
    field.payload[random() % field.payload.size()] = char(random());
  }
  bytes.clear();
  for (const Field& each : fields) {
    bytes +=
        cat(varint(each.tag), each.has_length() ? varint(each.payload.size()) : "", each.payload);
  }
}

}  // namespace
}  // namespace detc::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(char* bytes, size_t size, size_t capacity,
                                          unsigned seed) {
  using namespace detc::fuzz;
  Random random(seed);
  std::string input(bytes, size);
  if (kSyntax == Syntax::Binary || random() % 5 == 0)
    return LLVMFuzzerMutate(bytes, size, capacity);
  kSyntax == Syntax::Text ? mutate_text(input, random) : mutate_message(input, random);
  return input.copy(bytes, capacity);
}
