#pragma once

#include <filesystem>
#include <string_view>

#include "tensor/tensor.h"

// What a fuzz target defines, and what targets share. See docs/robustness.md.
namespace detc::fuzz {

/// Each target's own. It gives one input to a reader, and asserts what must hold of the result.
/// It may throw an `Error` of bad input, as the reader's refusal.
void read(std::string_view bytes);

/// How the target's inputs are built, which tells how to change them and keep them well formed.
enum class Syntax : uint8_t { Text, Protobuf, Binary };
extern const Syntax kSyntax;

/// The most turns of a loop that a target runs.
inline constexpr int64_t kMaxTurns = 4;

/// Asserts that nothing in these lines would steer a terminal.
void check_printable(std::string lines);

/// A file in memory, which holds `bytes` until the next call.
std::filesystem::path file_with(std::string_view bytes);

/// Reads every byte of a tensor that came from a file of `file_bytes`.
void check_stored(const Tensor& tensor, size_t file_bytes);

}  // namespace detc::fuzz
