// GPT-2's byte-level byte pair encoding.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpt2 {

using Tokens = std::vector<int32_t>;

class Tokenizer {
 public:
  /// Reads the file that prepare.py writes. Its lines are:
  ///
  ///   token COUNT BYTE...        in order of id
  ///   merge LEFT RIGHT JOINED    in order of priority
  ///   class FIRST L|N|S|O        from that code point on: letters, numbers, spaces or others
  ///   end ID                     the token that ends a text
  explicit Tokenizer(const std::string& path);

  /// Needs a UTF-8 locale. "<|endoftext|>" is text like any other.
  Tokens encode(std::string_view text) const;
  std::string decode(const Tokens& tokens) const;

  int32_t end_of_text() const { return end_; }
  int64_t size() const { return static_cast<int64_t>(words_.size()); }

 private:
  struct Merge {
    size_t rank;
    int32_t joined;
  };

  std::string classes_of_bytes(std::string_view text) const;
  void encode_piece(std::string_view piece, Tokens& tokens) const;

  std::vector<std::string> words_;
  std::array<int32_t, 256> byte_tokens_{};
  std::map<std::pair<int32_t, int32_t>, Merge> merges_;
  std::map<uint32_t, char> classes_;
  int32_t end_ = -1;
};

}  // namespace gpt2
