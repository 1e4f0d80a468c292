#pragma once

#include "ptx/decoder.h"

namespace cudasim {

/// Builds one kernel: gives names their slots and addresses, and decodes control flow. No function
/// may recurse, so each has one fixed set of registers and one fixed frame in local memory.
class Linker {
 public:
  struct Symbol {
    const Variable* variable = nullptr;
    Space space = Space::Register;
    uint64_t address = 0;
    Slot slot;
  };

  Linker(const Source& ptx, const GlobalAddresses& globals, Random& choices)
      : source(ptx), random(choices), globals_(globals) {}

  Kernel link(const Function& entry);

  /// What a name means in a scope of the function that is being decoded, or null.
  const Symbol* find(std::string_view name, int scope);
  Slot special(std::string_view name);
  Slot constant(uint64_t value, bool wide);
  Slot allocate(bool wide);
  Instruction& emit(Instruction instruction);
  bool in_kernel() const { return function_->is_kernel; }

  const Source& source;
  Random& random;
  Slot carry;
  std::map<uint32_t, Decoder::Product> products;  ///< By the offset of the result's slot.

 private:
  using ScopedName = std::pair<int, std::string_view>;
  struct Callee {
    bool decoded = false;
    uint32_t entry = 0, exit = 0;
    Slot call_site;
    std::vector<Symbol> parameters, results;
  };
  struct Jump {
    uint32_t from;
    const Statement* statement;
    std::string_view label;
  };
  struct Label {
    uint32_t position;
    const Statement* statement;
  };

  const Function& called_function(const Statement& call) const;
  void decode_with_callees(const Function& function);
  void decode_function(const Function& function, Callee& callee);
  void decode_statement(const Statement& statement);
  bool decode_control(Decoder& decoder);
  void decode_call(Decoder& decoder);
  void pass(Decoder& decoder, const Term& list, const std::vector<Symbol>& formals, bool in);
  const Label& label(std::string_view name, const Statement& user) const;
  void resolve_jumps(uint32_t exit);
  Symbol place(const Variable& variable);
  uint32_t position() const { return static_cast<uint32_t>(kernel_.code.size()); }

  const GlobalAddresses& globals_;
  Kernel kernel_;
  std::map<std::pair<uint64_t, bool>, Slot> constants_;
  std::map<std::string_view, Symbol> module_symbols_;
  std::map<std::string_view, Callee> callees_;

  const Function* function_ = nullptr;
  std::map<ScopedName, Symbol> symbols_;
  std::map<ScopedName, const Variable*> register_ranges_;
  std::map<ScopedName, Label> labels_;
  std::vector<Jump> jumps_;
};

}  // namespace cudasim
