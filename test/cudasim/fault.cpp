#include "fault.h"

#include <charconv>

namespace cudasim {

std::string text(Message message) {
  std::string all;
  for (const Piece& piece : message) {
    all += piece.is_number ? std::to_string(piece.number) : std::string(piece.text);
  }
  return all;
}

std::string hex(uint64_t number) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, digits + 16, number, 16).ptr);
}

void fail(Result result, Message message) { throw Fault(result, text(message)); }

}  // namespace cudasim
