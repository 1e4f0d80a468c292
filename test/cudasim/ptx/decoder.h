#pragma once

#include <map>
#include <span>

#include "fault.h"
#include "ptx/kernel.h"
#include "random.h"

namespace cudasim {

/// The device address of each of a module's global and constant variables.
using GlobalAddresses = std::map<std::string_view, uint64_t>;

Kernel decode_kernel(const Source& source, const Function& entry, const GlobalAddresses& globals,
                     Random& random);
/// The bits of a literal that is used as a `type`.
uint64_t literal_bits(const Term& literal, Type type);

class Linker;

/// One statement on its way to becoming instructions. An opcode's function takes the modifiers
/// and operands that it understands, and any that it leaves are an error.
class Decoder {
 public:
  Decoder(Linker& linker, const Statement& statement);

  std::string_view opcode() const { return opcode_; }
  /// Takes the modifier if it is there.
  bool has(std::string_view modifier);
  /// Takes the first of these modifiers that is there, and gives its position among them, or -1.
  int choice(std::initializer_list<std::string_view> modifiers);
  int required_choice(std::initializer_list<std::string_view> modifiers);
  Type take_type();
  Type last_type() const;
  Space take_space();

  bool has_operand() const { return next_operand_ < statement_.operands.size(); }
  const Term& peek_operand() const;
  const Term& take_operand();
  bool is_predicate(const Term& term);
  /// With `may_be_wider`, the register may have more bits than the type, as in `ld` and `cvt`.
  Slot source(const Term& term, Type type, bool may_be_wider = false);
  Slot destination(const Term& term, Type type, bool may_be_wider = false);
  /// These take the next operand and append it to the instruction's.
  void reads(Type type) { append(source(take_operand(), type)); }
  void writes(Type type) { append(destination(take_operand(), type)); }
  /// Appends `a` and `p` of `a|p`, or `a` and a slot that nothing reads.
  void writes_with_predicate(Type type);
  void append(Slot slot);
  /// Takes an address. Parameters of functions live in local memory, so `space` may change.
  Instruction::Address take_address(Space& space);
  uint64_t take_integer();

  Slot constant(uint64_t value, bool wide = false);
  Slot temporary(bool wide = false);
  /// The kernel's one carry flag.
  Slot carry();
  /// Emits a helper that runs before this instruction, under the same guard.
  Instruction& emit_before(Handler run, std::initializer_list<Slot> operands);
  Slot copy_of(Slot slot);

  /// The factors of an unrounded multiply, which an unrounded add of its result may fuse.
  struct Product {
    Slot left, right;
  };
  void remember_product(Slot result, Product product);
  const Product* product_in(Slot slot) const;
  Random& random();
  void require_target(int target) const;

  [[noreturn]] void reject(Message why) const;

  Instruction instruction;

 private:
  friend class Linker;
  void finish();

  Linker& linker_;
  const Statement& statement_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  size_t next_operand_ = 0;
  std::vector<Slot> written_;
  std::optional<std::pair<Slot, Product>> new_product_;
};

struct Opcode {
  std::string_view name;
  void (*decode)(Decoder& decoder);
};

// The instruction set, one table for each file of instructions/. Where an opcode is in both the
// integer and the float table, its type picks one.
std::span<const Opcode> integer_opcodes();
std::span<const Opcode> float_opcodes();
std::span<const Opcode> move_opcodes();
std::span<const Opcode> memory_opcodes();
std::span<const Opcode> collective_opcodes();
std::span<const Opcode> matrix_opcodes();

// Handlers that the decoder itself emits.
Handler copy_handler(bool wide);
void negate_predicate(Warp& warp, const Instruction& instruction, Mask lanes);
/// Copies a call's argument or result from `source_address` to `address`.
void copy_parameter(Warp& warp, const Instruction& instruction, Mask lanes);

struct SpecialRegister {
  std::string_view name;
  bool varies_by_block;
  uint32_t (*value)(const Warp& warp, int lane);
};
std::span<const SpecialRegister> special_registers();

}  // namespace cudasim
