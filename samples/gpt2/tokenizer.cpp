#include "tokenizer.h"

#include <algorithm>
#include <cuchar>
#include <fstream>
#include <set>
#include <stdexcept>

namespace gpt2 {
namespace {

constexpr char kSpace = 'S';

/// The length of the piece that `text` starts with. No token crosses the end of a piece.
size_t piece_length(std::string_view text, std::string_view classes) {
  for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.substr(0, ending.size()) == ending) return ending.size();
  }
  const char kind = classes[text[0] == ' ' && text.size() > 1 ? 1 : 0];
  const size_t end = std::min(classes.find_first_not_of(kind, 1), text.size());
  if (kind != kSpace || end == text.size()) return end;
  // Several spaces leave their last one to what follows.
  size_t last = end - 1;
  while ((text[last] & 0xC0) == 0x80) --last;
  return last > 0 ? last : end;
}

std::string read_word(std::istream& file) {
  std::string word;
  size_t count = 0;
  file >> count;
  for (int byte = 0; word.size() < count && file >> byte;) word += static_cast<char>(byte);
  return word;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::invalid_argument("cannot read " + path);
  for (std::string kind; file >> kind;) {
    if (kind == "token") {
      const std::string word = read_word(file);
      if (word.size() == 1) byte_tokens_[static_cast<uint8_t>(word[0])] = size();
      words_.push_back(word);
    } else if (kind == "merge") {
      int32_t left = 0, right = 0, joined = 0;
      file >> left >> right >> joined;
      merges_.insert({{left, right}, {merges_.size(), joined}});
    } else if (kind == "class") {
      uint32_t first = 0;
      file >> first;
      file >> classes_[first];
    } else if (kind == "end") {
      file >> end_;
    } else {
      break;
    }
  }
  if (end_ < 0 || end_ >= size() || classes_.count(0) == 0) {
    throw std::invalid_argument(path + " is not a whole tokenizer file from prepare.py");
  }
}

std::string Tokenizer::classes_of_bytes(std::string_view text) const {
  std::string classes;
  for (std::mbstate_t state{}; classes.size() < text.size();) {
    const std::string_view rest = text.substr(classes.size());
    char32_t point = 0;
    const size_t length = std::mbrtoc32(&point, rest.data(), rest.size(), &state);
    if (length > rest.size()) {
      throw std::invalid_argument("a prompt is not UTF-8 at byte " +
                                  std::to_string(classes.size()));
    }
    classes.append(std::max<size_t>(length, 1), std::prev(classes_.upper_bound(point))->second);
  }
  return classes;
}

void Tokenizer::encode_piece(std::string_view piece, Tokens& tokens) const {
  std::map<size_t, int32_t> parts;            // By their first byte.
  std::set<std::pair<size_t, size_t>> queue;  // A merge's rank, and its left part.
  const auto merge_at = [&](auto left) -> const Merge* {
    if (left == parts.end() || std::next(left) == parts.end()) return nullptr;
    const auto found = merges_.find({left->second, std::next(left)->second});
    return found == merges_.end() ? nullptr : &found->second;
  };
  const auto offer = [&](auto left) {
    if (const Merge* merge = merge_at(left)) queue.emplace(merge->rank, left->first);
  };
  for (size_t i = 0; i < piece.size(); ++i) parts[i] = byte_tokens_[static_cast<uint8_t>(piece[i])];
  for (auto part = parts.begin(); part != parts.end(); ++part) offer(part);

  while (!queue.empty()) {
    const auto [rank, first] = queue.extract(queue.begin()).value();
    const auto left = parts.find(first);
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // One of its parts was taken.
    left->second = merge->joined;
    parts.erase(std::next(left));
    offer(left);
    if (left != parts.begin()) offer(std::prev(left));
  }
  for (const auto& [first, token] : parts) tokens.push_back(token);
}

Tokens Tokenizer::encode(std::string_view text) const {
  const std::string classes = classes_of_bytes(text);
  Tokens tokens;
  for (size_t at = 0; at < text.size();) {
    const size_t length = piece_length(text.substr(at), std::string_view(classes).substr(at));
    encode_piece(text.substr(at, length), tokens);
    at += length;
  }
  return tokens;
}

std::string Tokenizer::decode(const Tokens& tokens) const {
  std::string text;
  for (const int32_t token : tokens) text += words_.at(token);
  return text;
}

}  // namespace gpt2
