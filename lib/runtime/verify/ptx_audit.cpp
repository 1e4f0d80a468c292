#include "runtime/verify/ptx_audit.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "support/text.h"

namespace detc {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view name, Names names) { return std::ranges::count(names, name) > 0; }

/// Splits PTX into names (`add`, `%r1`), dotted names (`.f32`, `.L2::128B`), and single marks.
/// Comments and strings are skipped.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { advance(); }

  /// Empty at the end.
  std::string_view token() const { return token_; }
  int64_t line() const { return line_; }

  void advance() {
    while (const size_t length = ignored_length()) {
      line_ += std::ranges::count(take(length), '\n');
    }
    token_ = take(token_length());
  }

 private:
  static bool is_name_letter(unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '$' || letter == '%';
  }

  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  size_t length_through(std::string_view closer, size_t from) const {
    const size_t found = rest_.find(closer, from);
    return found == std::string_view::npos ? rest_.size() : found + closer.size();
  }

  size_t ignored_length() const {
    if (rest_.empty()) return 0;
    if (rest_.starts_with("//")) return length_through("\n", 2);
    if (rest_.starts_with("/*")) return length_through("*/", 2);
    if (rest_[0] == '"') return std::min(length_through("\"", 1), length_through("\n", 1));
    return std::isspace(static_cast<unsigned char>(rest_[0])) != 0 ? 1 : 0;
  }

  size_t token_length() const {
    if (rest_.empty() || (rest_[0] != '.' && !is_name_letter(rest_[0]))) return 1;
    size_t length = 1;
    while (length < rest_.size()) {
      if (rest_.substr(length).starts_with("::")) {
        length += 2;
      } else if (is_name_letter(rest_[length])) {
        ++length;
      } else {
        break;
      }
    }
    return length;
  }

  std::string_view rest_;
  std::string_view token_;
  int64_t line_ = 1;
};

/// A name with its modifiers. No operand can be taken for a faulty instruction, because an operand
/// has no type among its modifiers. So labels, guards and scopes need no parsing.
struct Instruction {
  std::string_view opcode;
  std::vector<std::string_view> modifiers;

  bool has(Names names) const {
    return std::ranges::any_of(modifiers, [&](auto name) { return is_one_of(name, names); });
  }
};

/// Whether it is a dense `mma.sync` whose types are `f32`, one half dtype twice, and `f32`.
bool is_profiled_mma(const Instruction& instruction) {
  const std::string text = join(instruction.modifiers, "");
  return instruction.opcode == "mma" && instruction.has({".m16n8k8", ".m16n8k16"}) &&
         text.starts_with(".sync") &&
         (text.ends_with(".f32.f16.f16.f32") || text.ends_with(".f32.bf16.bf16.f32"));
}

/// Whether it is a dense `mma.sync` on bytes whose `s32` sums wrap, and so are exact in any order.
bool is_exact_mma(const Instruction& instruction) {
  const std::vector<std::string_view>& names = instruction.modifiers;
  const auto is_byte = [](std::string_view name) { return is_one_of(name, {".s8", ".u8"}); };
  return instruction.opcode == "mma" && names.size() == 9 && names[0] == ".sync" &&
         is_one_of(names[2], {".m16n8k16", ".m16n8k32"}) && names[5] == ".s32" &&
         is_byte(names[6]) && is_byte(names[7]) && names[8] == ".s32";
}

/// Why the instruction is refused, or null.
const char* fault_of(const Instruction& instruction, Profile profile) {
  const auto is = [&](Names opcodes) { return is_one_of(instruction.opcode, opcodes); };
  const bool on_floats =
      instruction.has({".f16", ".f16x2", ".bf16", ".bf16x2", ".tf32", ".f32", ".f32x2", ".f64"});
  const bool accumulates =
      is({"atom", "red", "multimem"}) || (is({"cp"}) && instruction.has({".reduce"}));
  if (on_floats && accumulates) {
    return "is a floating-point atomic, whose result depends on the order of threads";
  }
  if (is_exact_mma(instruction)) return nullptr;
  if ((is({"mma"}) && !instruction.modifiers.empty()) ||
      (is({"wmma", "wgmma", "tcgen05"}) && instruction.has({".mma", ".mma_async"}))) {
    if (profile == Profile::Portable) {
      return "uses tensor cores, whose bits differ between GPUs, in the profile portable";
    }
    if (!is_profiled_mma(instruction)) return "uses tensor cores in a way that no profile defines";
  }
  if (instruction.has({".approx"}) || (is({"div"}) && instruction.has({".full"}))) {
    return "is approximate, and its bits may differ between GPUs";
  }
  if (instruction.has({".ftz"})) return "flushes subnormals to zero";
  if (on_floats && is({"add", "sub", "mul", "mad"}) &&
      !instruction.has({".rn", ".rz", ".rm", ".rp"})) {
    return "has no rounding mode, so ptxas may contract it into an FMA";
  }
  return nullptr;
}

}  // namespace

PtxAudit audit_ptx(std::string_view ptx, Profile profile) {
  PtxAudit audit;
  std::string place;
  Instruction instruction;
  for (Lexer lexer(ptx); !lexer.token().empty();) {
    const int64_t line = lexer.line();
    instruction.opcode = lexer.token();
    instruction.modifiers.clear();
    for (lexer.advance(); lexer.token().starts_with('.'); lexer.advance()) {
      instruction.modifiers.push_back(lexer.token());
    }
    if (instruction.opcode == ".entry" || instruction.has({".entry"})) {
      audit.kernels.emplace(lexer.token());
      place = cat("in kernel ", quote(lexer.token()), ", ");
    } else if (instruction.has({".func"})) {
      place.clear();
    } else if (const char* fault = fault_of(instruction, profile)) {
      audit.findings.push_back(
          {cat(line), cat(place, instruction.opcode, join(instruction.modifiers, ""), ' ', fault)});
    }
  }
  return audit;
}

}  // namespace detc
