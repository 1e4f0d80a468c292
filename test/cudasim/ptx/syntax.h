#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// PTX as it is written. Every name points into the text, which must outlive the result.
namespace cudasim {

enum class Space : uint8_t { Generic, Global, Const, Shared, Local, Param, Register };

struct Type {
  enum Kind : uint8_t { Bits, Unsigned, Signed, Float, BFloat, Predicate };
  Kind kind = Bits;
  uint8_t bits = 32;  ///< Of one element.
  uint8_t count = 1;  ///< 2 for the packed types, such as `f16x2`.

  int width() const { return bits * count; }
  int bytes() const { return width() / 8; }
  bool is_float() const { return kind == Float || kind == BFloat; }
  bool is_signed() const { return kind == Signed; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type kPredicate{Type::Predicate, 1};
inline constexpr Type kU32{Type::Unsigned, 32};
inline constexpr Type kU64{Type::Unsigned, 64};
inline constexpr Type kF32{Type::Float, 32};
inline constexpr Type kF64{Type::Float, 64};

/// Both take a name without its dot.
std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);

struct Term {
  enum Kind : uint8_t {
    Name,     ///< `name`, plus the offset `bits`.
    Integer,  ///< The three literals are in `bits`.
    Single,
    Double,
    List,    ///< `{a, b}` or `(a, b)`.
    Pair,    ///< `a|b`.
    Address  ///< `[name + bits]`, where the name may be empty.
  };
  Kind kind = Name;
  bool negated = false;
  std::string_view name;
  uint64_t bits = 0;
  std::vector<Term> items;
};

struct Variable {
  std::string_view name;
  int line = 0;
  int scope = 0;
  Space space = Space::Register;
  Type type;
  uint64_t bytes = 0;
  uint64_t alignment = 1;
  uint64_t range = 0;  ///< The N of `%r<N>`.
  bool external = false;
  std::vector<Term> initializer;
};

struct Statement {
  enum Kind : uint8_t { Instruction, Label, BranchTargets };
  Kind kind = Instruction;
  int line = 0;
  int scope = 0;
  std::string_view name;  ///< The opcode with its modifiers, or the label.
  std::optional<Term> guard;
  std::vector<Term> operands;
};

struct Function {
  std::string_view name;
  int line = 0;
  bool is_kernel = false;
  std::vector<Variable> parameters, results, variables;
  std::vector<Statement> body;
  std::vector<int> enclosing_scope{-1};  ///< Of each pair of braces. Scope 0 is the body.
  uint64_t max_threads = 0;              ///< From `.maxntid`, or 0.
  std::vector<uint64_t> required_block;  ///< From `.reqntid`.
};

struct Source {
  int version = 0;  ///< 78 for PTX 7.8.
  int target = 0;   ///< 80 for sm_80.
  bool target_is_exact = false;
  std::vector<Variable> variables;
  std::vector<Function> functions;
};

Source parse_ptx(std::string_view ptx);

}  // namespace cudasim
